"""The instructions that only move a value: ptxas has a way to do so for each pipe."""

import functools

from sass2mlir.isa.operation import Kind, Operand, Operation
from sass2mlir.isa.registers import FILE_OF, RZ, STACK_POINTER, URZ, File, Register

_WORD_MASK = 0xFFFFFFFF
_ALL_BYTES = 0xF
_PLAIN_IMAD = frozenset(("MOV", "U32"))
MOVE_OPCODES = frozenset(("MOV", "UMOV", "IMAD", "HFMA2"))


def data_operands(operation: Operation) -> list[Operand]:
    """The operands other than predicates, so without the carries that the text leaves out."""
    return [
        operand
        for operand in operation.operands
        if operand.kind is not Kind.REGISTER or FILE_OF[operand.registers[0]] not in (File.P, File.UP)
    ]


def is_zero(operand: Operand) -> bool:
    return operand.kind is Kind.REGISTER and operand.registers[0] in (RZ, URZ) and "~" not in operand.marks


@functools.lru_cache(maxsize=1 << 16)
def moved(operation: Operation) -> Operand | None:
    """The register, integer or constant-bank word that is copied, unchanged, to the only result."""
    if operation.opcode not in MOVE_OPCODES or operation.spare:
        return None
    if [(access.operand, access.width) for access in operation.effects.defs] != [(0, 1)]:
        return None
    source = _source(operation, data_operands(operation)[1:])
    if source is None or source.marks:
        return None
    if source.kind is Kind.INTEGER or is_zero(source):
        return Operand(Kind.INTEGER, value=source.value & _WORD_MASK)
    return source


def moved_integer(operation: Operation) -> int | None:
    source = moved(operation)
    return source.value if source is not None and source.kind is Kind.INTEGER else None


def _source(operation: Operation, sources: list[Operand]) -> Operand | None:
    match operation.opcode, sources:
        case "MOV" | "UMOV", [source, *mask] if not operation.modifiers:
            return source if all(bytes_.value == _ALL_BYTES for bytes_ in mask) else None
        case "IMAD", [left, right, source] if _PLAIN_IMAD.issuperset(operation.modifiers):
            return source if is_zero(left) or is_zero(right) else None
        case "HFMA2", [left, right, high, low] if operation.modifiers == ("MMA",) and low.kind is Kind.F16:
            # -0 * 0 + x is x for each half but a NaN, whose payload is lost.
            exact = all(half.value & 0x7FFF <= 0x7C00 for half in (high, low))
            if exact and is_zero(left) and is_zero(right) and (left.marks, right.marks) == (("-",), ()):
                return Operand(Kind.INTEGER, value=high.value << 16 | low.value)
    return None


def stack_step(operation: Operation) -> int | None:
    """By how many bytes the instruction moves the stack pointer, if that is a constant."""
    if operation.opcode not in ("VIADD", "IADD3") or operation.modifiers or operation.guarded:
        return None
    match [operand for operand in data_operands(operation)[1:] if not is_zero(operand)]:
        case [Operand(Kind.REGISTER, (base,), marks=()), Operand(Kind.INTEGER, value=step)]:
            return ((step + (1 << 31)) & _WORD_MASK) - (1 << 31) if base == STACK_POINTER else None
    return None


def stack_access(operation: Operation) -> tuple[int, range] | None:
    """For a spill or a reload: its offset from the stack pointer, and the registers, a word each."""
    if operation.opcode not in ("LDL", "STL"):
        return None
    operands, effects = operation.operands, operation.effects
    address = next(operand for operand in operands if operand.kind in (Kind.ADDRESS, Kind.DESCRIBED))
    if _bases(address) != [STACK_POINTER]:
        return None
    for access in effects.defs + effects.uses:
        if access.operand >= 0 and operands[access.operand].kind is Kind.REGISTER:
            return address.value, range(access.first, access.first + access.width)
    return address.value, range(0)


def _bases(address: Operand) -> list[Register]:
    registers = address.registers[1:] if address.kind is Kind.DESCRIBED else address.registers
    return [register for register in registers if register not in (RZ, URZ)]
