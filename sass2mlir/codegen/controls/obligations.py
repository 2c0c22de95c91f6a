"""The waits that may order memory: what the source had finished at each landmark, the new code must too."""

from collections.abc import Sequence

from sass2mlir.codegen.controls.listing import Listing
from sass2mlir.isa.control import SCOREBOARDS
from sass2mlir.isa.timing.counters import counted_wait
from sass2mlir.isa.timing.gaps import is_landmark, is_plain
from sass2mlir.kernel.flow import control_flow


def obligations(listing: Listing, owners: Sequence[tuple[int, bool]]) -> dict[int, int]:
    """By landmark, a mask of the tokens that may not be in flight there."""
    source, steps = listing.source, listing.intent.steps
    raised: dict[int, int] = {}  # by origin
    ended_by = [0] * SCOREBOARDS
    not_plain = 0
    for token, (index, is_result) in enumerate(owners):
        origin, control = steps[index].origin, listing.inherited[index]
        board = control.write_scoreboard if is_result else control.read_scoreboard
        if origin is None or board is None or not is_landmark(listing.profiles[index]):
            continue
        raised[origin] = raised.get(origin, 0) | 1 << token
        ended_by[board] |= raised[origin] if is_result else 1 << token
        not_plain |= 0 if is_plain(steps[index].operation) else 1 << token
    flying_at: dict[int, int] = {}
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
    signalled = sum(raised.values())
    return {
        index: (not_plain if is_plain(step.operation) else signalled) & ~flying_at[step.origin]
        for index, step in enumerate(steps)
        if step.origin in flying_at and is_landmark(listing.profiles[index])
    }


def _waited(flying: int, boards: int, ended_by: list[int]) -> int:
    for board in range(boards.bit_length()):
        if boards >> board & 1:
            flying &= ~ended_by[board]
    return flying
