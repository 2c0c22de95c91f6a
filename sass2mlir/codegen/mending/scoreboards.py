"""Scoreboards and waits.

No wait is ever dropped: that of a deleted or moved instruction passes to the next one. So only three sorts of
pair can be unprotected: a new step after anything in flight, anything after a new step in flight, and
any step after a member of a queue that lost a scoreboard. A search from the change finds each.
"""

from collections import Counter
from collections.abc import Iterator

from sass2mlir.codegen.mending.worksheet import Worksheet
from sass2mlir.isa.control import SCOREBOARDS
from sass2mlir.isa.timing.counters import counted_wait, signals
from sass2mlir.isa.timing.profile import Profile, profile_of
from sass2mlir.isa.timing.units import WGMMA


def assign_scoreboards(sheet: Worksheet) -> None:
    for origin in sheet.vacated:
        if (heir := sheet.heir(origin)) is not None:
            sheet.add_wait(heir, sheet.source.instructions[origin].control.wait)
    for index in sheet.new:
        if not sheet.profiles[index].unit.variable:
            sheet.change(index, write_scoreboard=None, read_scoreboard=None)
        if sheet.profiles[index].has_effect:
            _keep_crossed_waits(sheet, index)
    boards = _Boards(sheet)
    needs = dict.fromkeys(sheet.new, -1)
    for holder in _suspect_holders(sheet):
        for user, registers in _first_users(sheet, holder):
            needs[user] = needs.get(user, 0) | registers
    for user, registers in sorted(needs.items()):
        for holder, for_result in _in_flight(sheet, user, registers):
            sheet.add_wait(user, boards.of(holder, for_result=for_result))


def _keep_crossed_waits(sheet: Worksheet, index: int) -> None:
    """A wait may order memory, so an access that moved past one gets a copy of it on the same side."""
    origin, steps = sheet.steps[index].origin, sheet.steps
    if origin is None or sheet.anchors.get(origin) == index:
        return
    stayed = (i for i in range(index + 1, len(steps)) if sheet.anchors.get(steps[i].origin or 0) == i)
    place = next((steps[i].origin or 0 for i in stayed), len(sheet.source.instructions))
    for crossed in sheet.source.instructions[min(origin, place) : max(origin, place)]:
        for waiter in (index,) if place < origin else sheet.after(index):
            sheet.add_wait(waiter, crossed.control.wait)


class _Boards:
    """Hands out the least used scoreboard. Sharing one is safe, and only makes a wait longer."""

    def __init__(self, sheet: Worksheet) -> None:
        self._draft = sheet
        self._uses = Counter(
            board for each in sheet.controls for board in (each.write_scoreboard, each.read_scoreboard)
        )
        for step in sheet.steps:
            if counted := counted_wait(step.operation):
                self._uses[counted.counter] += len(sheet.steps)  # a full wait there would undo a pipeline

    def of(self, holder: int, *, for_result: bool) -> int:
        """The mask to wait on until the holder has written its result, or else has read its operands."""
        field = "write_scoreboard" if for_result else "read_scoreboard"
        board: int | None = getattr(self._draft.controls[holder], field)
        if board is None:
            board = min(range(SCOREBOARDS), key=self._uses.__getitem__)
            self._uses[board] += 1
            self._draft.change(holder, **{field: board})
        return 1 << board


def _suspect_holders(sheet: Worksheet) -> list[int]:
    """The variable-latency steps whose registers the source's waits may no longer protect."""
    origins = [*sheet.vacated, *(sheet.steps[index].origin for index in sheet.new)]
    changed = (sheet.source.instructions[origin] for origin in origins if origin is not None)
    signalling = (profile_of(old.operation) for old in changed if signals(old.operation, old.control)[0])
    queues = {profile.unit.read_queue for profile in signalling if profile} - {None}
    members = (index for index, profile in enumerate(sheet.profiles) if profile.unit.read_queue in queues)
    return sorted(index for index in {*sheet.new, *members} if _holds(sheet.profiles[index]))


def _holds(profile: Profile) -> bool:
    """wgmma groups are the program's own business: no control code can wait for one."""
    return profile.unit.variable and profile.unit is not WGMMA


def _first_users(sheet: Worksheet, holder: int) -> Iterator[tuple[int, int]]:
    """The steps that may be the first to touch the holder's registers, with those registers."""
    held = sheet.profiles[holder]
    when_read, when_written = signals(sheet.steps[holder].operation, sheet.controls[holder])
    pending = [(index, held.held_reads, held.held_writes) for index in sheet.after(holder)]
    seen = set(pending)
    while pending:
        index, unread, unwritten = pending.pop()
        user, wait = sheet.profiles[index], sheet.controls[index].wait
        unread, unwritten = 0 if wait & when_read else unread, 0 if wait & when_written else unwritten
        if touched := user.writes & unread | (user.reads | user.writes) & unwritten:
            yield index, touched
            if not user.unit.variable:  # which may rely on its queue, and then settles nothing
                unread, unwritten = unread & ~touched, unwritten & ~touched
        if held.unit.read_queue and user.unit.read_queue == held.unit.read_queue and not user.guarded:
            unread &= ~user.held_reads  # the later reader's hold outlasts this one
        for successor in sheet.after(index) if unread | unwritten else ():
            if (place := (successor, unread, unwritten)) not in seen:
                seen.add(place)
                pending.append(place)


def _in_flight(sheet: Worksheet, user: int, registers: int) -> Iterator[tuple[int, bool]]:
    """Search back for the steps that the user must wait for, and whether for their results or their reads.

    The caller adds each wait before the search goes on, so one wait serves all that it retires.
    """
    needy = sheet.profiles[user]
    used, overwritten = (needy.reads | needy.writes) & registers, needy.writes & registers
    # Beside the registers: the waits passed so far, and the queues that are known to have read and written.
    done = frozenset((needy.unit.read_queue,)), frozenset[str | None]()
    pending = [(index, used, overwritten, 0, *done) for index in sheet.before(user)]
    seen = set(pending)
    while pending:
        index, used, overwritten, waited, have_read, have_written = pending.pop()
        step, unit = sheet.profiles[index], sheet.profiles[index].unit
        if _holds(step):
            in_order = unit.write_queue and unit.write_queue == needy.unit.write_queue
            if step.held_writes & used & (needy.reads if in_order else -1):
                retired = _is_awaited(sheet, index, user, waited)[1]
                if not (retired or (unit.write_queue and unit.write_queue in have_written)):
                    yield index, True
            if step.held_reads & overwritten:
                retired = _is_awaited(sheet, index, user, waited)[0]
                if not (retired or (unit.read_queue and unit.read_queue in have_read)):
                    yield index, False
            has_read, has_written = _is_awaited(sheet, index, user, waited)
            have_read |= {unit.read_queue} if has_read else set()
            have_written |= {unit.write_queue} if has_written else set()
        elif not step.guarded:
            # This step had to wait for the same registers itself.
            used &= ~(step.reads | step.writes)
            overwritten &= ~step.writes
        waited |= sheet.controls[index].wait
        for earlier in sheet.before(index) if used | overwritten else ():
            if (place := (earlier, used, overwritten, waited, have_read, have_written)) not in seen:
                seen.add(place)
                pending.append(place)


def _is_awaited(sheet: Worksheet, holder: int, user: int, waited: int) -> tuple[bool, bool]:
    """Whether the waits up to the user's own cover the holder's reads, and its result."""
    when_read, when_written = signals(sheet.steps[holder].operation, sheet.controls[holder])
    waited |= sheet.controls[user].wait
    return bool(when_read & waited), bool(when_written & waited)
