"""The counters that track work in flight: the six scoreboards, and a seventh for wgmma groups."""

from typing import NamedTuple

from sass2mlir.isa.control import SCOREBOARDS, Control
from sass2mlir.isa.operation import Kind, Operation

GROUPS = SCOREBOARDS  # the counter that the text calls gsb0
COUNTERS = SCOREBOARDS + 1
_COUNTER_NAMED = {f"SB{board}": board for board in range(SCOREBOARDS)} | {"gsb0": GROUPS}


class CountedWait(NamedTuple):
    """DEPBAR.LE and WARPGROUP.DEPBAR.LE: wait until `counter` reads `allowed` or less."""

    counter: int
    allowed: int
    drained: int  # a mask of further scoreboards, which must reach zero


def counted_wait(operation: Operation) -> CountedWait | None:
    if "LE" not in operation.modifiers or operation.opcode not in ("DEPBAR", "WARPGROUP"):
        return None
    counter = _counter_in(operation)
    numbers = [operand.value for operand in operation.operands if operand.kind is Kind.INTEGER]
    last = operation.operands[-1]
    listed = last.marks[0][1:-1].split(",") if last.kind is Kind.NAME and last.marks[0][0] == "{" else []
    drained = sum(1 << int(board) for board in listed)
    return CountedWait(counter, numbers[0], drained) if counter is not None and numbers else None


def signals(operation: Operation, control: Control) -> tuple[int, int]:
    """Masks of the counters that stay raised until the operands are read, and until the result is written."""
    written = 0 if control.write_scoreboard is None else 1 << control.write_scoreboard
    if operation.opcode.endswith("GMMA") and _counter_in(operation) == GROUPS:
        written |= 1 << GROUPS
    return written | (0 if control.read_scoreboard is None else 1 << control.read_scoreboard), written


def _counter_in(operation: Operation) -> int | None:
    names = (operand.marks[0] for operand in operation.operands if operand.kind is Kind.NAME)
    return next((_COUNTER_NAMED[name] for name in names if name in _COUNTER_NAMED), None)
