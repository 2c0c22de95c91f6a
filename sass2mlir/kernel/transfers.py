"""How a single instruction passes control on, and which code position its own field names."""

import functools
from enum import Enum, auto
from typing import NamedTuple

from sass2mlir.errors import RefusalError
from sass2mlir.isa import codec
from sass2mlir.isa.operation import WORD_BYTES, Kind, Operation
from sass2mlir.isa.registers import FILE_OF, PT, UPT, File, Register


class Way(Enum):
    NAMES = auto()  # names a position, and goes on to the next instruction
    BRANCH = auto()
    TABLE = auto()
    CALL = auto()  # also ptxas's plain jump: only data flow tells the two apart
    INDIRECT_CALL = auto()
    OUTSIDE = auto()  # a call out of this section, or an opaque word: taken to come back
    RETURN = auto()
    ABSOLUTE_RETURN = auto()
    END = auto()
    UNMODELLED = auto()


class Transfer(NamedTuple):
    way: Way
    falls_through: bool
    distance: int | None  # its own field, in bytes from the next instruction
    register: Register | None  # holds the destination of an indirect transfer


class Pin(NamedTuple):
    """A reason why code may not move, and the instructions that give it."""

    reason: str
    indices: tuple[int, ...]


ANCHORED_WAYS = (Way.TABLE, Way.INDIRECT_CALL, Way.RETURN)
RETURNING_WAYS = (Way.RETURN, Way.ABSOLUTE_RETURN)
_WAYS = {
    "": Way.OUTSIDE,
    "BRA": Way.BRANCH,
    "CALL": Way.CALL,
    "RET": Way.RETURN,
    **dict.fromkeys(("BRX", "BRXU"), Way.TABLE),
    **dict.fromkeys(("BPT", "EXIT", "KILL"), Way.END),
    **dict.fromkeys(("BSSY", "LEPC", "ULEPC", "WARPSYNC"), Way.NAMES),
    **dict.fromkeys(("JMP", "JMX", "JMXU", "RTT"), Way.UNMODELLED),
}
TRANSFER_OPCODES = frozenset(_WAYS)
# Any other modifier, such as DIV and CONV, is taken to be a condition.
_UNCONDITIONAL_MODIFIERS = frozenset(("ABS", "REL", "NOINC", "NODEC", "TRAP", "U", "KEEPREFCOUNT"))


@functools.lru_cache(maxsize=1 << 14)
def transfer_of(operation: Operation) -> Transfer | None:
    way = _WAYS.get(operation.opcode)
    if way is None or (operation.opcode == "BPT" and "TRAP" not in operation.modifiers):
        return None
    pointer = _pointer(operation)
    if "ABS" in operation.modifiers:
        way = Way.OUTSIDE if way is Way.CALL else Way.ABSOLUTE_RETURN
    elif way is Way.CALL and pointer is not None:
        way = Way.INDIRECT_CALL
    distance = _field(operation, Kind.OFFSET)
    if distance is None and way in ANCHORED_WAYS:
        distance = _field(operation, Kind.INTEGER) or 0
    if distance is None and way is Way.NAMES:
        return None
    return Transfer(way, way in (Way.NAMES, Way.OUTSIDE) or _is_conditional(operation), distance, pointer)


@functools.lru_cache(maxsize=1 << 14)
def placeless(operation: Operation, holds_position: bool) -> Operation:
    """The operation with its code position cleared."""
    is_placed = holds_position or any(operand.kind is Kind.OFFSET for operand in operation.operands)
    return codec.with_value(operation, 0) if is_placed else operation


def goes_on(operation: Operation) -> bool:
    """Whether the next instruction may run after it, at once or when a call returns."""
    transfer = transfer_of(operation)
    return transfer is None or transfer.falls_through or operation.opcode == "CALL"


def follows_its_predicates(operation: Operation) -> bool:
    """Whether nothing else, such as the state of the warp, decides if a transfer is taken."""
    return _UNCONDITIONAL_MODIFIERS.issuperset(operation.modifiers)


def index_at(offset: int, count: int, named_by: int) -> int:
    """The instruction at a byte offset, in a function of `count` instructions."""
    index, within = divmod(offset, WORD_BYTES)
    if within or not 0 <= index < count:
        raise refusal(f"the code position {offset:#x} is not an instruction of this function", named_by)
    return index


def refusal(reason: str, *indices: int) -> RefusalError:
    return RefusalError(reason, *(index * WORD_BYTES for index in indices))


def _field(operation: Operation, kind: Kind) -> int | None:
    return next((operand.value for operand in operation.operands if operand.kind is kind), None)


def _pointer(operation: Operation) -> Register | None:
    registers = (operand.registers[0] for operand in operation.operands if operand.kind is Kind.REGISTER)
    return next((register for register in registers if FILE_OF[register] in (File.R, File.UR)), None)


def _is_conditional(operation: Operation) -> bool:
    if operation.guarded or not follows_its_predicates(operation):
        return True
    return any(
        operand.marks or operand.registers[0] not in (PT, UPT)
        for operand in operation.operands
        if operand.kind is Kind.REGISTER and FILE_OF[operand.registers[0]] in (File.P, File.UP)
    )
