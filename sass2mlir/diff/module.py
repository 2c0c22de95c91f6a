"""All that a cubin says beside its instructions, with names in the place of indices and file offsets.

Every section is compared unless it is known to decide nothing, so a new toolkit's cannot hide a change.
"""

import functools
import struct
from collections import Counter, defaultdict

from sass2mlir.binary.attributes import Id, name_of, parse_attributes, words_of
from sass2mlir.binary.cubin import Cubin
from sass2mlir.binary.elf import RELOCATION, SYMBOL, SYMTAB, SYMTAB_SHNDX, Elf
from sass2mlir.binary.function import Function
from sass2mlir.binary.outline import Outline
from sass2mlir.binary.resources import kernel_resources
from sass2mlir.diff.code import length_of
from sass2mlir.diff.facts import Fact
from sass2mlir.diff.model import Aspect, Figures
from sass2mlir.diff.names import local_name, unhashed
from sass2mlir.pipeline.spills import spills_of

_STRTAB, _INFO_LINK = 3, 0x40
_FOR_PEOPLE = (".debug_", ".nv_debug_", ".note.nv.tkinfo")
_OWN_SECTIONS = (".nv.info.", ".nv.constant", ".nv.shared.", ".nv.local.")
_ASPECTS = {
    ".nv.constant0": Aspect.PARAMETERS,
    **dict.fromkeys((".text", ".nv.info", ".nv.compat", ".note"), Aspect.ATTRIBUTES),
}
_NOTE_INDEX = {7: 0, 8: 0xFF << 24}  # by ABI, the flags of the header that only hold a section's index
_OF_A_SYMBOL = (Id.REGCOUNT, Id.FRAME_SIZE, Id.MIN_STACK_SIZE, Id.MAX_STACK_SIZE)
_NAMING_PROTOTYPES = (-2, -3)  # the parts of a call graph whose second column is a string, and no symbol


class Module:
    def __init__(self, cubin: Cubin) -> None:
        self.cubin = cubin
        self._names = {function.section: function.name for function in cubin.functions}
        resources = kernel_resources(cubin.data)
        self._stacks = {each.name: each.stack for each in resources}
        self._spills = spills_of(cubin.data, resources)

    def figures(self, function: Function) -> Figures:
        """A device function's stack and spills are those of the kernels that call it."""
        spills = self._spills.get(function.name, ())
        return Figures(
            length_of(function),
            function.register_count,
            None if spills is None else sum(spills),
            function.shared_size,
            self._stacks.get(function.name, 0),
            len(function.text),
        )

    def facts(self, function: Function | None = None) -> list[Fact]:
        """Those of one function, or those that belong to none."""
        return self._facts[function.section if function else None]

    def symbol(self, index: int, owner: int | None) -> str:
        if not 0 <= index < len(self._elf.symbols):
            return hex(index)
        return self.name(self._elf.symbols[index].name, owner)

    def name(self, name: str, owner: int | None) -> str:
        """Of a symbol or a section, as this text section sees it. Hashes stay where they tell two apart."""
        local = name if owner is None else local_name(name, self._names[owner])
        return local if unhashed(name) in self._ambiguous else unhashed(local)

    @functools.cached_property
    def _ambiguous(self) -> set[str]:
        counts = Counter(map(unhashed, {symbol.name for symbol in self._elf.symbols}))
        return {name for name, count in counts.items() if count > 1}

    @functools.cached_property
    def _elf(self) -> Elf:
        return Elf(self.cubin.data)

    @functools.cached_property
    def _facts(self) -> dict[int | None, list[Fact]]:
        """By the text section that owns them."""
        elf, facts = self._elf, defaultdict[int | None, list[Fact]](list)
        flags = elf.header.flags & ~_NOTE_INDEX[self.cubin.abi]
        abi = f"OS ABI {elf.header.identity[7]:#x}, version {elf.header.identity[8]}"
        header = f"{abi}, type {elf.header.type}, flags {flags:#x}"
        facts[None] += [
            Fact(Aspect.ATTRIBUTES, "architecture", Outline(elf.data).architecture()),
            Fact(Aspect.ATTRIBUTES, "header", header),
        ]
        readers = {".nv.info": self._attributes, ".nv.callgraph": self._calls, ".nv.prototype": self._calls}
        for index, name in enumerate(elf.names):
            if self._matters(index):
                for owner, fact in readers.get(name, self._section)(index):
                    facts[owner].append(fact)
        for owner, fact in self._symbols():
            facts[owner].append(fact)
        return facts

    def _matters(self, index: int) -> bool:
        section = self._elf.sections[index]
        name = self._elf.names[section.info if section.type in RELOCATION else index]
        return section.type not in (0, SYMTAB, _STRTAB, SYMTAB_SHNDX) and not name.startswith(_FOR_PEOPLE)

    def _owner(self, index: int) -> int | None:
        if index in self._names:
            return index
        section = self._elf.sections[index]
        is_linked = section.flags & _INFO_LINK or self._elf.names[index].startswith(_OWN_SECTIONS)
        return section.info if is_linked and section.info in self._names else None

    def _home(self, symbol: int) -> int | None:
        return (
            self._owner(self._elf.symbols[symbol].section) if 0 <= symbol < len(self._elf.symbols) else None
        )

    def _section(self, index: int) -> list[tuple[int | None, Fact]]:
        section, owner = self._elf.sections[index], self._owner(index)
        if section.type in RELOCATION:
            return [] if section.info in self._names else self._relocations(index, section.info)
        name = self.name(self._elf.names[index], owner)
        kind = f"type {section.type:#x}, flags {section.flags:#x}, aligned to {section.alignment}"
        aspect = next((aspect for start, aspect in _ASPECTS.items() if name.startswith(start)), Aspect.DATA)
        facts = [Fact(aspect, f"section {name}", kind)]
        # The `Function` has these, with the code positions in them, and the figures have a shared size.
        if owner is None or name not in (".text", ".nv.info", ".nv.constant2", ".nv.shared"):
            facts.append(Fact(aspect, name, f"{section.size} bytes", contents=self._elf.contents(index)))
        return [(owner, fact) for fact in facts]

    def _relocations(self, table: int, patched: int) -> list[tuple[int | None, Fact]]:
        owner, facts = self._owner(patched), []
        name = self.name(self._elf.names[patched], owner)
        for offset, kind, symbol, addend in self._elf.relocations(table):
            value = f"type {kind} of {self.symbol(symbol, owner)}{f'{addend:+#x}' if addend else ''}"
            facts.append((owner, Fact(Aspect.DATA, f"relocation at {name}+{offset:#x}", value)))
        return facts

    def _attributes(self, index: int) -> list[tuple[int | None, Fact]]:
        facts = []
        for _, id, payload in parse_attributes(self._elf.contents(index), ".nv.info"):
            if id in _OF_A_SYMBOL and len(payload) == 8:
                symbol, value = words_of(payload)
                owner = self._home(symbol)
                what = f"{name_of(id)} of {self.symbol(symbol, owner)}".removesuffix(" of itself")
                if what != name_of(Id.REGCOUNT):  # the figures have that
                    facts.append((owner, Fact(Aspect.RESOURCES, what, str(value))))
            else:
                facts.append((None, Fact(Aspect.ATTRIBUTES, name_of(id), payload.hex())))
        return facts

    def _calls(self, index: int) -> list[tuple[int | None, Fact]]:
        """Pairs of a function and its callee or prototype. A negative number heads each part of a graph."""
        elf, facts = self._elf, []
        name, data = elf.names[index], elf.contents(index)
        strings = elf.contents(min(elf.sections[elf.symbol_table].link, len(elf.sections) - 1))
        part = _NAMING_PROTOTYPES[0]
        for symbol, other in struct.iter_unpack("<ii", data + bytes(-len(data) % 8)):
            if not symbol and other < 0:
                part = other
                continue
            owner, second = self._home(symbol), self.symbol(other, self._home(symbol))
            if part in _NAMING_PROTOTYPES:
                second = ascii(strings[other : strings.find(0, other)].decode("latin-1"))
            what = f"{name} of {self.symbol(symbol, owner)}".removesuffix(" of itself")
            facts.append((owner, Fact(Aspect.DATA, what, f"{second} (kind {-part})")))
        return facts

    def _symbols(self) -> list[tuple[int | None, Fact]]:
        elf, facts = self._elf, []
        records = SYMBOL.iter_unpack(elf.contents(elf.symbol_table))
        for symbol, (_, info, *_) in zip(elf.symbols, records, strict=True):
            if symbol.is_section or not symbol.name or (symbol.section and not self._matters(symbol.section)):
                continue
            owner, kind = self._owner(symbol.section), f"kind {info:#x}/{symbol.other:#x}"
            what = f"symbol {self.name(symbol.name, owner)}"
            if symbol.section in self._names:
                span = symbol.value, symbol.value + symbol.size
                facts.append((owner, Fact(Aspect.ATTRIBUTES, what, f"{kind}, spans", span)))
            else:
                home = self.name(elf.names[symbol.section], owner) or "undefined"
                place = f"{symbol.size} bytes at {home}+{symbol.value:#x}, {kind}"
                facts.append((owner, Fact(Aspect.DATA, what, place)))
        return facts
