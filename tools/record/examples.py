"""An operation of a given form, with its operands where the probe puts values."""

import itertools
import random
from collections.abc import Sequence

from sass2mlir.isa import codec
from sass2mlir.isa.forms import GUARD_FIELD, Form, OperandLayout
from sass2mlir.isa.meaning import formula_of
from sass2mlir.isa.operation import Kind, Operation
from sass2mlir.isa.registers import File
from tools.record.probe import CONSTANTS, DESTINATION, FIRST_SOURCE

_HALVES = (Kind.F16, Kind.BF16)
_TRUE = 7  # PT and UPT


def example(form: Form, choices: int, row: Sequence[int], rng: random.Random) -> Operation | None:
    """One with these bits of its choices, if that has a meaning. Its immediates come from the row."""
    for drops_predicates in (False, True):
        operands = _operand_bits(form, row, rng, drops_predicates)
        operation = codec.decode(form.blank | choices | GUARD_FIELD.place(_TRUE) | operands)
        if operation.form is form and formula_of(operation):
            return operation
    return None


def _operand_bits(form: Form, row: Sequence[int], rng: random.Random, drops_predicates: bool) -> int:
    bits, source, halves, results, conditions = 0, 0, 0, itertools.count(), itertools.count(2)
    for layout in form.operands:
        slot = layout.registers[0] if layout.registers else None
        is_written = slot and any(slot.writes.by_value.values())
        if slot and slot.file in (File.P, File.UP):
            is_constant = drops_predicates if is_written else rng.random() < 0.1
            bits |= slot.field.place(_TRUE if is_constant else next(results if is_written else conditions))
        elif slot and is_written:
            bits |= slot.field.place(DESTINATION)
        elif layout.kind in _HALVES:
            bits |= layout.value.place(row[2 * source] >> 16 * (1 - halves) & 0xFFFF)
            source, halves = source + halves, 1 - halves
        elif layout.kind is not Kind.NAME:
            bits |= _source_bits(layout, source, row, rng)
            source += 1
    return bits


def _source_bits(layout: OperandLayout, source: int, row: Sequence[int], rng: random.Random) -> int:
    bits = sum(slot.field.place(FIRST_SOURCE + 2 * source) for slot in layout.registers)
    if layout.kind is Kind.CONSTANT:
        return bits | layout.value.place(CONSTANTS + 8 * (rng.randrange(3) if layout.registers else source))
    if layout.registers:
        return bits
    if layout.default:
        return layout.value.place(layout.default.value)
    value = (
        row[2 * source + (layout.kind is Kind.F64)]
        if layout.value.width == 32
        else rng.getrandbits(layout.value.width)
    )
    return layout.value._replace(signed=False).place(value)
