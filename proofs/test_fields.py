"""Theorems about `Field.extract`, which z3 runs on symbolic words: the function that ships, not a copy."""

import pytest
import z3

from sass2mlir.isa.fields import parse_field
from sass2mlir.isa.forms import forms

ONE, OTHER = z3.BitVecs("one other", 128)
LAYOUTS = [layout for opcode in forms().opcodes for form in forms().named(opcode) for layout in form.operands]
FIELDS = {
    field
    for layout in LAYOUTS
    for field in (layout.value, layout.bank, *(slot.field for slot in layout.registers))
    if field.runs
}


def solve(formula):
    solver = z3.Solver()
    solver.add(formula)
    return solver.check()


def loses_or_leaks(field, mask):
    """Two words agree in the field's number and not in the bits of `mask`, or the other way round."""
    return (field.extract(ONE) == field.extract(OTHER)) != (ONE & mask == OTHER & mask)


@pytest.mark.parametrize("field", sorted(FIELDS), ids=str)
def test_an_operand_is_exactly_the_bits_of_its_field(field):
    assert solve(loses_or_leaks(field, field.mask)) == z3.unsat
    assert solve(field.extract(ONE) != field.extract(OTHER)) == z3.sat


def test_a_field_that_forgets_a_run_is_refuted():
    whole, broken = parse_field("16-23,34-81<<2 signed"), parse_field("34-81<<2 signed")
    assert solve(loses_or_leaks(broken, whole.mask)) == z3.sat
