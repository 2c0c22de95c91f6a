"""The waits that may order memory: what the source had finished at each landmark, the new code must too."""

from collections.abc import Iterator, Sequence

from sass2mlir.codegen.controls.listing import Listing
from sass2mlir.isa.control import SCOREBOARDS
from sass2mlir.isa.timing.counters import counted_wait
from sass2mlir.isa.timing.gaps import is_landmark, is_plain, only_reads
from sass2mlir.kernel.flow import control_flow


def obligations(listing: Listing, owners: Sequence[tuple[int, bool]]) -> dict[int, int]:
    """By landmark or NOP, a mask of the tokens that may not be in flight there."""
    steps, overtakers = listing.intent.steps, dict(_overtakers(listing))
    raised: dict[int, int] = {}  # by origin
    ended_by = [0] * SCOREBOARDS
    not_plain = results = 0
    for token, (index, is_result) in enumerate(owners):
        origin, control = steps[index].origin, listing.inherited[index]
        board = control.write_scoreboard if is_result else control.read_scoreboard
        others = overtakers.pop(index, ())  # for its first token, which is its reads if it has any
        if origin is None or (board is None and not others) or not is_landmark(listing.profiles[index]):
            continue
        raised[origin] = raised.get(origin, 0) | 1 << token
        for ending in others if board is None else (board, *others):
            ended_by[ending] |= raised[origin]
        not_plain |= 0 if is_plain(steps[index].operation) else 1 << token
        results |= is_result << token
    flying_at, signalled = _flying_in_source(listing, raised, ended_by), sum(raised.values())

    def ordered_by(index: int) -> int:
        if listing.profiles[index].name == "NOP":  # it may be an acquire
            return signalled if listing.inherited[index].wait else results
        if not is_landmark(listing.profiles[index]):
            return 0
        return not_plain if is_plain(steps[index].operation) else signalled

    return {
        index: tokens & ~flying_at[step.origin]
        for index, step in enumerate(steps)
        if step.origin in flying_at and (tokens := ordered_by(index))
    }


def _overtakers(listing: Listing) -> Iterator[tuple[int, list[int]]]:
    """Each load that others have overtaken, with their scoreboards, which stood for its reads too."""
    latest: dict[int, int] = {}  # by scoreboard, an origin
    for index, step in enumerate(listing.intent.steps):
        if step.origin is not None and only_reads(step.operation):
            yield index, [board for board, origin in latest.items() if origin > step.origin]
            control = listing.inherited[index]
            for board in (control.write_scoreboard, control.read_scoreboard):
                if board is not None:
                    latest[board] = max(latest.get(board, 0), step.origin)


def _flying_in_source(listing: Listing, raised: dict[int, int], ended_by: list[int]) -> dict[int, int]:
    """By origin, the tokens that may be in flight once its waits are over."""
    source, flying_at = listing.source, {}
    blocks = source.analysis(control_flow).blocks

    def through(number: int, flying: int) -> int:
        for origin in range(blocks[number - 1].start, blocks[number - 1].end):
            operation, control, _ = source.instructions[origin]
            flying = flying_at[origin] = _waited(flying, control.wait, ended_by)
            if operation.opcode == "DEPBAR" and not operation.guarded and (wait := counted_wait(operation)):
                flying = _waited(flying, wait.drained, ended_by)
            flying |= raised.get(origin, 0)
        return flying

    listing.flow(through)
    return flying_at


def _waited(flying: int, boards: int, ended_by: list[int]) -> int:
    for board in range(boards.bit_length()):
        if boards >> board & 1:
            flying &= ~ended_by[board]
    return flying
