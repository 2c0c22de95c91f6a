"""The edits of a user's pass. Each is made whole, or is declined with a reason and changes nothing."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from types import NoneType
from typing import TYPE_CHECKING

from sass2mlir.authoring.spelling import read_instruction
from sass2mlir.errors import RefusalError
from sass2mlir.ir.passes import Declined, PassResult
from sass2mlir.isa import codec
from sass2mlir.isa.forms import forms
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
        except RefusalError as refusal:
            self.decline(offset, refusal.reason)
            return False
        return True

    def decline(self, offset: int | None, reason: str) -> None:
        self._declined.append(Declined(offset or 0, reason))


def replace(op: Op, lines: Sequence[str]) -> bool:
    old = op.operation
    if old.spare:
        raise RefusalError("its word has bits that no field owns")
    *earlier, last = (_read(line, old) for line in lines)
    if not earlier and last == old:
        return False
    made = _inserted(op, earlier)
    try:
        op.replace(last, reading=_results(made), heirs=_results(made))
    except RefusalError:
        _discard(made)
        raise
    return True


def insert(op: Op, lines: Sequence[str]) -> bool:
    return bool(_inserted(op, list(map(_read, lines))))


def erase(op: Op) -> bool:
    op.erase()
    return True


def move(op: Op, before: Op) -> bool:
    """What it means to pass an access or a barrier is for the contracts to say."""
    if op.block != before.block or op.pinned:
        raise RefusalError("it is pinned, or would leave its block")
    ops, own = op.block.ops, op.operation.effects
    start, end = ops.index(op), ops.index(before)
    passed = ops[end:start] if end < start else ops[start + 1 : end]
    for other in (each.operation.effects for each in passed):
        if own.write_mask & (other.read_mask | other.write_mask) or own.read_mask & other.write_mask:
            raise RefusalError("it would pass an instruction with which it shares a register")
    op.move_before(before)
    return bool(passed)


def set_control(op: Op, stall: int | None, yields: bool | None) -> bool:
    if type(stall) not in (int, NoneType) or type(yields) not in (bool, NoneType):
        raise TypeError(f"a stall is an int and a yield is a bool, not {stall!r} and {yields!r}")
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


def _read(line: str, replaced: Operation | None = None) -> Operation:
    """An unknown opcode is a slip of the pass. Operands that have no form may be those of just this place."""
    if not isinstance(line, str):
        raise TypeError(f"each instruction is a str of its own, not {line!r}")
    opcode = re.sub(r"^\s*(@\S+\s+)?(\w*).*", r"\2", line, flags=re.DOTALL)
    if opcode not in forms().opcodes:
        raise ValueError(f"there is no opcode {opcode!r}, in {line!r}")
    try:
        new = read_instruction(line)
        return _under_the_guard(replaced, new) if replaced and "@" not in line else new
    except EncodingError as error:
        raise RefusalError(f"`{line}` cannot be encoded, so write it as `disasm` would: {error}") from None


def _under_the_guard(old: Operation, new: Operation) -> Operation:
    """What only computes into a scratch register needs none, and so depends on no old value."""
    is_scratch = traits_of(new) is Trait.PURE and not new.effects.write_mask & old.effects.write_mask
    return codec.rebuild(new, guard=old.guard) if old.guarded and not is_scratch else new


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
