"""One sequence of a DWARF line program as a table of rows, and back."""

from collections.abc import Iterable
from typing import NamedTuple

from sass2mlir.binary import leb128
from sass2mlir.binary.dwarf import END_SEQUENCE
from sass2mlir.binary.function import LineFormat, LineSequence
from sass2mlir.errors import RefusalError

_EXTENDED, _COPY, _ADVANCE_PC, _ADVANCE_LINE, _SET_FILE, _SET_COLUMN, _NEGATE_STATEMENT = range(7)
_CONST_ADD_PC, _FIXED_ADVANCE_PC = 8, 9
_ROW_FLAGS = (7, 10, 11)  # a basic block begins, a prologue ends, an epilogue begins
_INLINED_CALL = 0x90  # an extended opcode of NVIDIA's


class Scope(NamedTuple):
    """The part of a row that seldom changes."""

    is_statement: bool
    file: int = 1
    column: int = 0
    caller: int = 0  # for inlined code, the row of its call site, counted from 1 in this sequence
    function: int = 0  # for inlined code, its name's offset in .debug_str


class Row(NamedTuple):
    """It holds for the code from its offset to the next greater one. Of several there, the last one does."""

    offset: int
    line: int
    scope: Scope
    flags: bytes = b""  # the opcodes that mark this row alone


class LineTable(NamedTuple):
    rows: list[Row]
    end: int


def read_lines(sequence: LineSequence) -> LineTable:
    try:
        table = _run(sequence)
    except (IndexError, ZeroDivisionError):
        table = None
    if table is None or any(row.scope.caller > number for number, row in enumerate(table.rows)):
        raise RefusalError(f"its line program in {sequence.section} is not understood")
    return table


def _run(sequence: LineSequence) -> LineTable | None:
    scale, is_statement, line_base, line_range, opcode_base = sequence.format
    program = sequence.program
    offset, line, scope = sequence.offset, 1, Scope(is_statement)
    rows: list[Row] = []
    at, flags = 0, b""
    while scale:
        opcode = program[at]
        at += 1
        if opcode >= opcode_base:
            steps, lines = divmod(opcode - opcode_base, line_range)
            offset, line = offset + steps * scale, line + line_base + lines
        if opcode >= opcode_base or opcode == _COPY:
            rows.append(Row(offset, line, scope, flags))
            flags = b""
        elif opcode in _ROW_FLAGS:
            flags += bytes((opcode,))
        elif opcode == _ADVANCE_LINE:
            lines, at = leb128.read_signed(program, at)
            line += lines
        elif opcode == _ADVANCE_PC:
            steps, at = leb128.read_unsigned(program, at)
            offset += steps * scale
        elif opcode == _CONST_ADD_PC:
            offset += (255 - opcode_base) // line_range * scale
        elif opcode == _FIXED_ADVANCE_PC:
            offset, at = offset + (program[at] | program[at + 1] << 8), at + 2
        elif program[at - 1 : at + 3] == END_SEQUENCE:  # and nothing after it
            return LineTable(rows, offset)
        else:
            scope, at = _change_scope(scope, opcode, program, at)
    return None


def _change_scope(scope: Scope, opcode: int, program: bytes, at: int) -> tuple[Scope, int]:
    if opcode == _NEGATE_STATEMENT:
        return scope._replace(is_statement=not scope.is_statement), at
    value, at = leb128.read_unsigned(program, at)
    if opcode == _SET_FILE:
        return scope._replace(file=value), at
    if opcode == _SET_COLUMN:
        return scope._replace(column=value), at
    if opcode == _EXTENDED and program[at] == _INLINED_CALL:
        caller, end = leb128.read_unsigned(program, at + 1)
        function, end = leb128.read_unsigned(program, end)
        if end == at + value:
            return scope._replace(caller=caller, function=function), end
    raise IndexError("no such opcode is modelled")


def write_lines(sequence: LineSequence, rows: Iterable[Row], end: int) -> LineSequence:
    """The sequence with these rows, whose offsets must not fall."""
    format = sequence.format
    program = bytearray()
    last = Row(sequence.offset, 1, Scope(format.is_statement))
    for row in rows:
        if row.scope != last.scope:
            program += _scope_change(last.scope, row.scope)
        program += row.flags + _advance(
            format, (row.offset - last.offset) // format.scale, row.line - last.line
        )
        last = row
    if end > last.offset:
        program += bytes((_ADVANCE_PC,)) + leb128.unsigned((end - last.offset) // format.scale)
    return sequence._replace(program=bytes(program + END_SEQUENCE))


def _scope_change(old: Scope, new: Scope) -> bytes:
    code = b""
    if new.file != old.file:
        code += bytes((_SET_FILE,)) + leb128.unsigned(new.file)
    if new.column != old.column:
        code += bytes((_SET_COLUMN,)) + leb128.unsigned(new.column)
    if new.is_statement != old.is_statement:
        code += bytes((_NEGATE_STATEMENT,))
    if (new.caller, new.function) != (old.caller, old.function):
        operands = leb128.unsigned(new.caller) + leb128.unsigned(new.function)
        code += bytes((_EXTENDED, 1 + len(operands), _INLINED_CALL)) + operands
    return code


def _advance(format: LineFormat, steps: int, lines: int) -> bytes:
    """Move on and add a row: by one special opcode where there is one."""
    special = format.opcode_base + steps * format.line_range + lines - format.line_base
    if 0 <= lines - format.line_base < format.line_range and special <= 255:
        return bytes((special,))
    code = bytes((_ADVANCE_LINE,)) + leb128.signed(lines) if lines else b""
    if steps:
        code += bytes((_ADVANCE_PC,)) + leb128.unsigned(steps)
    return code + bytes((_COPY,))
