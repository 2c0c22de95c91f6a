"""The results of `tune`, for people and as JSON."""

from collections.abc import Iterator, Sequence

from sass2mlir.runtime.summary import shortened, table
from sass2mlir.tuning.catalogue import Catalogue, Entry
from sass2mlir.tuning.search import Status, Tuning

REPORT_VERSION = 1
_COUNTS = ("built", "duplicate", "refused")


def catalogue_table(catalogue: Catalogue) -> Iterator[str]:
    rows = [(shortened(entry.kernel), *map(str, _counts(entry).values())) for entry in catalogue.entries]
    yield table([("kernel", *_COUNTS), *rows])
    for entry in catalogue.entries:
        yield from _first_refusal(entry)


def tuning_table(tunings: Sequence[Tuning]) -> Iterator[str]:
    heading = ("kernel", "status", *_COUNTS, "checked", "original", "speed-up", "noise", "best")
    yield tunings[0].gpu
    yield table([heading, *map(_row, tunings)])
    for tuning in tunings:
        if tuning.refusal:
            yield f"{tuning.entry.kernel} was refused: {tuning.refusal}"
        if not tuning.entry.candidates:
            yield from _first_refusal(tuning.entry)


def fault_lines(tunings: Sequence[Tuning]) -> Iterator[str]:
    for tuning in tunings:
        for passes, reason in tuning.faults:
            yield f"WRONG CANDIDATE of {tuning.entry.kernel}, from --passes '{passes}': {reason}"
    if any(tuning.faults for tuning in tunings):
        yield (
            "Every contract accepted that code, so this is a fault in sass2mlir's checkers, or a race in the "
            "kernel. Such a kernel keeps its original bytes. Please report it."
        )


def tuning_document(tunings: Sequence[Tuning], numerics: Sequence[str]) -> dict[str, object]:
    kernels = list(map(_kernel, tunings))
    return {"version": REPORT_VERSION, "gpu": tunings[0].gpu, "numerics": list(numerics), "kernels": kernels}


def _counts(entry: Entry) -> dict[str, int]:
    return dict(zip(_COUNTS, (len(entry.candidates), entry.duplicates, len(entry.refusals)), strict=True))


def _first_refusal(entry: Entry) -> Iterator[str]:
    for passes, reason in entry.refusals[:1]:
        yield f"{shortened(entry.kernel)}: the first refusal was of '{passes}': {reason}"


def _row(tuning: Tuning) -> tuple[str, ...]:
    counts = map(str, (*_counts(tuning.entry).values(), tuning.checked))
    figures = ("", "", "")
    if found := tuning.confirmation:
        figures = (f"{found.milliseconds * 1000:.2f} us", f"{found.speedup:.3f}x", f"{found.noise:.1%}")
    status = tuning.status.upper() if tuning.faults else tuning.status
    return (
        shortened(tuning.entry.kernel),
        status,
        *counts,
        *figures,
        tuning.best.passes if tuning.best else "",
    )


def _kernel(tuning: Tuning) -> dict[str, object]:
    entry, found = tuning.entry, tuning.confirmation
    return {
        "name": entry.kernel,
        "status": tuning.status,
        "reason": tuning.refusal,
        "passes": tuning.best.passes if tuning.best and tuning.status is Status.TUNED else None,
        "confirmation": found
        and {
            "original_ms": found.milliseconds,
            "speedup": found.speedup,
            "noise": found.noise,
            "pairs": found.pairs,
        },
        "candidates": _counts(entry) | {"checked": tuning.checked},
        "ranking": [
            {"passes": entry.candidates[rival].passes, "speedup": speedup, "samples": samples}
            for rival, speedup, samples in tuning.ranking
        ],
        "refusals": [failure._asdict() for failure in entry.refusals],
        "faults": [failure._asdict() for failure in tuning.faults],
    }
