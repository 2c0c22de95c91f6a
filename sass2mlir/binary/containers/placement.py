"""Find a place for each new cubin in one host file: where it was, in a section that grows, or squeezed in."""

import contextlib
from collections.abc import Iterator, Mapping

from sass2mlir.binary.containers.compression import Compression, expand
from sass2mlir.binary.containers.fatbin import Entry, Fatbin, rebuild
from sass2mlir.binary.containers.growing import can_grow_in_place, grow_in_place
from sass2mlir.binary.containers.host import HostElf
from sass2mlir.binary.containers.member import Packed
from sass2mlir.binary.containers.moving import move
from sass2mlir.binary.containers.references import Pointer, wrapper_pointers
from sass2mlir.binary.containers.search import Embedded, Unit
from sass2mlir.binary.containers.splice import Edit
from sass2mlir.binary.identify import abi_of
from sass2mlir.errors import RefusalError


class Placer:
    """Cubins are known by the offsets, in the unit, of those that they replace."""

    def __init__(self, unit: Unit, payloads: Mapping[int, Packed]) -> None:
        self.unit = unit
        self.payloads = dict(payloads)  # in the end, as they are written
        self.refused: dict[int, str] = {}
        self.pointers: dict[int, list[Pointer]] = {}  # for each section that grows
        for cubin in unit.embedded:
            self._place_embedded(cubin)
        self.edits = self._host_edits(unit.elf) if unit.elf else self._inner_edits()

    def _place_embedded(self, cubin: Embedded) -> None:
        if self.unit.elf and cubin.offset in self.payloads and self.payloads[cubin.offset].size > cubin.size:
            at = self.unit.base + cubin.offset
            self._refuse(cubin.offset, f"the cubin at {at:#x} is plain data of the host, and cannot grow")

    def _host_edits(self, elf: HostElf) -> list[Edit]:
        outgrown: dict[int | None, list[Fatbin]] = {}
        for fatbin in self._outgrown():
            outgrown.setdefault(self.unit.section_at(fatbin.offset), []).append(fatbin)
        for index, fatbins in outgrown.items():
            with self._or_squeeze(fatbins):
                if index is None:
                    raise RefusalError("it lies in no section")
                if elf.has_trailer():
                    raise RefusalError("data that is no part of the ELF file follows it")
                self.pointers[index] = wrapper_pointers(self.unit, elf, index)
        if self.pointers:
            growing = [fatbin for index in self.pointers for fatbin in outgrown[index]]
            with self._or_squeeze(growing):
                stays = can_grow_in_place(elf, list(self.pointers))
                return (grow_in_place if stays else move)(elf, self.pointers, self._inner_edits())
            self.pointers = {}
        return self._inner_edits()

    @contextlib.contextmanager
    def _or_squeeze(self, fatbins: list[Fatbin]) -> Iterator[None]:
        try:
            yield
        except RefusalError as obstacle:
            for fatbin in fatbins:
                self._squeeze(fatbin, str(obstacle))

    def _squeeze(self, fatbin: Fatbin, obstacle: str) -> None:
        for compression in (Compression.LZ4, Compression.ZSTD):
            for entry in self._changed(fatbin):
                self._recompress(entry, compression)
            excess = self._edit(fatbin).growth
            if not excess:
                return
        at = self.unit.base + fatbin.offset
        reason = f"the fatbin at {at:#x} would grow by {excess} bytes, and cannot move: {obstacle}"
        for entry in self._changed(fatbin):
            if len(self.payloads[entry.payload_at].stored) > entry.header.payload_size:
                self._refuse(entry.payload_at, reason)

    def _recompress(self, entry: Entry, compression: Compression) -> None:
        """Every driver for Hopper reads LZ4. One that takes a cubin of ABI 8 reads zstd as well."""
        old = self.payloads[entry.payload_at]
        if old.compression in (compression, Compression.ZSTD):
            return
        cubin = expand(old.stored, old.compression, old.size)
        if compression is Compression.LZ4 or abi_of(cubin) >= 8:
            self.payloads[entry.payload_at] = Packed.of(cubin, compression, hard=True)

    def _refuse(self, offset: int, reason: str) -> None:
        del self.payloads[offset]
        self.refused[offset] = reason

    def _changed(self, fatbin: Fatbin) -> list[Entry]:
        return [entry for entry in fatbin.entries if entry.payload_at in self.payloads]

    def _outgrown(self) -> list[Fatbin]:
        return [fatbin for fatbin in self.unit.fatbins if self._changed(fatbin) and self._edit(fatbin).growth]

    def _edit(self, fatbin: Fatbin) -> Edit:
        return Edit(fatbin.offset, fatbin.size, rebuild(self.unit.data, fatbin, self.payloads))

    def _inner_edits(self) -> list[Edit]:
        edits = [self._edit(fatbin) for fatbin in self.unit.fatbins if self._changed(fatbin)]
        for offset, size, _ in self.unit.embedded:
            if packed := self.payloads.get(offset):
                spare = 0 if self.unit.elf is None else size - packed.size
                edits.append(Edit(offset, size, [packed.stored, spare]))
        return edits
