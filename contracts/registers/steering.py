"""Which way a thread goes, as far as its index decides: constants, followed through the integer operations
that a choice of role is made of. Any other result is unknown, and then both ways are open.
"""

import operator
from collections.abc import Callable, Container, Mapping
from typing import TypeAlias

from sass2mlir.isa.operation import Kind, Operand, Operation
from sass2mlir.isa.registers import PT, RZ, UPT, URZ, Register
from sass2mlir.kernel.moves import data_operands, moved
from sass2mlir.kernel.outline import Outline
from sass2mlir.kernel.transfers import Way

Constants: TypeAlias = dict[Register, int]

_WORD = 0xFFFFFFFF
_FIXED = {RZ: 0, URZ: 0, PT: 1, UPT: 1}
_COMPARISONS: dict[str, Callable[[int, int], bool]] = {
    name: getattr(operator, name.lower()) for name in ("LT", "LE", "GT", "GE", "EQ", "NE")
}
_CONNECTIVES = {"AND": operator.and_, "OR": operator.or_, "XOR": operator.xor}


def reachable(outline: Outline, within: Container[int], thread: int, shape: tuple[int, int, int]) -> set[int]:
    """The blocks among `within` that the first thread of a warp can reach."""
    width, height, _ = shape
    specials = {
        "SR_TID.X": thread % width,
        "SR_TID.Y": thread // width % height,
        "SR_TID.Z": thread // (width * height),
    }
    arriving: dict[int, Constants] = {0: {}}
    pending = [0]
    while pending:
        block = pending.pop()
        known = dict(arriving[block])
        for operation in outline.operations[slice(*outline.spans[block])]:
            execute(operation, known, specials)
        for successor in taken_ways(outline, block, known):
            common = (
                {}
                if block in outline.callees
                else dict(known.items() & arriving.get(successor, known).items())
            )
            if successor in within and common != arriving.get(successor):
                arriving[successor] = common
                pending.append(successor)
    return set(arriving)


def taken_ways(outline: Outline, block: int, known: Constants) -> tuple[int, ...]:
    last = outline.last(block)
    operation, transfer = outline.operations[last], outline.transfers.get(last)
    if transfer is None or transfer.way not in (Way.BRANCH, Way.END):
        return outline.successors[block]
    conditions = [
        _value(o, known, {}) for o in (operation.guard, *operation.operands) if o.kind is Kind.REGISTER
    ]
    if operation.modifiers not in ((), ("U",)):
        return outline.successors[block]
    if 0 in conditions:
        return (block + 1,)
    return outline.successors[block] if None in conditions else outline.jumps[block]


def execute(operation: Operation, known: Constants, specials: Mapping[str, int]) -> None:
    guard, writes = _value(operation.guard, known, {}), operation.effects.writes
    if guard == 0 or not writes:
        return
    result = _result(operation, known, specials) if guard and len(writes) == 1 else None
    for register in writes:
        known.pop(register, None)
    if result is not None:
        known[writes[0]] = result & _WORD


def _result(operation: Operation, known: Constants, specials: Mapping[str, int]) -> int | None:
    if source := moved(operation):
        return _value(source, known, specials)
    destination, modifiers = operation.effects.defs[0].operand, operation.modifiers
    opcode = operation.opcode.removeprefix("U")
    data = data_operands(operation)
    if opcode in ("ISETP", "PLOP3"):
        operands = list(operation.operands[2:]) if destination == 0 else []
    else:
        operands = data[1:] if data and operation.operands[destination] is data[0] else []
    values = [_value(operand, known, specials) for operand in operands]
    match opcode, values:
        case "S2R" | "S2UR" | "R2UR", [value]:
            return value
        case "SHFL", [value, 0, 0x1F] if modifiers == ("IDX",):  # from lane 0, which is this thread
            return value
        case "IADD3" | "VIADD", [int(a), int(b), *rest] if not modifiers and None not in rest:
            return a + b + sum(filter(None, rest))
        case "LOP3" | "PLOP3", [int(a), int(b), int(c), int(table), *_]:
            return _look_up(table, a, b, c) & (1 if opcode == "PLOP3" else _WORD)
        case "LEA", [int(a), int(b), int(high), int(shift)] if modifiers == ("HI",):
            return b + ((high << 32 | a) << shift >> 32)
        case "SHF", [_, int(shift), int(high)] if modifiers in (("R", "U32", "HI"), ("R", "S32", "HI")):
            return (_signed(high) if "S32" in modifiers else high) >> min(shift, 32)
        case "ISETP", [int(a), int(b), int(other), *_] if (
            modifiers[0] in _COMPARISONS and "EX" not in modifiers
        ):
            holds = _COMPARISONS[modifiers[0]](*((a, b) if "U32" in modifiers else (_signed(a), _signed(b))))
            return int(_CONNECTIVES[modifiers[-1]](holds, other)) if modifiers[-1] in _CONNECTIVES else None
    return None


def _value(operand: Operand, known: Constants, specials: Mapping[str, int]) -> int | None:
    if operand.kind is Kind.INTEGER:
        return operand.value & _WORD
    if operand.kind is Kind.NAME:
        return specials.get(operand.marks[0])
    if operand.kind is not Kind.REGISTER:
        return None
    value = known.get(operand.registers[0], _FIXED.get(operand.registers[0]))
    if value is None or not operand.marks:
        return value
    return {"!": value ^ 1, "-": -value & _WORD, "~": value ^ _WORD}.get("".join(operand.marks))


def _signed(value: int) -> int:
    return value - (value >> 31 << 32)


def _look_up(table: int, a: int, b: int, c: int) -> int:
    result = 0
    for row in range(8):
        if table >> row & 1:
            result |= (a if row & 4 else ~a) & (b if row & 2 else ~b) & (c if row & 1 else ~c)
    return result
