"""Attributes, symbols and relocations: each record is where the origin map puts it, and no other changed."""

from collections import Counter
from collections.abc import Iterator
from itertools import zip_longest
from typing import NamedTuple

from sass2mlir.binary import attributes
from sass2mlir.binary.attributes import Entry, Id, name_of
from sass2mlir.binary.function import Attribute, Function
from sass2mlir.binary.mentions import with_mbarrier_address
from sass2mlir.contracts.layout.origins import Origins
from sass2mlir.contracts.verdict import Verdict, violated
from sass2mlir.isa.operation import WORD_BYTES, Kind, Operation
from sass2mlir.isa.registers import FILE_OF, RZ, URZ, File


class _Mark(NamedTuple):
    offset: int
    id: int
    rest: Entry  # all else that is said of that instruction


class _Patch(NamedTuple):
    offset: int
    type: int
    symbol: str
    aim: int | None  # the addend; against a symbol of this function, the offset that the two name


def findings(origins: Origins) -> Iterator[Verdict]:
    old, new = origins.old.function, origins.new.function
    for name in ("name", "is_entry", "section", "obstacles"):
        if getattr(old, name) != getattr(new, name):
            yield violated(f"the function's `{name}` has changed")
    if new.register_count != (count := origins.intent.register_count or old.register_count):
        yield violated(f"{new.register_count} registers are declared, and the edit asks for {count}")
    if _plain_attributes(old) != _plain_attributes(new):
        yield violated("an attribute that holds no code position has changed")
    yield from _marked_instructions(origins)
    yield from _attributes(origins)
    yield from _symbols(origins)
    yield from _patched_instructions(origins)
    yield from _relocations(origins)
    yield from _pointers(origins)


def _plain_attributes(function: Function) -> list[Attribute]:
    return [
        attribute
        for attribute in function.attributes
        if not attributes.names_positions(attribute) and attribute.id != Id.COOP_GROUP_MASK_REGIDS
    ]


def _versions(origins: Origins, offset: int) -> Iterator[tuple[int, Operation, Operation]]:
    """For each copy of a source instruction: its index, what it was, and what it is."""
    for copy in origins.now_at(offset):
        index = copy // WORD_BYTES
        yield index, origins.old.instructions[offset // WORD_BYTES][0], origins.new.instructions[index][0]


def _shape(operation: Operation) -> object:
    """All but the names of its registers."""
    operands = [(o.kind, len(o.registers), o.value, o.bank, o.marks) for o in operation.operands]
    return operation.opcode, operation.modifiers, operands


def _marked_instructions(origins: Origins) -> Iterator[Verdict]:
    source = origins.old.instructions
    for id, offset in attributes.marks(origins.old.function):
        if offset % WORD_BYTES or offset >= len(source) * WORD_BYTES:
            yield violated(f"in the source, {name_of(id)} names {offset:#x}, where no instruction begins")
        elif not origins.now_at(offset) and source[offset // WORD_BYTES].operation.opcode == "NOP":
            yield violated(f"the NOP that {name_of(id)} named at {offset:#x} is gone")
        for index, old, new in _versions(origins, offset):
            if old.opcode != new.opcode or (
                id in attributes.DESCRIBING_OPERANDS and _shape(old) != _shape(new)
            ):
                yield violated(f"{name_of(id)} describes what this instruction was before its edit", index)


def _marks(function: Function) -> Iterator[_Mark]:
    masks = iter(attributes.group_masks(function))
    for attribute in filter(attributes.names_positions, function.attributes):
        id, column = attribute.id, attributes.position_column(attribute.id)
        for entry in attributes.entries_of(attribute):
            rest = entry[:column] + entry[column + 1 :]
            if id == Id.COOP_GROUP_INSTR_OFFSETS:
                rest = (next(masks, -1),)
            elif id == Id.INDIRECT_BRANCH_TARGETS:
                rest = (*rest[:2], *sorted(rest[2:]))
            yield _Mark(entry[column], id, rest)
    yield from (_Mark(0, Id.COOP_GROUP_MASK_REGIDS, (mask,)) for mask in masks)


def _expected_marks(origins: Origins) -> Iterator[_Mark]:
    for offset, id, rest in _marks(origins.old.function):
        for index, old, new in _versions(origins, offset):
            now = rest
            if id == Id.INDIRECT_BRANCH_TARGETS:
                table = origins.intent.tables.get(index, ())
                now = (rest[0], len(table), *sorted(target * WORD_BYTES for target in table))
            elif id == Id.MBARRIER_INSTR_OFFSETS and _address(old) != _address(new):
                now = with_mbarrier_address((offset, *rest), *_address(new))[1:]
            yield _Mark(index * WORD_BYTES, id, now)
    if origins.old.function.is_entry:
        for index, origin in enumerate(origins.of):
            if origins.new.instructions[index].operation.opcode == "EXIT" and (
                origin is None or origins.old.instructions[origin].operation.opcode != "EXIT"
            ):
                yield _Mark(index * WORD_BYTES, Id.EXIT_INSTR_OFFSETS, ())


def _address(operation: Operation) -> tuple[int, int]:
    """The numbers of the general and the uniform register in its address: a zero register if it has none."""
    bases = [r for o in operation.operands if o.kind is Kind.ADDRESS for r in o.registers]
    general = next((base for base in bases if FILE_OF[base] is File.R), RZ)
    uniform = next((base for base in bases if FILE_OF[base] is File.UR), URZ)
    return general - File.R.first, uniform - File.UR.first


def _attributes(origins: Origins) -> Iterator[Verdict]:
    expected, found = Counter(_expected_marks(origins)), Counter(_marks(origins.new.function))
    for offset, id, _ in expected - found:
        yield violated(f"{name_of(id)} is stale: it lacks this instruction's entry", offset // WORD_BYTES)
    for offset, id, _ in found - expected:
        yield violated(f"{name_of(id)} has an entry for {offset:#x} that no instruction brought there")


def _symbols(origins: Origins) -> Iterator[Verdict]:
    for old, new in zip_longest(origins.old.function.symbols, origins.new.function.symbols):
        if old is None or new is None or old.name != new.name:
            yield violated("the function's symbols are not those that it had")
        elif new.offset not in origins.edges(old.offset):
            yield violated(f"the symbol {old.name} no longer begins with its code", new.offset // WORD_BYTES)
        elif new.offset + new.size not in origins.edges(old.offset + old.size) or new.size < 0:
            yield violated(f"the symbol {old.name} no longer ends with its code", new.offset // WORD_BYTES)


def _patched_instructions(origins: Origins) -> Iterator[Verdict]:
    """The loader overwrites a field whose place depends on the form, and may add to what it holds."""
    for relocation in origins.old.function.relocations:
        for index, old, new in _versions(origins, relocation.offset - relocation.offset % WORD_BYTES):
            if _shape(old) != _shape(new):
                yield violated(f"the field that is relocated to {relocation.symbol} has been edited", index)


def _patches(function: Function) -> Iterator[_Patch]:
    for offset, type, symbol, addend in function.relocations:
        yield _Patch(offset, type, symbol, addend + (function.origin_of(symbol) or 0))


def _expected_patches(origins: Origins) -> Iterator[_Patch]:
    old = origins.old.function
    for offset, type, symbol, aim in _patches(old):
        if aim is not None and old.origin_of(symbol) is not None:
            aim = origins.destination(aim)
        line, within = divmod(offset, WORD_BYTES)
        yield from (_Patch(copy + within, type, symbol, aim) for copy in origins.now_at(line * WORD_BYTES))


def _relocations(origins: Origins) -> Iterator[Verdict]:
    expected, found = Counter(_expected_patches(origins)), Counter(_patches(origins.new.function))
    for offset, _, symbol, _ in expected - found:
        yield violated(f"this instruction's relocation to {symbol} is missing or stale", offset // WORD_BYTES)
    for offset, _, symbol, _ in found - expected:
        yield violated(f"a relocation to {symbol} patches {offset:#x}, which had none")


def _pointers(origins: Origins) -> Iterator[Verdict]:
    for old, new in zip_longest(origins.old.function.pointers, origins.new.function.pointers):
        if old is None or new is None or old.section != new.section:
            yield violated("the relocations that point into the function are not those that it had")
        elif new.offset not in (
            origins.edges(old.offset) if old.is_debug else [origins.destination(old.offset)]
        ):
            yield violated(f"a relocation of {old.section} no longer names what was at {old.offset:#x}")
