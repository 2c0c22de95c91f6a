"""Static libraries, in the format of GNU and LLVM `ar`."""

import struct
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from sass2mlir.binary.containers.splice import Edit, Piece, Shift, overwrite, size_of
from sass2mlir.binary.elf import printable
from sass2mlir.errors import BadInputError

MAGIC = b"!<arch>\n"
_HEADER = struct.Struct("16s32s10s2s")
_SIZE_AT = 48
_INDEX_WORDS = {"/": "I", "/SYM64/": "Q"}
_LONG_NAMES = "//"


class Archived(NamedTuple):
    name: str
    offset: int  # of its contents
    size: int


def read_archive(data: memoryview) -> Iterator[Archived]:
    at, long_names = len(MAGIC), b""
    while at < len(data):
        header = bytes(data[at : at + _HEADER.size]).ljust(_HEADER.size)
        field, _, digits, terminator = _HEADER.unpack(header)
        start = at + _HEADER.size
        if terminator != b"`\n" or not digits.strip().isdigit() or start + int(digits) > len(data):
            raise BadInputError(f"truncated or corrupt static library: the file at {at:#x} does not fit")
        name, size = field.rstrip(), int(digits)
        if name.startswith(b"#1/"):
            raise BadInputError("unsupported static library: it has the BSD format")
        if name == _LONG_NAMES.encode():
            long_names = bytes(data[start : start + size])
        elif name[1:].isdigit() and name.startswith(b"/"):
            name = long_names[int(name[1:]) : int(name[1:]) + 4096].partition(b"/\n")[0]
        elif not name.startswith(b"/"):
            name = name.removesuffix(b"/")
        yield Archived(printable(name), start, size)
        at = start + size + size % 2


def replace_files(data: memoryview, contents: Mapping[int, list[Piece]]) -> list[Edit]:
    """Edits that give the files at these offsets new contents, and keep the symbol index true."""
    files = list(read_archive(data))
    edits = []
    for _, offset, size in files:
        if offset in contents:
            new_size = size_of(contents[offset])
            edits.append(overwrite(offset - _HEADER.size + _SIZE_AT, f"{new_size:<10}".encode()))
            edits.append(Edit(offset, size + size % 2, [*contents[offset], b"\n" * (new_size % 2)]))
    shift = Shift(edits)
    return edits + [_index(data, file, shift) for file in files if file.name in _INDEX_WORDS]


def _index(data: memoryview, index: Archived, shift: Shift) -> Edit:
    word, table = _INDEX_WORDS[index.name], data[index.offset : index.offset + index.size]
    try:
        (count,) = struct.unpack_from(f">{word}", table)
        _, *offsets = struct.unpack_from(f">{count + 1}{word}", table)
        return overwrite(index.offset, struct.pack(f">{count + 1}{word}", count, *map(shift, offsets)))
    except struct.error:
        raise BadInputError(
            "the static library's symbol index is corrupt, or cannot reach past 4 GiB"
        ) from None
