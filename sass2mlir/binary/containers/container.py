"""Open any file that holds cubins. Only headers are read: a member is expanded when it is asked for."""

import itertools
import mmap
import stat
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import BinaryIO

from sass2mlir.binary.containers import archive
from sass2mlir.binary.containers.compression import Compression
from sass2mlir.binary.containers.fatbin import SIGNATURE
from sass2mlir.binary.containers.host import HostElf
from sass2mlir.binary.containers.member import Kind, Member
from sass2mlir.binary.containers.search import Embedded, Unit, fatbin_run, search_host
from sass2mlir.binary.containers.source import Source
from sass2mlir.binary.cubin import HEAD_BYTES, MAX_CUBIN_BYTES, read_rest
from sass2mlir.binary.elf import ELF_MAGIC, ET_DYN, ET_REL
from sass2mlir.binary.identify import is_cubin, is_host_elf, require_hopper_cubin
from sass2mlir.binary.outline import Outline
from sass2mlir.errors import BadInputError

MAX_EXPANDED_BYTES = 64 << 30  # of all members together
_DT_FLAGS_1, _DF_1_PIE = 0x6FFFFFFB, 0x8000000


class Format(StrEnum):
    CUBIN = "cubin"
    FATBIN = "fatbin"
    OBJECT = "object"
    ARCHIVE = "static library"
    SHARED_LIBRARY = "shared library"
    EXECUTABLE = "executable"


@dataclass(frozen=True, eq=False)
class Container:
    """Its file stays mapped for as long as it is referred to."""

    source: Source
    format: Format
    members: tuple[Member, ...] = field(repr=False)
    data: memoryview = field(repr=False)
    units: tuple[Unit, ...] = field(repr=False)

    @property
    def hopper_cubins(self) -> tuple[Member, ...]:
        return tuple(member for member in self.members if member.is_hopper_cubin)


def open_container(path: str | Path) -> Container:
    try:
        with Path(path).open("rb") as file:
            return _open(file)
    except OSError as error:
        raise BadInputError(f"cannot read {path}: {error.strerror}") from None
    except BadInputError as error:
        raise BadInputError(f"{path}: {error}") from None


def _open(file: BinaryIO) -> Container:
    source, head = Source.of(file), file.read(HEAD_BYTES)
    if not (head.startswith((SIGNATURE[:4], archive.MAGIC)) or is_host_elf(head)):
        if not is_cubin(head):  # a cubin of any architecture can be listed
            require_hopper_cubin(head)  # raises, and says what the file is instead
        return _bare_cubin(source, read_rest(file, head))
    if not stat.S_ISREG(source.mode):
        raise BadInputError("only a cubin can be read from a pipe or a device")
    mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    data = memoryview(mapped)
    if head.startswith(archive.MAGIC):
        format, units = Format.ARCHIVE, list(_archived_units(mapped))
    elif head.startswith(ELF_MAGIC):
        units = [search_host(mapped, 0, len(data))]
        format = _format_of(units[0].elf)
    else:
        format, units = Format.FATBIN, [Unit(data, fatbins=list(fatbin_run(data, 0, len(data))))]
    mapped.madvise(mmap.MADV_DONTNEED)  # the search touched every page
    members = tuple(_members(source, units))
    _require_limits(members)
    return Container(source, format, members, data, tuple(units))


def _bare_cubin(source: Source, data: bytes) -> Container:
    architecture, size = Outline(data).architecture(), len(data)
    label = f"1.{architecture}.cubin"
    carried = None if stat.S_ISREG(source.mode) else data
    member = Member(label, Kind.CUBIN, architecture, Compression.NONE, 0, size, size, source, carried=carried)
    unit = Unit(memoryview(data), embedded=[Embedded(0, size, architecture)])
    return Container(source, Format.CUBIN, (member,), unit.data, (unit,))


def _archived_units(mapped: mmap.mmap) -> Iterator[Unit]:
    for name, offset, size in archive.read_archive(memoryview(mapped)):
        data = memoryview(mapped)[offset : offset + size]
        head = bytes(data[:HEAD_BYTES])
        try:
            if is_host_elf(head):
                yield search_host(mapped, offset, size)
            elif head.startswith(SIGNATURE):
                yield Unit(data, offset, fatbins=list(fatbin_run(data, 0, size)))
            elif is_cubin(head):
                yield Unit(data, offset, embedded=[Embedded(0, size, Outline(data).architecture())])
        except BadInputError as error:
            raise BadInputError(f"{name}: {error}") from None


def _format_of(elf: HostElf | None) -> Format:
    assert elf is not None
    if elf.header.type == ET_REL:
        return Format.OBJECT
    is_pie = any(tag == _DT_FLAGS_1 and value & _DF_1_PIE for tag, value, _ in elf.tags())
    return Format.SHARED_LIBRARY if elf.header.type == ET_DYN and not is_pie else Format.EXECUTABLE


def _members(source: Source, units: Iterable[Unit]) -> Iterator[Member]:
    """Members are counted by kind, as cuobjdump counts them."""
    counters = {kind: itertools.count(1) for kind in Kind}
    for unit in units:
        for image in unit.images():
            index = unit.section_at(image.offset)
            section = unit.elf.names[index] if unit.elf and index is not None else ""
            if isinstance(image, Embedded):
                offset = None
                rows = [(Kind.CUBIN, image.architecture, Compression.NONE, image.offset, (image.size,) * 2)]
            else:
                offset = unit.base + image.offset
                rows = [(e.kind, e.architecture, e.compression, e.payload_at, e.sizes) for e in image.entries]
            for kind, architecture, compression, at, (stored, size) in rows:
                label = f"{next(counters[kind])}.{architecture}.{kind}"
                place = (source, offset, section)
                yield Member(label, kind, architecture, compression, unit.base + at, stored, size, *place)


def _require_limits(members: tuple[Member, ...]) -> None:
    for member in members:
        if member.size > MAX_CUBIN_BYTES:
            limit = f"the limit of {MAX_CUBIN_BYTES >> 20} MiB"
            raise BadInputError(f"{member.label} would expand to {member.size} bytes, over {limit}")
    total = sum(member.size for member in members)
    if total > MAX_EXPANDED_BYTES:
        limit = f"the limit of {MAX_EXPANDED_BYTES >> 30} GiB"
        raise BadInputError(f"its members would expand to {total} bytes, over {limit}")
