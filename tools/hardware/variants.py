"""Many variants of each kernel must give the original's bits, alone on a multiprocessor and in a crowd."""

import functools
import hashlib
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from sass2mlir.binary.cubin import Cubin
from sass2mlir.errors import RefusalError
from sass2mlir.runtime.arena import Arena
from sass2mlir.runtime.driver import Gpu
from sass2mlir.runtime.isolation import in_children
from sass2mlir.runtime.program import Program, read_programs
from sass2mlir.runtime.summary import shortened
from sass2mlir.tuning.catalogue import Entry
from sass2mlir.tuning.examiner import CrashError, Examiner
from sass2mlir.tuning.folder import read_catalogue
from tools.hardware.manifest import ORIGINAL, Case
from tools.hardware.results import KERNEL_SECONDS, Result, at_least, at_most
from tools.hardware.vacuity import blank_outputs

_LOW = 116 << 10  # dynamic shared memory of which a multiprocessor cannot hold two
_OCCUPANCIES = {"as launched": 0, "at one block a multiprocessor": _LOW}
_LEAST_VARIANTS = 1000
_LEAST_KERNELS = {"workloads-abi8": 10, "fa2": 4, "triton": 10}  # by a part of the case's name


@dataclass
class _Finding:
    gpu: str
    right: list[str] = field(default_factory=list)  # the hashes of texts that differ from the original's
    wrong: int = 0
    resident_blocks: int = 0
    problems: list[str] = field(default_factory=list)
    has_lost_the_gpu: bool = False


def judge_variants(case: Case) -> Result:
    """The constructs have launches of a few blocks, so they run only as launched and are not counted."""
    (program,) = read_programs([case.cubin(ORIGINAL)], case.launch_file)
    entries = read_catalogue(case.catalogue, program.image).for_launches(program.blocks).entries
    findings = list(in_children(functools.partial(_examine_all, program, case.check == "variants"), entries))
    named = [(shortened(entry.kernel), finding) for entry, finding in zip(entries, findings, strict=True)]
    right, wrong = [text for each in findings for text in each.right], sum(each.wrong for each in findings)
    refusals = [(shortened(entry.kernel), *refusal) for entry in entries for refusal in entry.refusals]
    counts = (len(entries), len(right), wrong, len(refusals), sum(entry.duplicates for entry in entries))
    crowds = "/".join(map(str, sorted({finding.resident_blocks for finding in findings} - {0})))
    return {
        "gpu": findings[0].gpu,
        "table": [
            ("variants", "kernels", "identical", "wrong", "refused", "duplicate", "blocks an SM"),
            (case.name.removeprefix("variants-"), *map(str, counts), crowds and f"1 and {crowds}"),
        ],
        "kernels_shown": sum(bool(finding.right) and not finding.problems for finding in findings),
        "identical": right,
        "wrong": wrong,
        "notes": [f"{passes} was refused on {kernel}: {why}" for kernel, passes, why in refusals],
        "problems": [f"{kernel}: {problem}" for kernel, each in named for problem in each.problems],
    }


def variant_figures(results: Mapping[str, Result], is_complete: bool) -> Iterator[Result]:
    """Over the `variants` cases. The counts have targets only if none of those was left out."""
    distinct = {text for result in results.values() for text in result.get("identical", ())}
    what, least = "distinct variants, bit-identical at low and full occupancy", _LEAST_VARIANTS * is_complete
    yield at_least(what, len(distinct), least, "{:d}")
    yield at_most("wrong variants", sum(result.get("wrong", 0) for result in results.values()), 0, "{:d}")
    for part, least in _LEAST_KERNELS.items():
        shown = sum(result.get("kernels_shown", 0) for name, result in results.items() if part in name)
        yield at_least(f"{part} kernels with variants, all identical", shown, least * is_complete, "{:d}")


def _examine_all(program: Program, both_occupancies: bool, entries: Sequence[Entry]) -> Iterator[_Finding]:
    cubin = Cubin.parse(program.image)
    texts = {function.name: function.text for function in cubin.functions}
    with Gpu(KERNEL_SECONDS) as gpu:
        arena = Arena(gpu, program)
        for entry in entries:
            finding, examiner = _Finding(gpu.name), Examiner(arena.trial(entry.kernel), cubin)
            try:
                examiner.vet()
                finding.problems += blank_outputs(examiner.trial.outcome(examiner.trial.original))
                if both_occupancies:
                    _measure_occupancy(finding, examiner, gpu.multiprocessors)
                _examine(finding, examiner, entry, texts[entry.kernel], 2 if both_occupancies else 1)
            except RefusalError as refusal:
                finding.problems.append(refusal.reason)
            yield finding


def _measure_occupancy(finding: _Finding, examiner: Examiner, multiprocessors: int) -> None:
    trial, padded = examiner.trial, examiner.load_original(_LOW)
    full, low = trial.original[0].calls[0], padded[0].calls[0]
    finding.resident_blocks = full.resident_blocks()
    if math.prod(full.launch.grid) < finding.resident_blocks * multiprocessors:
        raise RefusalError(
            f"the grid does not fill the GPU, which holds {finding.resident_blocks} blocks an SM"
        )
    if low.resident_blocks() != 1:
        raise RefusalError(f"padding leaves {low.resident_blocks()} blocks an SM")
    if trial.run(padded) != trial.signature:
        raise RefusalError("the original's outputs depend on its occupancy")


def _examine(finding: _Finding, examiner: Examiner, entry: Entry, original: bytes, occupancies: int) -> None:
    for variant in entry.candidates:
        for occupancy, shared in list(_OCCUPANCIES.items())[:occupancies]:
            try:
                if examiner.admit(variant, shared):
                    continue
            except CrashError:
                finding.has_lost_the_gpu = True
            finding.problems.append(f"WRONG {variant.passes}, {occupancy}: {examiner.faults[-1].reason}")
            finding.wrong += 1
            if finding.has_lost_the_gpu:
                return
            break
        else:
            if variant.function.text != original:
                finding.right.append(hashlib.sha256(variant.function.text).hexdigest()[:16])
