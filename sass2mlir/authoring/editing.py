"""The edits of a user's pass. Each is made whole, or is declined with a reason and changes nothing."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from sass2mlir.authoring.spelling import read_instruction
from sass2mlir.errors import RefusalError
from sass2mlir.ir.passes import Declined, PassResult
from sass2mlir.isa import codec
from sass2mlir.isa.operation import EncodingError, Operation
from sass2mlir.isa.traits import Trait, traits_of

if TYPE_CHECKING:  # a plug-in is loaded without MLIR
    from sass2mlir.ir.ops import Op, Value
    from sass2mlir.ir.routine import Routine


class Editor:
    def __init__(self, routine: Routine) -> None:
        self.routine = routine
        self._edits, self._declined = 0, list[Declined]()

    @property
    def result(self) -> PassResult:
        return PassResult(self._edits, tuple(dict.fromkeys(self._declined)))

    def attempt(self, offset: int | None, edit: Callable[[], bool]) -> bool:
        """The edit says whether there was anything to change."""
        if self.routine.tally.is_spent:
            return False
        try:
            if edit():
                self._edits += self.routine.tally.allows(offset)
        except (EncodingError, RefusalError) as error:
            self.decline(offset, error.reason if isinstance(error, RefusalError) else str(error))
            return False
        return True

    def decline(self, offset: int | None, reason: str) -> None:
        self._declined.append(Declined(offset or 0, reason))


def replace(op: Op, lines: Sequence[str]) -> bool:
    old = op.operation
    if old.spare:
        raise RefusalError("its word has bits that no field owns")
    *earlier, last = (_under_the_guard(old, read_instruction(line)) for line in lines)
    if not earlier and last == old:
        return False
    made = _inserted(op, earlier)
    try:
        op.replace(last, reading=_results(made))
    except RefusalError:
        _discard(made)
        raise
    return True


def insert(op: Op, lines: Sequence[str]) -> bool:
    return bool(_inserted(op, list(map(read_instruction, lines))))


def erase(op: Op) -> bool:
    op.erase()
    return True


def set_control(op: Op, stall: int | None, yields: bool | None) -> bool:
    if (old := op.control) is None:
        raise RefusalError("a new instruction has no control code until the pass has ended")
    new = old._replace(
        stall=old.stall if stall is None else stall, yields=old.yields if yields is None else yields
    )
    if new == old:
        return False
    if new.yields != old.yields:  # under a yield, the bits of the reuse flags are a group code
        if old.yields and old.reuse:
            raise RefusalError("its yield belongs to a group code")
        new = new._replace(reuse=0)
    if fault := codec.control_fault(op.operation, new):
        raise RefusalError(fault)
    op.replace(op.operation, control=new)
    return True


def _under_the_guard(old: Operation, new: Operation) -> Operation:
    """What only computes into a scratch register needs none, and so depends on no old value."""
    is_scratch = traits_of(new) is Trait.PURE and not new.effects.write_mask & old.effects.write_mask
    return new if new.guarded or not old.guarded or is_scratch else codec.rebuild(new, guard=old.guard)


def _inserted(before: Op, operations: Sequence[Operation]) -> list[Op]:
    made: list[Op] = []
    try:
        for operation in operations:
            made.append(before.insert_before(operation, reading=_results(made)))
    except RefusalError:
        _discard(made)
        raise
    return made


def _results(ops: Sequence[Op]) -> list[Value]:
    return [value for op in ops for value in op.results]


def _discard(ops: Sequence[Op]) -> None:
    for op in reversed(ops):
        op.discard()
