"""Attributes. An entry follows its instruction: it is deleted with it, and cloned with it."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from sass2mlir.binary import attributes
from sass2mlir.binary.attributes import Entry, Id, name_of, pack_words
from sass2mlir.binary.function import Attribute
from sass2mlir.emit.placement import Placement
from sass2mlir.emit.registers import but_for_registers, readdressed
from sass2mlir.emit.tables import retarget
from sass2mlir.errors import RefusalError
from sass2mlir.isa.operation import WORD_BYTES


class _Moved(NamedTuple):
    offset: int
    number: int  # of the entry that it was made from
    entry: Entry


def fix_attributes(placement: Placement) -> tuple[Attribute, ...]:
    old = placement.source.function.attributes
    payloads: dict[int, bytes] = {}
    masks = (number for number, attribute in enumerate(old) if attribute.id == Id.COOP_GROUP_MASK_REGIDS)
    for number, attribute in enumerate(old):
        if not attributes.names_positions(attribute):
            continue
        moved = _move_entries(placement, attribute)
        payloads[number] = pack_words(word for _, _, entry in moved for word in entry)
        if attribute.id == Id.COOP_GROUP_INSTR_OFFSETS and (parallel := next(masks, None)) is not None:
            payloads[parallel] = _move_masks(old[parallel], attribute, moved)
    fixed = [
        attribute._replace(payload=payloads.get(number, attribute.payload))
        for number, attribute in enumerate(old)
        if payloads.get(number, True) or not attribute.payload  # ptxas writes no list that is empty
    ]
    fixed = _with_new_exits(placement, fixed)
    for attribute in fixed:
        if len(attribute.payload) > attributes.MAX_PAYLOAD_BYTES:
            raise RefusalError(f"{name_of(attribute.id)} would outgrow the 64 KB that an attribute can hold")
    return tuple(fixed)


def _move_entries(placement: Placement, attribute: Attribute) -> list[_Moved]:
    column = attributes.position_column(attribute.id)
    entries = list(attributes.entries_of(attribute))
    moved = [
        _Moved(offset, number, _moved_entry(placement, attribute.id, entry, offset))
        for number, entry in enumerate(entries)
        for offset in _marked_copies(placement, attribute.id, entry[column])
    ]
    was_sorted = all(first[column] <= second[column] for first, second in pairwise(entries))
    return sorted(moved) if was_sorted else moved


def _marked_copies(placement: Placement, id: int, offset: int) -> Iterator[int]:
    copies = placement.copies(offset)
    old = placement.old_operation(offset)
    if not copies and old.opcode == "NOP":
        raise RefusalError(f"this NOP cannot be deleted: {name_of(id)} gives it a meaning", offset)
    for copy in copies:
        new = placement.new_operation(copy)
        reshaped = id in attributes.DESCRIBING_OPERANDS and but_for_registers(new) != but_for_registers(old)
        if new.opcode != old.opcode or reshaped:
            raise RefusalError(f"this {old.opcode} cannot be changed so: {name_of(id)} describes it", offset)
        yield copy


def _moved_entry(placement: Placement, id: int, entry: Entry, offset: int) -> Entry:
    if id == Id.INDIRECT_BRANCH_TARGETS:
        return (offset, *entry[1:3], *retarget(placement, entry[0], offset, entry[3:]))
    if id == Id.MBARRIER_INSTR_OFFSETS:
        entry = readdressed(entry, placement.old_operation(entry[0]), placement.new_operation(offset))
    column = attributes.position_column(id)
    return (*entry[:column], offset, *entry[column + 1 :])


def _move_masks(masks: Attribute, offsets: Attribute, moved: list[_Moved]) -> bytes:
    if len(masks.payload) != len(offsets.payload):
        raise RefusalError(f"{name_of(masks.id)} is not parallel to {name_of(offsets.id)}")
    words = attributes.words_of(masks.payload)
    return pack_words(words[number] for _, number, _ in moved)


def _with_new_exits(placement: Placement, fixed: list[Attribute]) -> list[Attribute]:
    source = placement.source.instructions
    added = [
        index * WORD_BYTES
        for index, step in enumerate(placement.intent.steps)
        if step.operation.opcode == "EXIT"
        and (step.origin is None or source[step.origin].operation.opcode != "EXIT")
    ]
    if not added or not placement.source.function.is_entry:
        return fixed
    for number, attribute in enumerate(fixed):
        if attribute.id == Id.EXIT_INSTR_OFFSETS:
            payload = pack_words(sorted((*attributes.words_of(attribute.payload), *added)))
            return [*fixed[:number], attribute._replace(payload=payload), *fixed[number + 1 :]]
    return [*fixed, Attribute(attributes.SIZED, Id.EXIT_INSTR_OFFSETS.value, pack_words(added))]
