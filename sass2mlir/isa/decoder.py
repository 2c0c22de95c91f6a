"""From a word to its operation. Work is shared at three levels: whole words, modifiers, operands."""

import functools
from typing import NamedTuple

from sass2mlir.isa.control import CONTROL_MASK
from sass2mlir.isa.effects import HAS_IMPLICIT_EFFECTS, UNKNOWN_EFFECTS, spell_out, with_implicit_effects
from sass2mlir.isa.encoder import encode_fields
from sass2mlir.isa.fields import NO_FIELD, Field, parse_field
from sass2mlir.isa.forms import GUARD_FIELD, OPCODE_MASK, Form, OperandLayout, Option, forms, options_of
from sass2mlir.isa.operation import (
    ALWAYS,
    GUARD,
    Access,
    Effects,
    EncodingError,
    Kind,
    Operand,
    Operation,
    sorted_marks,
)
from sass2mlir.isa.registers import File, Register

BODY_MASK = (1 << 128) - 1 - CONTROL_MASK
_MOST_CACHED_OPERANDS = 1 << 14


class _Slot(NamedTuple):
    file: File
    field: Field
    reads: int
    writes: int


class _Decoded(NamedTuple):
    """An operand with its share of the effects."""

    operand: Operand
    uses: tuple[Access, ...]
    reads: tuple[Register, ...]
    read_mask: int
    defs: tuple[Access, ...]
    writes: tuple[Register, ...]
    write_mask: int


class _OperandReader(dict[int, _Decoded]):
    """Decoded operands by their bits, filled on demand."""

    def __init__(
        self,
        index: int,
        kind: Kind,
        slots: tuple[_Slot, ...],
        value: Field,
        bank: Field,
        marks: tuple[str, ...],
    ) -> None:
        self.index, self.kind, self.slots, self.value, self.bank, self.marks = (
            index,
            kind,
            slots,
            value,
            bank,
            marks,
        )

    def __missing__(self, bits: int) -> _Decoded:
        if len(self) >= _MOST_CACHED_OPERANDS:
            self.clear()
        registers = tuple(slot.file.first + slot.field.extract(bits) for slot in self.slots)
        operand = Operand(self.kind, registers, self.value.extract(bits), self.bank.extract(bits), self.marks)
        placed = list(zip(registers, self.slots, strict=True))
        uses = spell_out(Access(first, slot.reads, self.index) for first, slot in placed)
        defs = spell_out(Access(first, slot.writes, self.index) for first, slot in placed)
        self[bits] = _Decoded(operand, *uses, *defs)
        return self[bits]


_shared_reader = functools.cache(_OperandReader)


class _GuardReader(dict[int, _Decoded]):
    def __init__(self, file: File | None) -> None:
        slots = (_Slot(file or File.P, parse_field("12-14"), 1, 0),)
        for code in range(16):
            reader = _OperandReader(GUARD, Kind.REGISTER, slots, NO_FIELD, NO_FIELD, ("!",) * (code >> 3))
            self[code << 12] = reader[code << 12]
        # "Always" has one spelling, whichever file the form's guard is in.
        self[7 << 12] = self[7 << 12]._replace(operand=ALWAYS)


_guard_reader = functools.cache(_GuardReader)


class _Variant(NamedTuple):
    """A form with every choice made."""

    form: Form
    modifiers: tuple[str, ...]
    guard: _GuardReader
    readers: tuple[tuple[int, _OperandReader], ...]  # each with the mask of its bits
    spare: int


class _FormDecoder:
    def __init__(self, form: Form) -> None:
        self.form = form
        slots = [slot for layout in form.operands for slot in layout.registers]
        self.key_mask = BODY_MASK & ~GUARD_FIELD.mask & ~form.operand_mask
        for slot in slots:
            self.key_mask |= slot.reads.field.mask | slot.writes.field.mask
        self.variants: dict[int, _Variant | None] = {}

    def variant(self, body: int) -> _Variant | None:
        options = options_of(self.form, body)
        if options is None:
            return None
        try:
            readers = tuple(
                (layout.mask, _reader(index, layout, options, body))
                for index, layout in enumerate(self.form.operands)
            )
        except KeyError:  # the tables do not know how wide a tuple is
            return None
        modifiers = tuple(modifier for option in options for modifier in option.modifiers)
        guard = _guard_reader(self.form.guard)
        operands = tuple(reader[body & mask].operand for mask, reader in readers)
        try:
            form, usual = encode_fields(
                self.form.opcode, modifiers, operands, guard[body & GUARD_FIELD.mask].operand
            )
        except EncodingError:
            return None
        # Another form that reads the same would come back as a different word.
        return _Variant(form, modifiers, guard, readers, body ^ usual) if form is self.form else None


def _reader(index: int, layout: OperandLayout, options: list[Option], body: int) -> _OperandReader:
    marks = sorted_marks(mark for option in options for at, mark in option.marks if at == index)
    slots = tuple(
        _Slot(
            file,
            field,
            reads.by_value[reads.field.extract(body)],
            writes.by_value[writes.field.extract(body)],
        )
        for file, field, reads, writes in layout.registers
    )
    return _shared_reader(index, layout.kind, slots, layout.value, layout.bank, marks)


@functools.cache
def _decoders(opcode_bits: int) -> list[_FormDecoder]:
    return [_FormDecoder(form) for form in forms().with_bits(opcode_bits)]


def _variant_of(body: int) -> _Variant | None:
    for decoder in _decoders(body & OPCODE_MASK):
        if not (body ^ decoder.form.blank) & decoder.form.mask:
            key = body & decoder.key_mask
            if key not in decoder.variants:
                decoder.variants[key] = decoder.variant(body)
            if variant := decoder.variants[key]:
                return variant
    return None


@functools.lru_cache(maxsize=1 << 17)
def decode_body(body: int) -> Operation:
    """Decode a word whose control code is cleared."""
    variant = _variant_of(body)
    if variant is None:
        return Operation("", (), (), ALWAYS, body, UNKNOWN_EFFECTS, None, hash(body))
    form, modifiers, guards, readers, spare = variant
    guard, uses, reads, read_mask, defs, writes, write_mask = guards[body & 0xF000]
    found = []
    for mask, reader in readers:
        part = reader[body & mask]
        found.append(part[0])
        if part[1]:
            uses, reads, read_mask = uses + part[1], reads + part[2], read_mask | part[3]
        if part[4]:
            defs, writes, write_mask = defs + part[4], writes + part[5], write_mask | part[6]
    operands = tuple(found)
    effects = Effects(uses, defs, reads, writes, read_mask, write_mask, guard is not ALWAYS)
    if form.opcode in HAS_IMPLICIT_EFFECTS:
        effects = with_implicit_effects(form.opcode, modifiers, operands, effects)
    return Operation(form.opcode, modifiers, operands, guard, spare, effects, form, hash(body))
