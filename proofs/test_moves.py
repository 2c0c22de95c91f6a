"""The exact peepholes: what `moved` calls a move is one, and forwarding and commuting keep every bit."""

from itertools import product

import z3

from proofs.arithmetic import is_identical
from proofs.integers import Int, bits_of
from proofs.paths import any_of, given, uncached
from proofs.programs import (
    FLUSHINGS,
    ROUNDINGS,
    SATURATIONS,
    SIGNS,
    in_z3,
    initial,
    operation,
    result_of,
    rewritten,
    spellings,
)
from proofs.theorem import on_floats, theorem
from sass2mlir.codegen import commutation
from sass2mlir.isa import codec
from sass2mlir.isa.fields import Field
from sass2mlir.isa.forms import GUARD_FIELD, forms
from sass2mlir.isa.meaning.formula import Primitive, make, number
from sass2mlir.isa.operation import Kind
from sass2mlir.isa.registers import NAME_OF, File
from sass2mlir.kernel import moves
from sass2mlir.kernel.intent import Step
from sass2mlir.passes.copies import forwarding

IMMEDIATES = (0, 0x3, 0xF, 0x80000010)


def operations_of(form):
    """Each modifier and mark, each source a register of its own or the constant one, and a few immediates."""
    parts = [(choice.field, choice.options) for choice in form.choices] + [(GUARD_FIELD, [7])]
    for place, layout in enumerate(form.operands):
        parts += [(slot.field, [place] + [slot.file.size - 1] * (place > 0)) for slot in layout.registers]
        parts.append((layout.value, IMMEDIATES if layout.kind is Kind.INTEGER else [0x210]))
    blank = form.blank & ~sum(field.mask for field, _ in parts)
    for bits in product(*({bits_in(field, value) for value in values} for field, values in parts)):
        yield codec.decode(blank | sum(bits))


def bits_in(field, value):
    return Field(field.runs).place(value % (1 << field.width))


def value_of(operand):
    if operand.kind is Kind.CONSTANT:
        return make(Primitive.CONSTANT, 32, (number(operand.value),), operand.bank)
    return initial(NAME_OF[operand.registers[0]]) if operand.registers else number(operand.value)


@theorem(
    moves,
    cases=("MOV", "UMOV", "IMAD"),
    broken={"source is None or source.marks": "source is None", "is_zero(left) or is_zero(right)": "True"},
)
def test_an_integer_move_copies_its_source(moves, opcode):
    """`cx[...]` has no meaning to compare with."""
    form = any_of(it for it in forms().named(opcode) if all(o.kind is not Kind.BINDLESS for o in it.operands))
    for move in operations_of(form):
        if source := moves.moved(move):
            yield is_identical(result_of([move]), value_of(source))


@theorem(
    moves,
    broken={"<= 0x7C00": "<= 0x7C01", '(("-",), ())': "((), ())"},
    solver=on_floats,
)
def test_a_move_through_the_half_precision_pipe_gives_its_two_immediates(moves):
    left, right = any_of(product(SIGNS, repeat=2))
    modifiers, register = any_of([("", "RZ"), (".MMA", "RZ"), (".MMA", "R2"), (".MMA.FTZ", "RZ")])
    sample = operation(f"HFMA2{modifiers} R0, {left.format('RZ')}, {right.format(register)}, 3, 5")
    # The two immediates become symbols, in the operation and in its formula.
    halves = {number(half.value, 16): make(Primitive.READ, 16, (), half) for half in sample.operands[3:]}
    high, low = (
        half._replace(value=Int(z3.ZeroExt(1, in_z3(symbol))))
        for half, symbol in zip(sample.operands[3:], halves.values(), strict=True)
    )
    uncached(moves, "moved")
    source = moves.moved(sample._replace(operands=(*sample.operands[:3], high, low)))
    given(source is not None)
    return in_z3(rewritten(result_of([sample]), lambda node, _: halves.get(node))) == bits_of(
        source.value, 32
    )


@theorem(
    forwarding,
    cases=(
        "FADD R0, {}, R4",
        "FMUL.RM R0, R4, {}",
        "FFMA.FTZ R0, R4, R5, {}",
        "FMUL R0, {}, R8",
        "MUFU.EX2 R0, {}",
    ),
    broken={'if "|" in outer or not inner': "if not inner", '!= ("-" in inner)': 'or ("-" in inner)'},
)
def test_a_float_reader_of_a_signed_copy_may_read_its_source(forwarding, reader):
    inner, outer = any_of(product(SIGNS, repeat=2))
    yield from is_forwarded(
        forwarding, f"FSEL R8, RZ, {inner.format('R2')}, !PT", 2, reader.format(outer.format("R8"))
    )


@theorem(
    forwarding,
    cases=(
        "IADD3 R0, -R8, R8, R5",
        "IMAD.WIDE R0, R8, R4, R6",
        "LOP3.LUT R0, R5, R8, R4, 0x96, !PT",
        "HADD2 R0, -R8.H1_H1, R4",
    ),
    broken={"if not is_plain and not _reads_floats(operation)": "if False"},
)
def test_any_other_reader_may_read_only_the_source_of_a_plain_copy(forwarding, reader):
    copy, operand = any_of(
        [("MOV R8, R2", 1), ("IMAD.MOV.U32 R8, RZ, RZ, R2", 3), ("FSEL R8, RZ, -R2, !PT", 2)]
    )
    yield from is_forwarded(forwarding, copy, operand, reader)


def is_forwarded(forwarding, copy, operand, reader):
    copy, reader = operation(copy), operation(reader)
    edited = forwarding._substituted(reader, File.R(8), moves.data_operands(copy)[operand])
    given(edited is not None)
    yield is_identical(result_of([copy, reader]), result_of([edited]))


def is_commuted(commutation, source):
    """Each value is numbered as its register is."""
    before = operation(source)
    after = commutation.commuted(Step(before, None, None, None, None, before.effects.reads, (), ()))
    given(after is not None)
    yield after.operation != before and after.inputs == after.operation.effects.reads
    yield is_identical(result_of([before]), result_of([after.operation]))


@theorem(
    commutation, broken={"second, first, *rest)": "second, *rest, first)", '("FADD",': '("DADD", "FADD",'}
)
def test_commuting_keeps_every_bit_under_every_sign(commutation):
    opcode, a, b = any_of(product(spellings("FD", ("ADD", "MUL", "FMA")), SIGNS, SIGNS))
    addend = ", -R6" * opcode.endswith("FMA")
    yield from is_commuted(commutation, f"{opcode} R0, {a.format('R2')}, {b.format('R4')}{addend}")


@theorem(commutation, cases=("FADD", "FMUL", "FFMA"), broken={".index(1)": ".index(1) * 0"})
def test_commuting_keeps_every_bit_under_every_modifier_but_a_scale(commutation, opcode):
    modifiers = any_of(spellings(FLUSHINGS[: 2 + (opcode != "FADD")], ROUNDINGS, SATURATIONS))
    yield from is_commuted(commutation, f"@!P0 {opcode}{modifiers} R0, -R2, R4" + ", R6" * (opcode == "FFMA"))
