"""Put changed Functions back where the survey found them."""

import bisect
import itertools
import struct

from sass2mlir.binary.attributes import pack_attributes, pack_words, words_of
from sass2mlir.binary.dwarf import ADDRESS_BYTES
from sass2mlir.binary.elf import REGISTER_COUNT_SHIFT, REL, RELOCATION, SYMBOL, ElfRelocation
from sass2mlir.binary.function import Function
from sass2mlir.binary.relayout import lay_out
from sass2mlir.binary.survey import LineSite, Site, Survey

_VALUE_AND_SIZE = struct.Struct("<QQ")


class Writer:
    """Collects the changes of many functions, so that each shared section is built once."""

    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._elf = survey.elf
        self._sections = list(self._elf.sections)
        self._contents: dict[int, bytearray] = {}
        self._relocations: dict[int, list[ElfRelocation]] = {}
        self._module_attributes = list(survey.module_attributes)
        self._symbol_values: dict[int, int] = {}
        self._sequences: dict[int, list[tuple[LineSite, bytes]]] = {}

    def put(self, function: Function) -> None:
        places = self._survey.places[function.section]
        self._contents[function.section] = bytearray(function.text)
        self._replace(places.attributes, pack_attributes(function.attributes))
        self._replace(places.constants, function.constants)
        self._put_register_count(function)
        self._put_symbols(function)
        self._put_relocations(function)
        for site, pointer in zip(places.pointers, function.pointers, strict=True):
            self._aim(site, pointer.offset)
        self._put_frames(function)
        for line, sequence in zip(places.lines, function.lines, strict=True):
            self._aim(line.site, sequence.offset)
            self._sequences.setdefault(line.site.patched, []).append((line, sequence.program))

    def finish(self) -> bytes:
        for section, sequences in self._sequences.items():
            self._splice_sequences(section, sorted(sequences, key=lambda pair: pair[0].end))
        for table, relocations in self._relocations.items():
            kind = self._sections[table].type
            fields = 3 if kind == REL else 4
            self._replace(table, b"".join(RELOCATION[kind].pack(*entry[:fields]) for entry in relocations))
        self._replace(self._survey.module_section, pack_attributes(self._module_attributes))
        return lay_out(self._elf, self._contents, self._sections)

    def _replace(self, section: int | None, data: bytes) -> None:
        if section is not None:
            self._contents[section] = bytearray(data)
        elif data:
            raise ValueError("a function cannot gain a section that its cubin lacks")

    def _editable(self, section: int) -> bytearray:
        if section not in self._contents:
            self._replace(section, self._elf.contents(section))
        return self._contents[section]

    def _editable_relocations(self, table: int) -> list[ElfRelocation]:
        if table not in self._relocations:
            self._relocations[table] = list(self._survey.relocations[table])
        return self._relocations[table]

    def _put_register_count(self, function: Function) -> None:
        number = self._survey.places[function.section].register_count
        if number is not None:
            record = self._module_attributes[number]
            payload = pack_words((words_of(record.payload)[0], function.register_count))
            self._module_attributes[number] = record._replace(payload=payload)
        header = self._sections[function.section]
        if count := header.info >> REGISTER_COUNT_SHIFT:
            info = header.info ^ (count ^ function.register_count & 0xFF) << REGISTER_COUNT_SHIFT
            self._sections[function.section] = header._replace(info=info)

    def _put_symbols(self, function: Function) -> None:
        table = self._editable(self._elf.symbol_table)
        for number, symbol in zip(
            self._survey.places[function.section].symbols, function.symbols, strict=True
        ):
            at = (number + 1) * SYMBOL.size - _VALUE_AND_SIZE.size
            _VALUE_AND_SIZE.pack_into(table, at, symbol.offset, symbol.size)
            self._symbol_values[number] = symbol.offset

    def _put_relocations(self, function: Function) -> None:
        """Each goes to the table, and names the symbol, that its like did before."""
        homes = {}
        for table in self._survey.places[function.section].relocation_tables:
            self._relocations[table] = []
            for old in self._survey.relocations[table]:
                homes[self._elf.symbols[old.symbol].name, old.type, bool(old.addend)] = table, old.symbol
        for offset, type, name, addend in function.relocations:
            table, symbol = homes.get((name, type, bool(addend))) or homes[name, type, not addend]
            self._relocations[table].append(ElfRelocation(offset, type, symbol, addend))

    def _put_frames(self, function: Function) -> None:
        for (site, span), frame in zip(
            self._survey.places[function.section].frames, function.frames, strict=True
        ):
            self._aim(site, frame.offset)
            at, data = site.relocation.offset + ADDRESS_BYTES, _address(frame.size) + frame.program
            if at + len(data) != span.end:
                raise ValueError("an unwind entry cannot change its length")
            self._editable(site.patched)[at : span.end] = data

    def _aim(self, site: Site, offset: int) -> None:
        old = site.relocation
        old_value = self._elf.symbols[old.symbol].value
        old_addend = self._survey.target_of(site) - old_value
        addend = offset - self._symbol_values.get(old.symbol, old_value)
        if addend == old_addend:
            return
        self._editable_relocations(site.table)[site.number] = old._replace(addend=addend)
        # A REL entry keeps its addend in the patched place, and ptxas repeats a RELA entry's there.
        if self._survey.stored(site) == old_addend:
            self._editable(site.patched)[old.offset : old.offset + ADDRESS_BYTES] = _address(addend)

    def _splice_sequences(self, section: int, sequences: list[tuple[LineSite, bytes]]) -> None:
        data = self._editable(section)
        spliced = bytearray()
        growth = []
        cursor = 0
        for line, program in sequences:
            growth.append(len(program) - (line.end - _program_start(line)))
            length_at, width, _ = line.unit.unit
            length = int.from_bytes(data[length_at : length_at + width], "little") + growth[-1]
            data[length_at : length_at + width] = length.to_bytes(width, "little")
        for line, program in sequences:
            spliced += data[cursor : _program_start(line)] + program
            cursor = line.end
        self._contents[section] = spliced + data[cursor:]
        self._shift_relocations(section, [line.end for line, _ in sequences], growth)

    def _shift_relocations(self, section: int, ends: list[int], growth: list[int]) -> None:
        shifts = [0, *itertools.accumulate(growth)]
        for table in self._survey.relocations:
            if self._sections[table].info == section:
                self._relocations[table] = [
                    entry._replace(offset=entry.offset + shifts[bisect.bisect_right(ends, entry.offset)])
                    for entry in self._editable_relocations(table)
                ]


def _program_start(line: LineSite) -> int:
    return line.site.relocation.offset + ADDRESS_BYTES


def _address(value: int) -> bytes:
    return (value % (1 << 64)).to_bytes(ADDRESS_BYTES, "little")
