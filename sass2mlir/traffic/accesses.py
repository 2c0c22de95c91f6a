"""What each instruction is to memory, and to the order among threads."""

from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple

from sass2mlir.isa.meaning.formula import Expr, join, number
from sass2mlir.isa.operation import Kind, Operation
from sass2mlir.isa.registers import FILE_OF, RZ, File, Register
from sass2mlir.isa.traits import Trait, is_ordered, traits_of
from sass2mlir.kernel.moves import is_zero
from sass2mlir.machine.instructions.operands import address_terms, is_predicate, is_true
from sass2mlir.machine.instructions.transfers import size_of
from sass2mlir.machine.memory import WORD, Space
from sass2mlir.traffic.symbols import Substitution

_MOVES = {"LDG": Space.GLOBAL, "STG": Space.GLOBAL, "LDS": Space.SHARED, "STS": Space.SHARED}
_ATOMICS = {"ATOMG": Space.GLOBAL, "REDG": Space.GLOBAL, "ATOMS": Space.SHARED}
_PRIVATE = frozenset(("BREAK", "BSSY", "BSYNC", "LDL", "STL", "YIELD"))
_WARP_WIDE = frozenset(("ENDCOLLECTIVE", "NOP", "WARPSYNC"))  # a NOP is all that is left of some __syncwarp


class Role(Enum):
    QUIET = auto()  # it concerns this thread alone
    ACCESS = auto()
    MEETING = auto()  # of threads of a warp, which may order their accesses
    BARRIER = auto()  # of the whole block
    OTHER = auto()  # it may do anything


class Access(NamedTuple):
    at: int  # the instruction's index
    space: Space
    size: int
    reads: bool
    writes: bool
    is_weak: bool  # neither atomic nor ordered, so that a compiler could have merged or removed it
    address: Expr  # where the guard holds: 64 bits in global memory, and 32 in shared
    predicate: Expr  # its own
    guard: Expr  # that, and the path to it


def role_of(operation: Operation) -> Role:
    traits, opcode = traits_of(operation), operation.opcode
    if opcode in _MOVES or opcode in _ATOMICS:
        is_read = opcode in _ATOMICS or all(map(is_true, filter(is_predicate, operation.operands)))
        return Role.ACCESS if is_read and not operation.spare else Role.OTHER
    if opcode in _WARP_WIDE or traits is Trait.COLLECTIVE:
        return Role.MEETING
    if opcode in _PRIVATE or traits in (Trait.PURE, Trait.JUMPS):
        return Role.QUIET
    return Role.BARRIER if _is_block_barrier(operation) else Role.OTHER


def access_of(index: int, operation: Operation, read: Callable[[Register], Expr], path: Expr) -> Access:
    """`read` gives what a register holds before it."""
    space, position = (_MOVES | _ATOMICS)[operation.opcode], address_position(operation)
    width = 64 if space is Space.GLOBAL else 32
    address = number(0, width)
    for first, words, factor in address_terms(operation, position):
        address += (
            join(*map(read, reversed(range(first, first + words))))[:width].zero_extended(width) * factor
        )
    address += operation.operands[position].value
    predicate = truth_of(operation, read)
    guard = path & predicate
    address = Substitution.given(guard)(address)
    if operation.opcode in _ATOMICS:
        data = [use.width for use in operation.effects.uses if use.operand > position]
        return Access(index, space, WORD * max(data, default=1), True, True, False, address, predicate, guard)
    size, reads = size_of(operation)[0], operation.opcode[0] == "L"
    return Access(index, space, size, reads, not reads, not is_ordered(operation), address, predicate, guard)


def address_position(operation: Operation) -> int:
    return next(n for n, each in enumerate(operation.operands) if each.kind in (Kind.ADDRESS, Kind.DESCRIBED))


def data_position(operation: Operation) -> int:
    """Of a load or a store."""
    registers = ((n, each) for n, each in enumerate(operation.operands) if each.kind is Kind.REGISTER)
    return next(n for n, each in registers if FILE_OF[each.registers[0]] is File.R)


def data_registers(operation: Operation) -> list[Register]:
    first = operation.operands[data_position(operation)].registers[0]
    return [RZ if first == RZ else first + word for word in range(-(-size_of(operation)[0] // WORD))]


def unsized_modifiers(operation: Operation) -> tuple[str, ...]:
    """Those of a load or a store, but for its size."""
    return tuple(each for each in operation.modifiers if each not in ("U8", "S8", "U16", "S16", "64", "128"))


def truth_of(operation: Operation, read: Callable[[Register], Expr]) -> Expr:
    """Whether its guard holds."""
    value = read(operation.guard.registers[0])
    return ~value if operation.guard.marks else value


def _is_block_barrier(operation: Operation) -> bool:
    if operation.opcode != "BAR" or operation.modifiers[0] != "SYNC" or operation.guarded:
        return False
    name, *counts = operation.operands
    return name.kind is Kind.INTEGER and all(
        is_zero(e) or (e.kind, e.value) == (Kind.INTEGER, 0) for e in counts
    )
