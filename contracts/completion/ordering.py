"""Under an edit: waits and stalls that protect something other than a register are no weaker than they were.

A wait on the scoreboard of a store, fence or copy may order memory, and no register shows it. So at every
landmark, each such scoreboard that the original had drained must still be drained. That argument needs
the same landmarks in the same order, so an edit that adds, drops or moves one is not proved.
"""

from collections.abc import Iterator
from itertools import accumulate, zip_longest

from sass2mlir.contracts.completion.code import Code, code_of, merge_forward
from sass2mlir.contracts.verdict import Edit, Verdict, unknown, violated
from sass2mlir.isa.timing.counters import signals
from sass2mlir.isa.timing.distances import cycles_of
from sass2mlir.isa.timing.gaps import is_landmark, kept_gaps
from sass2mlir.kernel.flow import Block


def findings(code: Code, edit: Edit) -> Iterator[Verdict]:
    original = edit.original.analysis(code_of)
    origins = [step.origin for step in edit.intent.steps[: len(code.profiles)]]
    if stranger := _changed_landmark(code, original, origins):
        yield stranger
        return
    yield from _waits(code, original, origins)
    clock = [0, *accumulate(map(cycles_of, code.controls))]
    for first, second, cycles in kept_gaps(code.profiles, origins, original.controls):
        if (gap := clock[second] - clock[first]) < cycles:
            reason = (
                f"the gap after {code.profiles[first].name} shrank from at least {cycles} cycles to {gap}"
            )
            yield unknown(f"{reason}, and what it protects is not modelled", first, second)


def _changed_landmark(code: Code, original: Code, origins: list[int | None]) -> Verdict | None:
    before = [
        (index, profile.name) for index, profile in enumerate(original.profiles) if is_landmark(profile)
    ]
    after = [index for index in range(len(origins)) if is_landmark(code.profiles[index])]
    consequence = "and the waits around it may order memory"
    for old, index in zip_longest(before, after):
        if index is None:
            return unknown(f"a {old[1]} was dropped, {consequence}", len(origins) - 1)
        if (origins[index], name := code.profiles[index].name) != old:
            return unknown(f"this {name} or its neighbour was added, dropped or moved, {consequence}", index)
    return None


def _waits(code: Code, original: Code, origins: list[int | None]) -> Iterator[Verdict]:
    raised = {
        index: signals(original.operations[index], original.controls[index])[0]
        for index, profile in enumerate(original.profiles)
        if is_landmark(profile)
    }
    origin_of = {
        index: origin for index, origin in enumerate(origins) if origin is not None and origin in raised
    }
    before = _in_flight(original, raised)
    after = _in_flight(code, {index: raised[origin] for index, origin in origin_of.items()})
    for index, boards in after.items():
        origin, name = origin_of[index], code.profiles[index].name
        if _scoreboards_lost(code, index, original, origin):
            yield unknown(f"{name} lost a scoreboard whose waits may have ordered memory", index)
        elif weaker := boards & ~before.get(origin, 0):
            board = weaker.bit_length() - 1
            yield violated(f"{name} no longer waits for the earlier accesses or fences on SB{board}", index)


def _scoreboards_lost(code: Code, index: int, original: Code, origin: int) -> bool:
    old, new = original.controls[origin], code.controls[index]
    keeps_write = old.write_scoreboard in (None, new.write_scoreboard)
    return not (keeps_write and old.read_scoreboard in (None, new.read_scoreboard))


def _in_flight(code: Code, raised: dict[int, int]) -> dict[int, int]:
    """For each landmark, the scoreboards that earlier ones may have raised, and no wait has drained."""
    controls = code.controls
    found = {}

    def through(block: Block, boards: int) -> int:
        for index in range(block.start, block.end):
            boards &= ~controls[index].wait
            if index in raised:
                found[index] = boards
                boards |= raised[index]
        return boards

    merge_forward(code, through)
    return found
