"""Stalls. Those near an edit drop to their least, and then any stall grows until each dependency is covered.

Since stalls only grow after the first step, a dependency that was covered once stays covered.
"""

from collections.abc import Iterator, Sequence

from sass2mlir.codegen.mending.worksheet import Worksheet
from sass2mlir.errors import RefusalError
from sass2mlir.isa.control import MAX_STALL
from sass2mlir.isa.operation import WORD_BYTES
from sass2mlir.isa.timing.counters import signals
from sass2mlir.isa.timing.distances import cycles_of, distance_of, horizon_of, least_distance, least_stall
from sass2mlir.isa.timing.gaps import kept_gaps
from sass2mlir.isa.timing.links import SCOREBOARD_LINK
from sass2mlir.isa.timing.units import BRANCH


def assign_stalls(sheet: Worksheet) -> None:
    for index in sheet.retimed:
        profile, step = sheet.profiles[index], sheet.steps[index]
        is_modelled = not profile.orders and profile.unit is not BRANCH
        if is_modelled or step.origin is None:
            sheet.change(index, stall=least_stall(profile))
    horizon = max(horizon_of(profile.unit) for profile in sheet.profiles)
    # Within blocks first, so that a loop's branch does not pay for what its body will cover anyway.
    for span in sheet.spans:
        for index in span:
            if index in sheet.retimed:
                _pace(sheet, index, span.start)
                _cover(sheet, index, horizon, span.start)
    for index in range(len(sheet.steps)):
        _cover(sheet, index, horizon, None)
        _let_scoreboards_rise(sheet, index)
    origins = [step.origin for step in sheet.steps]
    old = [instruction.control for instruction in sheet.source.instructions]
    for first, second, cycles in kept_gaps(sheet.profiles, origins, old):
        _stretch(sheet, range(second - 1, first - 1, -1), cycles)


def _pace(sheet: Worksheet, index: int, start: int) -> None:
    """Issue to a pipe no faster than it accepts, as ptxas does, so that other warps get the slots between."""
    unit = sheet.profiles[index].unit
    for earlier in range(index - 1, max(start, index - unit.interval) - 1, -1):
        if sheet.profiles[earlier].unit is unit and earlier in sheet.retimed:
            _stretch(sheet, range(index - 1, earlier - 1, -1), unit.interval)
            return


def _cover(sheet: Worksheet, index: int, horizon: int, start: int | None) -> None:
    later = sheet.profiles[index]
    for path, among in _approaches(sheet, index, horizon, start):
        # A pair that the edit did not come near is as the source had it.
        if index in sheet.retimed or not sheet.retimed.isdisjoint(path):
            _stretch(sheet, path, least_distance(sheet.profiles[path[-1]], later, among))


def _approaches(
    sheet: Worksheet, index: int, horizon: int, start: int | None
) -> Iterator[tuple[tuple[int, ...], int]]:
    """Each path back to a step that this one depends on, nearest step first, with the linking registers.

    With a `start`, only the paths within the block that begins there.
    """
    later = sheet.profiles[index]
    pending: list[tuple[int, tuple[int, ...], int, int]] = [(index, (), 0, later.reads | later.writes)]
    while pending:
        last, path, distance, among = pending.pop()
        for step in () if last == start else sheet.before(last):
            earlier, longer = sheet.profiles[step], (*path, step)
            if earlier.timed_writes & among or earlier.timed_reads & among & later.writes:
                yield longer, among
            farther = distance + cycles_of(sheet.controls[step])
            if farther < horizon:
                pending.append((step, longer, farther, among if earlier.guarded else among & ~earlier.writes))


def _let_scoreboards_rise(sheet: Worksheet, index: int) -> None:
    if not sheet.profiles[index].unit.variable:
        return
    raised = signals(sheet.steps[index].operation, sheet.controls[index])[0]
    for later in sheet.after(index):
        if raised & sheet.controls[later].wait:
            need = distance_of(SCOREBOARD_LINK)
            _stretch(sheet, (index,), need.cycles if need else MAX_STALL)


def _stretch(sheet: Worksheet, path: Sequence[int], cycles: int) -> None:
    """Make the stalls on a path add up to `cycles`. It runs backward, so the latest grow first."""
    missing = cycles - sum(cycles_of(sheet.controls[step]) for step in path)
    if missing <= 0:
        return
    for step in sorted(path, key=lambda step: step not in sheet.retimed):
        if step not in sheet.frozen:
            added = min(missing, MAX_STALL - sheet.controls[step].stall)
            sheet.change(step, stall=sheet.controls[step].stall + added)
            missing -= added
    if missing and sheet.frozen.isdisjoint(path):
        name = sheet.profiles[path[-1]].name
        reason = (
            f"{name} needs {cycles} cycles, which is more than the stalls after it can give: insert a NOP"
        )
        raise RefusalError(reason, (sheet.steps[path[-1]].origin or 0) * WORD_BYTES)
