"""What a cubin holds beside its code: variables, constant banks, and sizes of shared memory and stacks."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from sass2mlir.binary.attributes import UNBOUNDED_STACK, Id, parse_attributes, words_of
from sass2mlir.binary.elf import RELOCATION, Elf
from sass2mlir.binary.function import Relocation

_LOADED = re.compile(r"\.nv\.(global|global\.init|constant\d+)")  # a function's own banks have a suffix
_SHARED_PREFIX = ".nv.shared."


class DataSection(NamedTuple):
    size: int
    contents: bytes  # empty where all is zero
    relocations: tuple[Relocation, ...]


class Definition(NamedTuple):
    section: str
    offset: int


@dataclass(frozen=True)
class ModuleData:
    sections: Mapping[str, DataSection] = field(default_factory=dict)
    symbols: Mapping[str, Definition] = field(default_factory=dict)
    shared_sizes: Mapping[str, int] = field(default_factory=dict)  # by kernel, with the reserved first KiB
    stack_sizes: Mapping[str, int] = field(default_factory=dict)  # by function, as far as ptxas knew


def read_module_data(cubin: bytes) -> ModuleData:
    elf = Elf(cubin)
    named = list(zip(elf.names, elf.sections, strict=True))
    return ModuleData(
        {
            name: DataSection(section.size, elf.contents(index), _relocations(elf, index))
            for index, (name, section) in enumerate(named)
            if _LOADED.fullmatch(name)
        },
        {each.name: Definition(elf.names[each.section], each.value) for each in elf.symbols if each.section},
        {
            name.removeprefix(_SHARED_PREFIX): section.size
            for name, section in named
            if name.startswith(_SHARED_PREFIX)
        },
        _stack_sizes(elf),
    )


def _relocations(elf: Elf, patched: int) -> tuple[Relocation, ...]:
    return tuple(
        Relocation(offset, kind, elf.symbols[symbol].name, addend)
        for table, section in enumerate(elf.sections)
        if section.type in RELOCATION and section.info == patched
        for offset, kind, symbol, addend in elf.relocations(table)
    )


def _stack_sizes(elf: Elf) -> dict[str, int]:
    sizes: dict[str, int] = {}
    for _, id, payload in parse_attributes(elf.contents_named(".nv.info"), ".nv.info"):
        if id in (Id.FRAME_SIZE, Id.MIN_STACK_SIZE) and len(payload) == 8:
            symbol, size = words_of(payload)
            if symbol < len(elf.symbols) and size != UNBOUNDED_STACK:
                name = elf.symbols[symbol].name
                sizes[name] = max(size, sizes.get(name, 0))
    return sizes
