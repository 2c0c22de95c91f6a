"""Encoding and decoding are inverses: on each field and operand of the tables, and on control codes."""

import operator

from proofs.integers import both, integer, natural, within
from proofs.paths import any_of, given, uncached, unless_refused
from proofs.theorem import theorem
from sass2mlir.isa import codec, control, encoder, fields
from sass2mlir.isa.control import CONTROL_MASK
from sass2mlir.isa.forms import GUARD_FIELD, forms
from sass2mlir.isa.operation import Kind, Operand
from sass2mlir.isa.variants import BODY_MASK, OperandSpec

FORMS = [form for opcode in forms().opcodes for form in forms().named(opcode)]
LAYOUTS = list(
    {
        (layout.kind, layout.value, layout.bank, *(slot[:2] for slot in layout.registers)): layout
        for form in FORMS
        for layout in form.operands
    }.values()
)
FIELDS = sorted(
    {field for it in LAYOUTS for field in (it.value, it.bank, *(slot.field for slot in it.registers))}
    | {choice.field for form in FORMS for choice in form.choices}
    | {GUARD_FIELD}
)
WORD = natural("word", 128)
OPAQUE = codec.decode(0)


@theorem(fields, cases=FIELDS, broken={"        if self.extract(bits) != value:": "        if False:"})
def test_a_number_that_a_field_accepts_comes_back_whatever_is_around_it(fields, field):
    field, value = fields.Field(*field), integer("value", 128)
    with unless_refused():
        bits = field.place(value)
    return both(bits & ~field.mask == 0, field.extract(WORD & ~field.mask | bits) == value)


@theorem(fields, cases=FIELDS[::-1], broken={"rest >>= width": "pass", "filled += width": "filled = width"})
def test_a_field_accepts_what_was_read_from_it_and_gives_the_same_bits(fields, field):
    field = fields.Field(*field)
    try:
        return field.place(field.extract(WORD)) == WORD & field.mask
    except codec.EncodingError:
        return False


def decoded(layout, word):
    return OperandSpec(0, layout.kind, layout.registers, layout.value, layout.bank, ()).operand(word)


@theorem(encoder, cases=LAYOUTS, broken={"operand.value or operand.bank": "operand.value"})
def test_a_decoded_operand_encodes_to_its_own_bits(encoder, layout):
    return encoder._operand_bits(layout, decoded(layout, WORD)) == WORD & layout.mask


@theorem(
    encoder, cases=LAYOUTS, broken={"value < 1 << 32:": "value <= 1 << 32:", "bits |= slot": "bits = slot"}
)
def test_an_operand_that_is_accepted_decodes_to_itself(encoder, layout):
    registers = tuple(integer(f"register{at}", 12) for at in range(len(layout.registers)))
    operand = Operand(layout.kind, registers, integer("value", 72), integer("bank", 12))
    with unless_refused():
        again = decoded(layout, encoder._operand_bits(layout, operand))
    if layout.kind is Kind.INTEGER and layout.value.width == 32:  # it may be written signed or unsigned
        same = both(again.value & 0xFFFFFFFF == operand.value & 0xFFFFFFFF, operand.value < 1 << 32)
    else:
        same = again.value == operand.value
    return both(same, again.bank == operand.bank, *map(operator.eq, again.registers, registers))


@theorem(control, broken={"bits >> 14 & 63": "bits >> 14 & 31", "read << 8": "read << 9"})
def test_a_decoded_control_code_encodes_to_its_own_bits(control):
    uncached(control, "_unpack")
    return control.control_of(WORD).bits() == WORD & CONTROL_MASK


@theorem(control, broken={"(not self.yields) << 4": "self.yields << 4"})
def test_a_legal_control_code_decodes_to_itself_beside_any_instruction(control):
    uncached(control, "_unpack")
    boards = (any_of([None, integer(role, 8)]) for role in ("write", "read"))
    masks = within("wait", 0, 64), within("reuse", 0, 16), within("monitor", 0, 4)
    code = control.Control(integer("stall", 8), any_of([False, True]), *boards, *masks)
    given(codec.control_fault(OPAQUE, code) is None)
    word = WORD & BODY_MASK | code.bits()
    yield word & BODY_MASK == WORD & BODY_MASK
    yield both(*map(operator.eq, control.control_of(word), code))
