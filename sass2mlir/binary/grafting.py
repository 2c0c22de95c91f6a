"""Add another cubin's kernel to a cubin. The host's sections and symbols keep their indices and bytes."""

from dataclasses import replace

from sass2mlir.binary.attributes import (
    Id,
    pack_attributes,
    pack_words,
    parse_attributes,
    records_of,
    words_of,
)
from sass2mlir.binary.cubin import Cubin
from sass2mlir.binary.elf import (
    ALLOCATED,
    ET_EXEC,
    REGISTER_COUNT_SHIFT,
    RELOCATION,
    RESERVED_INDICES,
    SYMBOL,
    Elf,
    names_section,
)
from sass2mlir.binary.extending import Extension
from sass2mlir.binary.function import Attribute, Function
from sass2mlir.binary.identify import abi_of
from sass2mlir.binary.outline import ACCELERATED_FLAG
from sass2mlir.errors import RefusalError

_OWN_SECTIONS = (".nv.info.", ".text.", ".nv.shared.", ".nv.constant0.", ".nv.constant2.")
_OF_A_FUNCTION = (Id.REGCOUNT, Id.FRAME_SIZE, Id.MIN_STACK_SIZE, Id.MAX_STACK_SIZE)  # in .nv.info
_BARRIERS_SHIFT = 20  # ABI 7 has their count in the text's flags
_BYTE = 2  # the format of those records of .nv.compat in which a greater value asks for more


def graft(host: bytes, donor: bytes) -> bytes:
    """The donor has one kernel, which needs nothing else of its module. Its debug sections stay behind."""
    before, guests = Cubin.parse(host).functions, Cubin.parse(donor).functions
    target, source = Elf(host), Elf(donor)
    _require_graftable(target, source, guests)
    image = _Graft(target, source, guests[0]).finish()
    *kept, added = Cubin.parse(image).functions
    if tuple(kept) != before or _portable(added) != _portable(guests[0]):
        raise RuntimeError("the grafted file does not hold the kernels that went into it")
    return image


def _require_graftable(host: Elf, donor: Elf, guests: tuple[Function, ...]) -> None:
    if host.header.type != ET_EXEC:
        raise RefusalError("a kernel cannot be added to a relocatable cubin: link it first")
    if len(host.sections) + len(_OWN_SECTIONS) >= RESERVED_INDICES:
        raise RefusalError("the cubin has too many sections to take another kernel")
    if ".nv.info" not in host.names:
        raise RefusalError("the cubin has no .nv.info, in which to declare another kernel")
    if donor.header.type != ET_EXEC or abi_of(donor.data) != 8 or [f.is_entry for f in guests] != [True]:
        raise RefusalError("the new code is not a linked ABI 8 cubin of one kernel")
    (guest,) = guests
    if any(symbol.name == guest.name for symbol in host.symbols):
        raise RefusalError(f"the cubin has a symbol {guest.name} already")
    own = {prefix + guest.name for prefix in _OWN_SECTIONS}
    for name, section in zip(donor.names, donor.sections, strict=True):
        is_linked = section.type in RELOCATION and donor.names[section.info] in own
        if section.size and (is_linked or (section.flags & ALLOCATED and name not in own)):
            raise RefusalError(f"the new kernel needs its module's {name}")


def _portable(function: Function) -> Function:
    """Without what depends on its place in a file, or on the file's ABI."""
    attributes = tuple(
        each._replace(payload=each.payload[4:]) if each.id == Id.PARAM_CBANK else each
        for each in function.attributes
        if each.id != Id.NUM_BARRIERS
    )
    return replace(function, attributes=attributes, section=0, frames=(), lines=(), pointers=(), obstacles=())


class _Graft:
    def __init__(self, host: Elf, donor: Elf, guest: Function) -> None:
        self._host, self._donor, self._guest, self._file = host, donor, guest, Extension(host)
        self._is_abi_7 = abi_of(host.data) == 7
        names = (prefix + guest.name for prefix in _OWN_SECTIONS)
        moved = [donor.names.index(name) for name in names if name in donor.names]
        # Each from an index in the donor to the one in the host.
        self._sections = {old: new for new, old in enumerate(moved, len(host.sections))}
        defined = (old for old, symbol in enumerate(donor.symbols) if symbol.section in self._sections)
        self._symbols = {old: new for new, old in enumerate(defined, len(host.symbols))}

    def finish(self) -> bytes:
        for index in self._sections:
            self._add_section(index)
        self._add_symbols()
        self._declare()
        self._widen_target()
        return self._file.finish()

    def _add_section(self, index: int) -> None:
        donor, host = self._donor, self._host
        name, section, contents = donor.names[index], donor.sections[index], donor.contents(index)
        name_at = self._file.append(names_section(host.header, host.sections), name.encode() + b"\0")
        section = section._replace(name_at=name_at, link=host.symbol_table if section.link else 0)
        if index == self._guest.section:
            section = section._replace(
                info=self._text_info(section.info), flags=section.flags | self._flags()
            )
        else:
            section = section._replace(info=self._sections[self._guest.section])
        if name.startswith(".nv.info."):
            contents = pack_attributes(self._attributes())
        self._file.add(name, section, contents, beside=name.removesuffix(self._guest.name))

    def _text_info(self, info: int) -> int:
        """Its symbol, and its register count if the host's toolkit repeats that here."""
        named = zip(self._host.names, self._host.sections, strict=True)
        repeats = any(name.startswith(".text.") and each.info >> REGISTER_COUNT_SHIFT for name, each in named)
        count = self._guest.register_count if repeats else 0
        return self._symbols[info % (1 << REGISTER_COUNT_SHIFT)] | count << REGISTER_COUNT_SHIFT

    def _flags(self) -> int:
        counts = (each.payload[0] for each in self._guest.attributes if each.id == Id.NUM_BARRIERS)
        return next(counts, 0) << _BARRIERS_SHIFT if self._is_abi_7 else 0

    def _attributes(self) -> list[Attribute]:
        return [
            self._renumbered(each) if each.id == Id.PARAM_CBANK else each
            for each in self._guest.attributes
            if not (self._is_abi_7 and each.id == Id.NUM_BARRIERS)
        ]

    def _renumbered(self, attribute: Attribute) -> Attribute:
        """Its first word is a symbol."""
        symbol, *rest = words_of(attribute.payload)
        return attribute._replace(payload=pack_words((self._symbols[symbol], *rest)))

    def _add_symbols(self) -> None:
        table, records = self._host.symbol_table, self._donor.contents(self._donor.symbol_table)
        header = self._host.sections[table]
        for index in self._symbols:
            _, info, other, home, value, size = SYMBOL.unpack_from(records, index * SYMBOL.size)
            name_at = self._file.append(header.link, self._donor.symbols[index].name.encode() + b"\0")
            self._file.append(table, SYMBOL.pack(name_at, info, other, self._sections[home], value, size))
        if header.info == len(self._host.symbols):  # ptxas 13 counts them all as local
            self._file.sections[table] = header._replace(info=header.info + len(self._symbols))

    def _declare(self) -> None:
        """Its registers and its stack."""
        records = parse_attributes(self._donor.contents(self._donor.names.index(".nv.info")), ".nv.info")
        own = (self._renumbered(each) for each in records if each.id in _OF_A_FUNCTION)
        self._file.append(self._host.names.index(".nv.info"), pack_attributes(own))

    def _widen_target(self) -> None:
        """The file must ask for all that either needs, such as the `a` of sm_90a."""
        if ".nv.compat" not in self._host.names:
            flags = self._host.header.flags | ACCELERATED_FLAG[abi_of(self._host.data)]
            self._file.header = self._host.header._replace(flags=flags)
            return
        records = _compatibility(self._host)
        for id, wanted in _compatibility(self._donor).items():
            if wanted.format == _BYTE:
                records[id] = max(records.get(id, wanted), wanted)
        self._file.contents[self._host.names.index(".nv.compat")] = pack_attributes(records.values())


def _compatibility(elf: Elf) -> dict[int, Attribute]:
    return {record.id: record for record in records_of(elf.contents_named(".nv.compat"), ".nv.compat")}
