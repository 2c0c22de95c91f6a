"""The fatbin format: a header, then entries that each have a header and a payload."""

import struct
from collections.abc import Mapping
from typing import NamedTuple

from sass2mlir.binary.containers.compression import Compression
from sass2mlir.binary.containers.member import Kind, Packed
from sass2mlir.binary.containers.splice import Piece, size_of
from sass2mlir.errors import BadInputError

SIGNATURE = b"\x50\xed\x55\xba\x01\x00\x10\x00"  # the magic number, version 1, and a header of 16 bytes
FATBIN_SECTIONS = (".nv_fatbin", "__nv_relfatbin")  # where nvcc puts them in a host file
_ALIGNMENT = 8
_HEADER = struct.Struct("<8sQ")
_ENTRY = struct.Struct("<HHIQIIHHIIIQQQ")
_KINDS = {1: Kind.PTX, 2: Kind.CUBIN, 8: Kind.LTO_IR}
_COMPRESSION_FLAGS = {Compression.NONE: 0, Compression.LZ4: 0x2000, Compression.ZSTD: 0x8000}
_COMPRESSIONS = {flag: compression for compression, flag in _COMPRESSION_FLAGS.items()}
_COMPRESSION_MASK = 0xF000
_SUFFIXES = {0x100000: "a", 0x200000: "f"}
_MAX_LZ4_RATIO = 255


class EntryHeader(NamedTuple):
    """Names and options may follow these fields. No field is a checksum."""

    kind: int
    version: int
    header_size: int
    payload_size: int  # with its padding
    compressed_size: int
    options_at: int
    minor: int
    major: int
    architecture: int
    name_at: int
    name_size: int
    flags: int
    obfuscation: int
    expanded_size: int


class Entry(NamedTuple):
    offset: int
    header: EntryHeader

    @property
    def payload_at(self) -> int:
        return self.offset + self.header.header_size

    @property
    def end(self) -> int:
        return self.payload_at + self.header.payload_size

    @property
    def kind(self) -> Kind:
        return _KINDS.get(self.header.kind, Kind.OTHER)

    @property
    def architecture(self) -> str:
        suffix = "".join(letter for flag, letter in _SUFFIXES.items() if self.header.flags & flag)
        return f"sm_{self.header.architecture}{suffix}"

    @property
    def compression(self) -> Compression:
        if self.header.obfuscation:
            return Compression.OTHER
        return _COMPRESSIONS.get(self.header.flags & _COMPRESSION_MASK, Compression.OTHER)

    @property
    def sizes(self) -> tuple[int, int]:
        """As stored, and expanded."""
        if self.compression in (Compression.LZ4, Compression.ZSTD):
            return self.header.compressed_size, self.header.expanded_size
        return self.header.payload_size, self.header.payload_size


class Fatbin(NamedTuple):
    offset: int
    size: int  # with its header
    entries: tuple[Entry, ...]

    @property
    def end(self) -> int:
        return self.offset + self.size


def read_fatbin(data: memoryview, offset: int, limit: int) -> Fatbin:
    """The fatbin at this offset, whose entries must fill it exactly and end by `limit`."""

    def corrupt(cause: str) -> BadInputError:
        return BadInputError(f"truncated or corrupt fatbin at {offset:#x}: {cause}")

    if offset + _HEADER.size > limit:
        raise corrupt("it ends inside its header")
    signature, size = _HEADER.unpack_from(data, offset)
    if signature != SIGNATURE:
        raise corrupt("its magic number or version is wrong")
    at, end = offset + _HEADER.size, offset + _HEADER.size + size
    if end > limit:
        raise corrupt(f"it claims {size} bytes, and {limit - at} are there")
    entries = []
    while at < end:
        if at + _ENTRY.size > end:
            raise corrupt(f"it ends inside the header of the entry at {at:#x}")
        entry = Entry(at, EntryHeader(*_ENTRY.unpack_from(data, at)))
        stored, expanded = entry.sizes
        if entry.header.header_size < _ENTRY.size or entry.end > end or stored > entry.header.payload_size:
            raise corrupt(f"the sizes of the entry at {at:#x} do not fit")
        if entry.compression is Compression.LZ4 and expanded > _MAX_LZ4_RATIO * stored:
            raise corrupt(f"the entry at {at:#x} claims {expanded} bytes, more than its LZ4 data can hold")
        entries.append(entry)
        at = entry.end
    return Fatbin(offset, end - offset, tuple(entries))


def rebuild(data: memoryview, fatbin: Fatbin, payloads: Mapping[int, Packed]) -> list[Piece]:
    """The fatbin with these payloads, by the offsets of the old ones. It never shrinks.

    Readers walk from one fatbin to the next, so spare room stays inside, as padding of the last new payload.
    """
    changed = [entry for entry in fatbin.entries if entry.payload_at in payloads]
    rooms = {entry: _room(entry, len(payloads[entry.payload_at].stored)) for entry in changed}
    if changed:
        rooms[changed[-1]] += max(0, sum(entry.header.payload_size - rooms[entry] for entry in changed))
    pieces: list[Piece] = []
    for entry in fatbin.entries:
        if entry in rooms:
            pieces += _entry_with(data, entry, payloads[entry.payload_at], rooms[entry])
        else:
            pieces.append(data[entry.offset : entry.end])
    return [_HEADER.pack(SIGNATURE, size_of(pieces)), *pieces]


def _entry_with(data: memoryview, entry: Entry, packed: Packed, room: int) -> list[Piece]:
    is_compressed = packed.compression is not Compression.NONE
    header = entry.header._replace(
        payload_size=room,
        compressed_size=len(packed.stored) if is_compressed else 0,
        expanded_size=packed.size if is_compressed else 0,
        flags=entry.header.flags & ~_COMPRESSION_MASK | _COMPRESSION_FLAGS[packed.compression],
    )
    names = data[entry.offset + _ENTRY.size : entry.payload_at]
    return [_ENTRY.pack(*header), names, packed.stored, room - len(packed.stored)]


def _room(entry: Entry, size: int) -> int:
    """What follows the entry stays as well aligned as it was."""
    return size + (entry.header.payload_size - size) % _ALIGNMENT
