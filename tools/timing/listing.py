"""Probes are written as text, an instruction to a line, with the control code after a slash.

    FFMA R0, R2.reuse, R3, R4       stall 1, no yield
    LDS R0, [R6] /2y w0 r1 [23]     stall 2, yield, write and read scoreboards, waits

`BRA top` goes back to the line `top:`.
"""

import functools
import re
from collections.abc import Iterable
from typing import NamedTuple

from sass2mlir.isa import codec, text
from sass2mlir.isa.control import Control
from sass2mlir.isa.operation import WORD_BYTES, Kind, Operation
from sass2mlir.isa.registers import FILE_OF, File
from sass2mlir.isa.timing.profile import Profile, profiles_of

_CONTROL = re.compile(r"(\d+)(y?)(?: w(\d))?(?: r(\d))?(?: \[(\d+)])?")
_REGISTER = re.compile(r"(?<![\w\[])R(?:\d+|Z)\b(\.reuse)?")


class Line(NamedTuple):
    operation: Operation
    control: Control


def lines_of(listing: str) -> list[str]:
    return [line.strip() for line in re.split(r"[;\n]", listing) if line.strip()]


@functools.cache
def parse(line: str) -> Line:
    instruction, _, suffix = line.partition(" /")
    operation = text.parse(instruction.replace(".reuse", ""))
    if not (fields := _CONTROL.fullmatch(suffix or "1")):
        raise ValueError(f"cannot read the control code of '{line}'")
    stall, yields, write, read, waits = fields.groups()
    boards = (None if board is None else int(board) for board in (write, read))
    wait = sum(1 << int(board) for board in waits or "")
    control = Control(
        int(stall), bool(yields), next(boards), next(boards), wait, _reuse(instruction, operation)
    )
    if fault := codec.control_fault(operation, control):
        raise ValueError(f"'{line}': {fault}")
    return Line(operation, control)


def profile(line: str) -> Profile:
    return profiles_of([parse(line).operation])[0]


def _reuse(instruction: str, operation: Operation) -> int:
    if ".reuse" not in instruction:
        return 0
    slots = [
        slot
        for operand, slot in zip(operation.operands, codec.reuse_slots(operation), strict=True)
        if operand.kind is Kind.REGISTER and FILE_OF[operand.registers[0]] is File.R
    ]
    flagged = zip(slots, _REGISTER.findall(instruction), strict=True)
    return sum(1 << slot for slot, flag in flagged if flag and slot is not None)


def link(lines: Iterable[str]) -> list[Line]:
    code: list[Line] = []
    top = 0
    for line in lines:
        if line == "top:":
            top = len(code)
        else:
            code.append(parse(line.replace("BRA top", f"BRA {(top - len(code) - 1) * WORD_BYTES:#x}")))
    return code
