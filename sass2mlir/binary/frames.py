"""The program of an unwind entry, read only as far as its code positions and its registers go."""

import functools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from sass2mlir.binary import leb128
from sass2mlir.binary.dwarf import ADDRESS_BYTES
from sass2mlir.binary.function import Frame
from sass2mlir.errors import RefusalError

_ADVANCE_LOC, _OFFSET = 1, 2  # in the top two bits of an opcode
_ADVANCE_BYTES = {0x02: 1, 0x03: 2, 0x04: 4}
# The operands of the other call frame instructions: `r` is a register, `n` a number and `b` an expression.
_OPERANDS = {
    **dict.fromkeys((0x00, 0x0A, 0x0B), ""),
    **dict.fromkeys((0x06, 0x07, 0x08, 0x0D), "r"),
    **dict.fromkeys((0x0E, 0x13), "n"),
    **dict.fromkeys((0x05, 0x0C, 0x11, 0x12, 0x14, 0x15), "rn"),
    **dict.fromkeys((0x10, 0x16), "rb"),
    0x09: "rr",
    0x0F: "b",
}
_ADDRESS, _PLUS, _REGISTER_PLUS = 0x03, 0x22, 0x92  # all that ptxas writes in an expression
GENERAL_REGISTERS = range(0x5000000, 0x5000100)  # how debug information numbers R0 to RZ
_RETURN_COLUMN = GENERAL_REGISTERS.stop
_WRAP = 1 << 32  # a step backwards is a four-byte advance that wraps round


class _Advance(NamedTuple):
    at: int  # where its distance is in the program
    width: int  # in bytes; 0 where it shares the opcode's byte
    distance: int


class _Rule(NamedTuple):
    registers: list[int]
    expression: bytes


def frame_rows(frame: Frame) -> list[int]:
    """The offsets in the text at which the unwinding rules change, in the program's order."""
    rows = []
    offset = frame.offset
    for advance in _advances(frame.program):
        offset = (offset + advance.distance * frame.scale) % _WRAP
        rows.append(offset)
    return rows


def with_rows(frame: Frame, rows: Iterable[int]) -> Frame:
    """The same rules, changing at other offsets. The program keeps its length."""
    program = bytearray(frame.program)
    previous = frame.offset
    for (at, width, _), offset in zip(_advances(frame.program), rows, strict=True):
        distance = (offset - previous) % _WRAP // frame.scale
        if distance >> (8 * width or 6):
            raise RefusalError("an advance in .debug_frame no longer fits its field", offset)
        if width:
            program[at : at + width] = distance.to_bytes(width, "little")
        else:
            program[at] = _ADVANCE_LOC << 6 | distance
        previous = offset
    return frame._replace(program=bytes(program))


@functools.lru_cache(maxsize=1 << 12)
def frame_registers(frame: Frame) -> frozenset[int] | None:
    """The numbers of the general registers that its rules name. None if they may name anything else."""
    try:
        rules = (*_scan(frame.preamble), *_scan(frame.program))
        named = {number for rule in rules if isinstance(rule, _Rule) for number in _registers_of(rule)}
    except (IndexError, KeyError):
        return None
    named.discard(_RETURN_COLUMN)
    if not all(number in GENERAL_REGISTERS for number in named):
        return None
    return frozenset(number - GENERAL_REGISTERS.start for number in named)


def _registers_of(rule: _Rule) -> Iterator[int]:
    yield from rule.registers
    expression, at = rule.expression, 0
    while at < len(expression):
        opcode = expression[at]
        at += 1
        if opcode == _REGISTER_PLUS:
            register, at = leb128.read_unsigned(expression, at)
            _, at = leb128.read_signed(expression, at)
            yield register
        else:
            at += {_ADDRESS: ADDRESS_BYTES, _PLUS: 0}[opcode]


def _advances(program: bytes) -> list[_Advance]:
    try:
        return [step for step in _scan(program) if isinstance(step, _Advance)]
    except (IndexError, KeyError):
        raise RefusalError("its unwinding rules in .debug_frame are not understood") from None


def _scan(program: bytes) -> Iterator[_Advance | _Rule]:
    at = 0
    while at < len(program):
        opcode = program[at]
        at += 1
        if opcode >> 6 == _ADVANCE_LOC:
            yield _Advance(at - 1, 0, opcode & 0x3F)
        elif width := _ADVANCE_BYTES.get(opcode):
            yield _Advance(at, width, int.from_bytes(program[at : at + width], "little"))
            at += width
        else:
            rule, at = _rule(opcode, program, at)
            yield rule
    if at > len(program):
        raise IndexError("the last instruction is cut short")


def _rule(opcode: int, program: bytes, at: int) -> tuple[_Rule, int]:
    registers, expression = [opcode & 0x3F] if opcode >> 6 else [], b""
    for operand in "n" * (opcode >> 6 == _OFFSET) if opcode >> 6 else _OPERANDS[opcode]:
        value, at = leb128.read_unsigned(program, at)
        if operand == "r":
            registers.append(value)
        elif operand == "b":
            expression, at = program[at : at + value], at + value
    return _Rule(registers, expression), at
