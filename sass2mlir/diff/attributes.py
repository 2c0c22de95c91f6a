"""A function's attributes and relocations as facts: about one instruction each, or about the whole."""

from collections.abc import Iterator
from typing import NamedTuple

from sass2mlir.binary import attributes
from sass2mlir.binary.attributes import Id, name_of, words_of
from sass2mlir.binary.function import Attribute, Function
from sass2mlir.diff.facts import Fact
from sass2mlir.diff.model import Aspect
from sass2mlir.diff.module import Module
from sass2mlir.isa.operation import WORD_BYTES

_SIZES = (Id.MAX_THREADS, Id.REQNTID, Id.CTA_PER_CLUSTER)
_KNOWN = frozenset(Id)


class Described(NamedTuple):
    facts: list[Fact]
    marks: dict[int, list[Fact]]  # by the index of the instruction


def describe(module: Module, function: Function, length: int) -> Described:
    facts, marks = [*module.facts(function)], dict[int, list[Fact]]()
    masks = attributes.group_masks(function)
    has_masks = len(masks) == len(attributes.entries(function, Id.COOP_GROUP_INSTR_OFFSETS))
    for attribute in function.attributes:
        is_with_marks = has_masks and attribute.id == Id.COOP_GROUP_MASK_REGIDS
        if not (attributes.names_positions(attribute) or is_with_marks):
            facts.append(_fact(module, function, attribute))
    for offset, fact in (*_marks(function, masks if has_masks else ()), *_relocations(module, function)):
        index, within = divmod(offset, WORD_BYTES)
        if within or index >= length:
            facts.append(fact._replace(what=f"{fact.what} at {offset:#x}"))
        else:
            marks.setdefault(index, []).append(fact)
    return Described(facts, marks)


def _fact(module: Module, function: Function, attribute: Attribute) -> Fact:
    format, id, payload = attribute
    words = words_of(payload)
    if id in (Id.KPARAM_INFO, Id.KPARAM_INFO_V2):
        shift, mask = (18, 0x3FFF) if id == Id.KPARAM_INFO else (0, 0xFFFF)
        flags = id << 64 | words[0] << 32 | words[2] & ~(mask << shift)
        value = f"{words[2] >> shift & mask} bytes at {words[1] >> 16}, flags {flags:#x}"
        return Fact(Aspect.PARAMETERS, f"parameter {words[1] & 0xFFFF}", value)
    if id == Id.PARAM_CBANK:
        place = f"{module.symbol(words[0], function.section)}+{words[1] & 0xFFFF:#x}"
        return Fact(Aspect.PARAMETERS, name_of(id), f"{words[1] >> 16} bytes at {place}")
    if id == Id.EXTERNS and format == attributes.SIZED and len(payload) == 4 * len(words):
        value = ", ".join(sorted(module.symbol(word, function.section) for word in words))
    elif id in _SIZES:
        value = ",".join(map(str, words))
    elif id in _KNOWN and len(payload) == (4 if format == attributes.SIZED else 2):
        value = str(int.from_bytes(payload, "little"))
    else:
        value = payload.hex()
    aspect = Aspect.PARAMETERS if id == Id.CBANK_PARAM_SIZE else Aspect.ATTRIBUTES
    return Fact(aspect, name_of(id), value, contents=bytes([format]))


def _marks(function: Function, masks: tuple[int, ...]) -> Iterator[tuple[int, Fact]]:
    remaining = iter(masks)
    for attribute in filter(attributes.names_positions, function.attributes):
        id, column = attribute.id, attributes.position_column(attribute.id)
        for entry in attributes.entries_of(attribute):
            rest, targets = [*entry[:column], *entry[column + 1 :]], tuple[int, ...]()
            if id == Id.INDIRECT_BRANCH_TARGETS:
                rest, targets = rest[:2], tuple(rest[2:])
            elif id == Id.COOP_GROUP_INSTR_OFFSETS and masks:
                rest.append(next(remaining))
            yield entry[column], Fact(Aspect.CODE, name_of(id), " ".join(map(hex, rest)), targets)


def _relocations(module: Module, function: Function) -> Iterator[tuple[int, Fact]]:
    for offset, kind, symbol, addend in function.relocations:
        value, origin = f"type {kind} of {module.name(symbol, function.section)}", function.origin_of(symbol)
        if origin is None:
            yield offset, Fact(Aspect.CODE, "relocation", f"{value}{f'{addend:+#x}' if addend else ''}")
        else:
            yield offset, Fact(Aspect.CODE, "relocation", f"{value}, at", (origin + addend,))
