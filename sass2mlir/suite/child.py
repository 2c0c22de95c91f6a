"""One check of one case. It is a process of its own, because a kernel may fault or hang."""

import dataclasses
import json
import math
import sys
from collections.abc import Callable
from pathlib import Path

from sass2mlir.errors import BadInputError
from sass2mlir.launch.file import read_launches
from sass2mlir.launch.model import POISON, buffers_of
from sass2mlir.launch.sidecar.reading import read_sidecar
from sass2mlir.runtime.bench import Contest
from sass2mlir.runtime.driver import Gpu
from sass2mlir.runtime.memory import Memory
from sass2mlir.runtime.module import load
from sass2mlir.runtime.program import Program, aligned, make_program
from sass2mlir.suite.archive import read_cases
from sass2mlir.suite.model import Case, Fault, Findings, failure
from sass2mlir.suite.outputs import check_outputs
from sass2mlir.suite.process import follow_parent
from sass2mlir.suite.speed import check_speed
from sass2mlir.tuning.confirmation import LOADS
from sass2mlir.tuning.plain import to_plain

STEP, FINDINGS = "step", "findings.json"
Progress = Callable[[str], object]


def programs_of(case: Case) -> list[Program]:
    """The original and the rewrite, unless the sidecar refuses either image or a launch."""
    launches, sidecar = read_launches(case.launches), read_sidecar(case.sidecar)
    for buffer in buffers_of(launches):
        if isinstance(buffer.source, Path) and buffer.source.parent != case.launches.parent:
            raise BadInputError(f"the buffer {buffer.name!r} names a file outside the suite")
    source, sidecar = case.original.read_bytes(), dataclasses.replace(sidecar, name="the sidecar")
    rewritten = make_program("the rewrite", case.rewritten.read_bytes(), launches, sidecar, source)
    return aligned([make_program("the original", source, launches), rewritten])


def on_gpu(case: Case, percent: float | None, progress: Progress) -> Findings:
    """`percent` is the slowdown that is allowed, if it is timed."""
    programs = programs_of(case)
    with Gpu(math.inf) as gpu:  # the parent keeps the time
        contest = Contest(gpu, programs * (1 if percent is None else LOADS), progress)
        findings = check_outputs(case, programs[0].launches, contest.outcome)
        if percent is None or findings.problems:
            return findings
        return findings.plus(check_speed(case, contest, percent))


def watched(case: Case, side: int, tool: str, progress: Progress) -> Findings:
    """Only runs a side, for compute-sanitizer to watch."""
    program = programs_of(case)[side]
    with Gpu(math.inf) as gpu:
        memory = Memory(gpu, program.launches)
        stages = load(gpu, program, memory)
        memory.reset(None if tool == "initcheck" else POISON)  # to initcheck, poison would be a value
        for stage in stages:
            progress(f"running {stage.place}")
            stage.run()
    return Findings()


def _on_cpu(case: Case, progress: Progress) -> Findings:
    from sass2mlir.suite.emulation import emulated

    return emulated(case, programs_of(case), progress)


def main(suite: Path, name: str, folder: Path, check: str, options: dict[str, object]) -> None:
    follow_parent(folder)
    case = next(case for case in read_cases(suite) if case.name == name)
    checks: dict[str, Callable[..., Findings]] = {"gpu": on_gpu, "cpu": _on_cpu, "watched": watched}
    try:
        findings = checks[check](case, progress=(folder / STEP).write_text, **options)
    except BadInputError as error:
        findings = failure(Fault.CRASH, str(error))
    (folder / FINDINGS).write_text(json.dumps(to_plain(findings)))


if __name__ == "__main__":
    suite, name, folder, check, options = json.loads(sys.argv[1])
    main(Path(suite), name, Path(folder), check, options)
