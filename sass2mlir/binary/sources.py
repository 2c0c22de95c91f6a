"""The source line of an instruction, from `.debug_line`."""

import bisect
import posixpath
from typing import NamedTuple

from sass2mlir.binary import leb128
from sass2mlir.binary.dwarf import LineUnit, line_units
from sass2mlir.binary.elf import Elf, printable
from sass2mlir.binary.function import Function
from sass2mlir.binary.lines import read_lines
from sass2mlir.errors import BadInputError, RefusalError

_SECTION = ".debug_line"
_FIELDS = 5  # of a unit's header, before the lengths of its opcodes


class Source(NamedTuple):
    file: str
    line: int


def source_of(cubin: bytes, function: Function, offset: int) -> Source | None:
    """For inlined code, the innermost. None if the tables do not say, or cannot be read."""
    try:
        for sequence in (each for each in function.lines if each.section == _SECTION):
            rows, end = read_lines(sequence)
            place = bisect.bisect_right([row.offset for row in rows], offset)
            if place and offset < end:
                data, row = Elf(cubin).contents_named(_SECTION), rows[place - 1]
                units = (
                    u
                    for u in line_units(data, _SECTION)
                    if sequence.program in data[u.program_at : u.unit.end]
                )
                files = next((_files(data, unit) for unit in units), [])
                return Source(files[row.scope.file - 1], row.line) if row.line else None
    except (BadInputError, RefusalError, IndexError, ValueError):
        pass
    return None


def _files(data: bytes, unit: LineUnit) -> list[str]:
    at = unit.unit.body + 2 + unit.unit.width + _FIELDS + unit.format.opcode_base - 1
    folders, files = [""], []
    while name := data[at : data.index(0, at)]:
        folders.append(printable(name))
        at += len(name) + 1
    at += 1
    while name := data[at : data.index(0, at)]:
        folder, at = leb128.read_unsigned(data, at + len(name) + 1)
        files.append(posixpath.join(folders[folder], printable(name)))
        for _ in ("time", "size"):
            at = leb128.read_unsigned(data, at)[1]
    return files
