"""The program of an unwind entry, read only as far as its code positions go."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from sass2mlir.binary import leb128
from sass2mlir.binary.function import Frame
from sass2mlir.errors import RefusalError

_ADVANCE_LOC, _OFFSET = 1, 2  # in the top two bits of an opcode
_ADVANCE_BYTES = {0x02: 1, 0x03: 2, 0x04: 4}
# The operands of the other call frame instructions: `n` is a variable-length number, and `b` a block.
_OPERANDS = {
    **dict.fromkeys((0x00, 0x0A, 0x0B), ""),
    **dict.fromkeys((0x06, 0x07, 0x08, 0x0D, 0x0E, 0x13), "n"),
    **dict.fromkeys((0x05, 0x09, 0x0C, 0x11, 0x12, 0x14, 0x15), "nn"),
    **dict.fromkeys((0x10, 0x16), "nb"),
    0x0F: "b",
}
_WRAP = 1 << 32  # a step backwards is a four-byte advance that wraps round


class _Advance(NamedTuple):
    at: int  # where its distance is in the program
    width: int  # in bytes; 0 where it shares the opcode's byte
    distance: int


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


def _advances(program: bytes) -> list[_Advance]:
    try:
        return list(_scan(program))
    except (IndexError, KeyError):
        raise RefusalError("its unwinding rules in .debug_frame are not understood") from None


def _scan(program: bytes) -> Iterator[_Advance]:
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
            operands = _OPERANDS[opcode] if opcode < 0x40 else "n" * (opcode >> 6 == _OFFSET)
            for operand in operands:
                value, at = leb128.read_unsigned(program, at)
                at += value if operand == "b" else 0
    if at > len(program):
        raise IndexError("the last instruction is cut short")
