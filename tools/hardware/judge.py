"""Run one case and print its result as JSON. It is a process of its own, because a kernel may fault."""

import json
import sys
from collections.abc import Callable
from pathlib import Path

from sass2mlir.errors import BadInputError
from sass2mlir.runtime.bench import Contest
from sass2mlir.runtime.compare import compare
from sass2mlir.runtime.driver import Gpu
from sass2mlir.runtime.program import read_programs
from sass2mlir.runtime.report import describe_differences
from tools.hardware import workloads
from tools.hardware.grants import judge_attention
from tools.hardware.manifest import ORIGINAL, REWRITES, Case
from tools.hardware.mutants import judge_mutants
from tools.hardware.results import KERNEL_SECONDS, Result
from tools.hardware.vacuity import idle, not_rewritten
from tools.hardware.variants import judge_variants


def judge(case: Case, budget: float = 1) -> Result:
    judges: dict[str, Callable[[Case], Result]] = {
        "pad": _judge_pad,
        "variants": judge_variants,
        "constructs": judge_variants,
        "speed": workloads.judge_speed,
        "mutants": judge_mutants,
        "fma": workloads.judge_fma,
        "contract": workloads.judge_fma,
        "attention": judge_attention,
        "attention-others": judge_attention,
        "tune": lambda case: workloads.judge_tune(case, budget),
    }
    try:
        return judges[case.check](case)
    except BadInputError as error:
        return {"problems": [str(error)]}


def _judge_pad(case: Case) -> Result:
    rewrites = list(REWRITES["pad"])
    programs = read_programs(map(case.cubin, [ORIGINAL, *rewrites]), case.launch_file)
    kernels = [launch.kernel for launch in programs[0].launches]
    problems = [problem for rewrite in rewrites for problem in not_rewritten(case, rewrite, kernels)]
    with Gpu(KERNEL_SECONDS) as gpu:
        contest = Contest(gpu, programs)
        original = contest.outcome(0)
        problems += idle(programs[0], original)
        for index, rewrite in enumerate(rewrites, 1):
            differences = describe_differences(compare(original, contest.outcome(index)))
            problems += (f"{rewrite}: {difference}" for difference in differences)
    size = sum(buffer.size for buffer in original.buffers)
    counts = (len(kernels), len(rewrites), size, len(original.printed.splitlines()))
    table = [
        ("pad", "kernels", "rewrites", "bytes compared", "lines printed", "outputs"),
        (case.name, *map(str, counts), "FAILED" if problems else "bit-identical"),
    ]
    return {"gpu": gpu.name, "table": table, "problems": problems}


if __name__ == "__main__":
    print(json.dumps(judge(Case(sys.argv[1], Path(sys.argv[2])), float(sys.argv[3]))))
