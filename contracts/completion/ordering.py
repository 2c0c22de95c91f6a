"""Under an edit: waits and stalls that protect something other than a register are no weaker than they were.

A wait on the scoreboard of a store, fence or copy may order memory, and no register shows it. So whatever
the original had waited for at a landmark must have finished there still, on whichever scoreboard, unless both
are plain accesses. A counted wait says how many may be left, so all that raised its scoreboard still must.
The original's NOPs are landmarks too: an acquire within a block is a NOP that waits for the loads before it.
These arguments need the same landmarks, in the same order but for weak loads among themselves: an edit that
adds, drops or moves another is not proved.
"""

from collections.abc import Iterator, Mapping
from itertools import accumulate, groupby, zip_longest

from sass2mlir.contracts.completion.code import Code, code_of
from sass2mlir.contracts.completion.unfinished import READ, WRITE, overtaken, queued, unfinished
from sass2mlir.contracts.verdict import Edit, Verdict, unknown, violated
from sass2mlir.isa.control import Control
from sass2mlir.isa.operation import WORD_BYTES
from sass2mlir.isa.timing.counters import counted_wait
from sass2mlir.isa.timing.distances import cycles_of
from sass2mlir.isa.timing.gaps import is_landmark, is_plain, kept_gaps, may_overtake, only_reads


def findings(code: Code, edit: Edit) -> Iterator[Verdict]:
    original = edit.original.analysis(code_of)
    origins = [step.origin for step in edit.intent.steps[: len(code.profiles)]]
    nops = {index for index in original.reachable if original.profiles[index].name == "NOP"}
    before = [i for i, profile in enumerate(original.profiles) if is_landmark(profile) or i in nops]
    after = [i for i, origin in enumerate(origins) if is_landmark(code.profiles[i]) or origin in nops]
    after = _in_source_order(code, after, origins)
    if stranger := _changed_landmark(code, original, before, {index: origins[index] for index in after}):
        yield stranger
        return
    if after != sorted(after) or _signalling(original, set(before)) != _signalling(code, set(after)):
        yield from _counted_boards(code, original, before, after)
        yield from _waits(code, original, before, after)
    clock = [0, *accumulate(map(cycles_of, code.controls))]
    for first, second, cycles in kept_gaps(code.profiles, origins, original.controls):
        if (gap := clock[second] - clock[first]) < cycles:
            reason = (
                f"the gap after {code.profiles[first].name} shrank from at least {cycles} cycles to {gap}"
            )
            yield unknown(f"{reason}, and what it protects is not modelled", first, second)


def _in_source_order(code: Code, landmarks: list[int], origins: list[int | None]) -> list[int]:
    """Undo the moves that are allowed, and no others."""

    def origin_of(index: int) -> int:
        return origins[index] or 0

    ordered: list[int] = []
    for are_reads, run in groupby(landmarks, lambda index: only_reads(code.operations[index])):
        indices = list(run)
        staying = [index for index in indices if not may_overtake(code.operations[index])]
        is_allowed = are_reads and staying == sorted(staying, key=origin_of)
        ordered += sorted(indices, key=origin_of) if is_allowed else indices
    return ordered


def _changed_landmark(
    code: Code, original: Code, before: list[int], after: Mapping[int, int | None]
) -> Verdict | None:
    consequence = "and the waits around it may order memory"
    for origin, index in zip_longest(before, after):
        if index is None:
            return unknown(
                f"a {original.profiles[origin].name} was dropped, {consequence}", max(after, default=0)
            )
        name = code.profiles[index].name
        if origin is None or (after[index], name) != (origin, original.profiles[origin].name):
            return unknown(f"this {name} or its neighbour was added, dropped or moved, {consequence}", index)
    return None


def _signalling(code: Code, landmarks: set[int]) -> list[object]:
    """All that the two searches below look at, so that an edit which keeps it is spared them."""
    return [
        (code.flow.block_of[index], index in landmarks, _raised(control), control.wait)
        for index, control in enumerate(code.controls)
        if control.wait or index in landmarks
    ]


def _raised(control: Control) -> tuple[int | None, int | None]:
    return control.write_scoreboard, control.read_scoreboard


def _counted_boards(code: Code, original: Code, before: list[int], after: list[int]) -> Iterator[Verdict]:
    waits = (counted_wait(original.operations[origin]) for origin in before)
    counted = {wait.counter for wait in waits if wait}
    for origin, index in zip(before, after, strict=True):
        for was, now in zip(_raised(original.controls[origin]), _raised(code.controls[index]), strict=True):
            if was in counted and now != was:
                yield unknown(
                    f"{code.profiles[index].name} no longer raises SB{was}, which a DEPBAR counts", index
                )


def _waits(code: Code, original: Code, before: list[int], after: list[int]) -> Iterator[Verdict]:
    """Landmark n has two bits in each mask, for its reads and for its result."""
    # A scoreboard also stood for the reads before it in its queue, but no longer for those it has passed.
    passed = overtaken(after)
    followed = not_plain = results = 0
    for number, origin in enumerate(before):
        control = original.controls[origin]
        bits = READ * (control.read_scoreboard is not None) | WRITE * (control.write_scoreboard is not None)
        followed |= bits << 2 * number | passed[number].reads
        not_plain |= 0 if is_plain(original.operations[origin]) else bits << 2 * number
        results |= WRITE << 2 * number

    def ordered_by(origin: int) -> int:
        if original.profiles[origin].name == "NOP" and not original.controls[origin].wait:
            return results
        return not_plain if is_plain(original.operations[origin]) else -1

    was = unfinished(original, before, followed, passed)
    for number, now in unfinished(code, after, followed, queued(code, after)).items():
        index = after[number]
        if late := now & ~was.get(number, 0) & ordered_by(before[number]):
            earlier = after[(late.bit_length() - 1) // 2]
            what = f"the {code.profiles[earlier].name} at {earlier * WORD_BYTES:#x}"
            yield violated(f"{code.profiles[index].name} no longer waits for {what}", earlier, index)
