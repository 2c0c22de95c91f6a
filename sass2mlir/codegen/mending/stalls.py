"""Stalls. Those near an edit drop to their least, and then any stall grows until each dependency is covered.

Since stalls only grow after the first step, a dependency that was covered once stays covered.
"""

from collections.abc import Iterator, Sequence

from sass2mlir.codegen.mending.draft import Draft
from sass2mlir.errors import RefusalError
from sass2mlir.isa.control import MAX_STALL
from sass2mlir.isa.operation import WORD_BYTES
from sass2mlir.isa.timing.counters import signals
from sass2mlir.isa.timing.distances import cycles_of, distance_of, horizon_of, least_distance, least_stall
from sass2mlir.isa.timing.gaps import kept_gaps
from sass2mlir.isa.timing.links import SCOREBOARD_LINK
from sass2mlir.isa.timing.units import BRANCH


def assign_stalls(draft: Draft) -> None:
    for index in draft.retimed:
        profile, step = draft.profiles[index], draft.steps[index]
        is_modelled = not profile.orders and profile.unit is not BRANCH
        if is_modelled or step.origin is None:
            draft.change(index, stall=least_stall(profile))
    horizon = max(horizon_of(profile.unit) for profile in draft.profiles)
    # Within blocks first, so that a loop's branch does not pay for what its body will cover anyway.
    for span in draft.spans:
        for index in span:
            if index in draft.retimed:
                _pace(draft, index, span.start)
                _cover(draft, index, horizon, span.start)
    for index in range(len(draft.steps)):
        _cover(draft, index, horizon, None)
        _let_scoreboards_rise(draft, index)
    origins = [step.origin for step in draft.steps]
    old = [instruction.control for instruction in draft.source.instructions]
    for first, second, cycles in kept_gaps(draft.profiles, origins, old):
        _stretch(draft, range(second - 1, first - 1, -1), cycles)


def _pace(draft: Draft, index: int, start: int) -> None:
    """Issue to a pipe no faster than it accepts, as ptxas does, so that other warps get the slots between."""
    unit = draft.profiles[index].unit
    for earlier in range(index - 1, max(start, index - unit.interval) - 1, -1):
        if draft.profiles[earlier].unit is unit and earlier in draft.retimed:
            _stretch(draft, range(index - 1, earlier - 1, -1), unit.interval)
            return


def _cover(draft: Draft, index: int, horizon: int, start: int | None) -> None:
    later = draft.profiles[index]
    for path, among in _approaches(draft, index, horizon, start):
        # A pair that the edit did not come near is as the source had it.
        if index in draft.retimed or not draft.retimed.isdisjoint(path):
            _stretch(draft, path, least_distance(draft.profiles[path[-1]], later, among))


def _approaches(
    draft: Draft, index: int, horizon: int, start: int | None
) -> Iterator[tuple[tuple[int, ...], int]]:
    """Each path back to a step that this one depends on, nearest step first, with the linking registers.

    With a `start`, only the paths within the block that begins there.
    """
    later = draft.profiles[index]
    pending: list[tuple[int, tuple[int, ...], int, int]] = [(index, (), 0, later.reads | later.writes)]
    while pending:
        last, path, distance, among = pending.pop()
        for step in () if last == start else draft.before(last):
            earlier, longer = draft.profiles[step], (*path, step)
            if earlier.timed_writes & among or earlier.timed_reads & among & later.writes:
                yield longer, among
            farther = distance + cycles_of(draft.controls[step])
            if farther < horizon:
                pending.append((step, longer, farther, among if earlier.guarded else among & ~earlier.writes))


def _let_scoreboards_rise(draft: Draft, index: int) -> None:
    if not draft.profiles[index].unit.variable:
        return
    raised = signals(draft.steps[index].operation, draft.controls[index])[0]
    for later in draft.after(index):
        if raised & draft.controls[later].wait:
            need = distance_of(SCOREBOARD_LINK)
            _stretch(draft, (index,), need.cycles if need else MAX_STALL)


def _stretch(draft: Draft, path: Sequence[int], cycles: int) -> None:
    """Make the stalls on a path add up to `cycles`. It runs backward, so the latest grow first."""
    missing = cycles - sum(cycles_of(draft.controls[step]) for step in path)
    if missing <= 0:
        return
    for step in sorted(path, key=lambda step: step not in draft.retimed):
        if step not in draft.frozen:
            added = min(missing, MAX_STALL - draft.controls[step].stall)
            draft.change(step, stall=draft.controls[step].stall + added)
            missing -= added
    if missing and draft.frozen.isdisjoint(path):
        name = draft.profiles[path[-1]].name
        reason = (
            f"{name} needs {cycles} cycles, which is more than the stalls after it can give: insert a NOP"
        )
        raise RefusalError(reason, (draft.steps[path[-1]].origin or 0) * WORD_BYTES)
