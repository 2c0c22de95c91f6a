"""Does the rewrite compute what the original does, and does that show anything?"""

from collections.abc import Callable, Iterator

import numpy as np

from sass2mlir.launch.arrays import Array, bits, values
from sass2mlir.launch.contents import initial_contents
from sass2mlir.launch.model import POISON, Buffer, Element, Fill, Launch
from sass2mlir.runtime.bench import unwritten
from sass2mlir.runtime.compare import Agreement, Comparison, Difference, compare
from sass2mlir.runtime.execute import Outcome
from sass2mlir.runtime.report import describe_difference
from sass2mlir.suite.model import Case, Fault, Findings, failure

ORIGINAL, REWRITTEN = 0, 1
Run = Callable[[int, int], Outcome]  # of a side, with the byte that outputs start with

# Where rounding may change. The narrow types get two units in the last place of the largest element.
TOLERANCES = {Element.F16: 2**-9, Element.BF16: 2**-6, Element.F32: 1e-5, Element.F64: 1e-13}


def check_outputs(case: Case, launches: tuple[Launch, ...], run: Run) -> Findings:
    expected = run(ORIGINAL, POISON)
    comparison = compare(expected, run(REWRITTEN, POISON))
    if wrong := _excess(case, comparison):
        # A difference means little if the original varies by itself, as atomics on floats do.
        is_steady = compare(expected, run(ORIGINAL, POISON)).agreement() is Agreement.IDENTICAL
        notes = () if is_steady else ("the original differs from itself when it runs twice",)
        return failure(Fault.WRONG, *wrong)._replace(notes=notes)
    blanks = {}
    if unwritten(expected):
        # All ones may also be a result, such as -1. Only what follows the fill was never written.
        zeroed = run(ORIGINAL, 0)
        if wrong := _excess(case, compare(zeroed, run(REWRITTEN, 0))):
            return failure(Fault.WRONG, *wrong)
        blanks = _blanks(expected, zeroed)
    return _vacuity(case, launches, expected, blanks).plus(
        Findings(notes=(_agreement(case, comparison, expected),))
    )


def _tolerance(case: Case, buffer: Buffer) -> float | None:
    if case.limits.tolerance is not None:
        return case.limits.tolerance
    return None if case.is_exact else TOLERANCES.get(buffer.element)


def _excess(case: Case, comparison: Comparison) -> list[str]:
    """The differences that the policy does not allow."""

    def complaint(difference: Difference) -> Iterator[str]:
        tolerance = _tolerance(case, difference.buffer) if difference.buffer.element.is_float else None
        if tolerance is None or not difference.is_within(tolerance):
            allowed = "every bit must match" if tolerance is None else f"the tolerance is {tolerance:.2g}"
            yield f"{describe_difference(difference)}; {allowed}"

    texts = [text for difference in comparison.differences for text in complaint(difference)]
    return texts if comparison.prints_the_same else [*texts, "the printed text differs"]


def _blanks(poisoned: Outcome, zeroed: Outcome) -> dict[Buffer, int]:
    """How many elements of each output were never written."""
    outputs = ((b, array) for b, array in poisoned.buffers.items() if b.source is Fill.POISON)
    counts = {b: np.count_nonzero((~bits(array) | bits(zeroed.buffers[b])) == 0) for b, array in outputs}
    return {buffer: int(count) for buffer, count in counts.items() if count}


def _vacuity(
    case: Case, launches: tuple[Launch, ...], outcome: Outcome, blanks: dict[Buffer, int]
) -> Findings:
    """The ways in which equal outputs show nothing."""
    problems, notes, written = list[str](), list[str](), set[str]()
    for buffer, array in outcome.buffers.items():
        if blank := blanks.get(buffer, 0):
            text = f"the original leaves {blank} of the {buffer.count} elements of {buffer.name} as poison"
            if buffer.name in case.unwritten:
                notes.append(text)
            else:
                problems.append(f'{text} (if that is meant, name it in "unwritten")')
        if blank < buffer.count and (buffer.source is Fill.POISON or _has_changed(buffer, array)):
            written.add(buffer.name)
            # As when a kernel adds to an output that starts as poison.
            if buffer.element.is_float and np.isnan(values(buffer.element, array)).all():
                problems.append(f"the original leaves only NaNs in {buffer.name}")
    active = {launch.kernel for launch in launches if any(b.name in written for b in launch.buffers)}
    idle = [] if outcome.printed else [kernel for kernel in case.changed if kernel not in active]
    texts = [f"{kernel} changes no buffer and prints nothing" for kernel in idle]
    if len(idle) < len(case.changed):
        notes += texts
    elif not problems:
        problems += (
            f'{text} (if an output holds its result from the start, name it in "poison")' for text in texts
        )
    return failure(Fault.VACUOUS, *problems)._replace(notes=tuple(notes))


def _has_changed(buffer: Buffer, array: Array) -> bool:
    return not np.array_equal(bits(array), bits(initial_contents(buffer)))


def _agreement(case: Case, comparison: Comparison, outcome: Outcome) -> str:
    size = sum(buffer.size for buffer in outcome.buffers)
    if not comparison.differences:
        return f"{size:,} bytes are bit-identical"
    worst = max(comparison.differences, key=lambda each: each.error / (_tolerance(case, each.buffer) or 1))
    allowed = _tolerance(case, worst.buffer)
    return f"{size:,} bytes agree: {worst.buffer.name} is off by {worst.error:.2g}, of {allowed:.2g} allowed"
