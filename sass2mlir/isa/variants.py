"""A variant is a form with every choice made. Words of one variant differ only in their operands' numbers."""

import functools
from dataclasses import dataclass
from typing import NamedTuple

from sass2mlir.isa.control import CONTROL_MASK
from sass2mlir.isa.effects import spell_out
from sass2mlir.isa.encoder import encode_fields
from sass2mlir.isa.fields import NO_FIELD, Field, parse_field
from sass2mlir.isa.forms import GUARD_FIELD, OPCODE_MASK, Form, OperandLayout, Option, forms, options_of
from sass2mlir.isa.operation import ALWAYS, GUARD, Access, EncodingError, Kind, Operand, sorted_marks
from sass2mlir.isa.registers import File, Register

BODY_MASK = (1 << 128) - 1 - CONTROL_MASK
GUARD_MASK = GUARD_FIELD.mask
MOST_CACHED_OPERANDS = 1 << 14


class _Slot(NamedTuple):
    file: File
    field: Field
    reads: int
    writes: int


class OperandSpec(NamedTuple):
    """An operand's layout with its marks and widths settled. Many variants share one."""

    place: int  # as in `Access.operand`
    kind: Kind
    slots: tuple[_Slot, ...]
    value: Field
    bank: Field
    marks: tuple[str, ...]

    def operand(self, word: int) -> Operand:
        registers = tuple([slot.file.first + slot.field.extract(word) for slot in self.slots])
        return Operand(self.kind, registers, self.value.extract(word), self.bank.extract(word), self.marks)


class DecodedOperand(NamedTuple):
    """An operand with its share of the effects."""

    operand: Operand
    uses: tuple[Access, ...]
    reads: tuple[Register, ...]
    read_mask: int
    defs: tuple[Access, ...]
    writes: tuple[Register, ...]
    write_mask: int


class _Reader(dict[int, DecodedOperand]):
    """Decoded operands by their bits, filled on demand."""

    def __init__(self, spec: OperandSpec) -> None:
        self.spec = spec

    def __missing__(self, bits: int) -> DecodedOperand:
        if len(self) >= MOST_CACHED_OPERANDS:
            self.clear()
        operand, place = self.spec.operand(bits), self.spec.place
        placed = list(zip(operand.registers, self.spec.slots, strict=True))
        uses = spell_out(tuple([Access(first, slot.reads, place) for first, slot in placed if slot.reads]))
        defs = spell_out(tuple([Access(first, slot.writes, place) for first, slot in placed if slot.writes]))
        decoded = self[bits] = DecodedOperand(operand, *uses, *defs)
        return decoded


_reader = functools.cache(_Reader)


@functools.cache
def _guards(file: File) -> dict[int, DecodedOperand]:
    slots = (_Slot(file, parse_field("12-14"), reads=1, writes=0),)
    plain, negated = (
        _Reader(OperandSpec(GUARD, Kind.REGISTER, slots, NO_FIELD, NO_FIELD, marks)) for marks in ((), ("!",))
    )
    guards = {bits: (negated if bits >> 15 else plain)[bits] for bits in map(GUARD_FIELD.place, range(16))}
    always = GUARD_FIELD.place(7)  # it has one spelling, whichever file the guard is in
    return guards | {always: guards[always]._replace(operand=ALWAYS)}


@dataclass(frozen=True, slots=True, eq=False)
class Variant:
    form: Form
    modifiers: tuple[str, ...]
    guards: dict[int, DecodedOperand]  # by the bits of the guard field
    readers: tuple[tuple[int, _Reader], ...]  # for each operand, with the mask of its bits
    spare: int


def variant_of(word: int) -> Variant | None:
    for mask, identity, key_mask, variants in _candidates(word & OPCODE_MASK):
        if word & mask == identity and (variant := variants[word & key_mask]):
            return variant
    return None


class _Variants(dict[int, Variant | None]):
    """One form's variants, by the bits that are no operand's."""

    def __init__(self, form: Form) -> None:
        self.form = form

    def __missing__(self, bits: int) -> Variant | None:
        variant = self[bits] = _settle(self.form, bits)
        return variant


@functools.cache
def _candidates(opcode_bits: int) -> list[tuple[int, int, int, _Variants]]:
    found = forms().with_bits(opcode_bits)
    return [(form.mask, form.blank & form.mask, _key_mask(form), _Variants(form)) for form in found]


def _key_mask(form: Form) -> int:
    mask = BODY_MASK & ~GUARD_MASK & ~form.operand_mask | form.mask
    for layout in form.operands:
        for slot in layout.registers:  # a texture's channel mask is an operand, and decides widths
            mask |= slot.reads.field.mask | slot.writes.field.mask
    return mask


def _settle(form: Form, bits: int) -> Variant | None:
    options = options_of(form, bits)
    if options is None:
        return None
    modifiers = tuple(modifier for option in options for modifier in option.modifiers)
    try:
        specs = [_spec(index, layout, options, bits) for index, layout in enumerate(form.operands)]
        chosen, usual = encode_fields(
            form.opcode, modifiers, tuple(spec.operand(bits) for spec in specs), ALWAYS
        )
    except (KeyError, EncodingError):  # the tables do not know how wide a tuple is
        return None
    if chosen is not form:  # another form reads the same, so the word would not come back
        return None
    readers = tuple((layout.mask, _reader(spec)) for layout, spec in zip(form.operands, specs, strict=True))
    return Variant(form, modifiers, _guards(form.guard or File.P), readers, (bits ^ usual) & ~GUARD_MASK)


def _spec(index: int, layout: OperandLayout, options: list[Option], bits: int) -> OperandSpec:
    marks = sorted_marks(mark for option in options for at, mark in option.marks if at == index)
    slots = tuple(
        _Slot(file, field, reads.of(bits), writes.of(bits)) for file, field, reads, writes in layout.registers
    )
    return OperandSpec(index, layout.kind, slots, layout.value, layout.bank, marks)
