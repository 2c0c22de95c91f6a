"""The normal form on which the theorems about sums and products stand, in small formats."""

import numpy as np

from proofs import arithmetic
from proofs.paths import any_of
from proofs.programs import holds, program, result_of
from proofs.theorem import on_floats, theorem
from sass2mlir.isa.meaning.formula import F64, Format, Formula, Primitive, Rounding, join, make
from sass2mlir.isa.meaning.ieee import is_nan
from sass2mlir.machine.lanes import compile_formula

FLUSHED = (Primitive.FLUSHED_MULTIPLY, Primitive.FLUSHED_FUSED)
IEEE = [primitive for primitive in arithmetic.ROUNDED if primitive not in FLUSHED]


def is_kept(arithmetic, primitive, format):
    detail, count = (format, any_of(Rounding)), 3 if primitive in arithmetic.PRODUCTS else 2
    arguments = make(Primitive.READ, 32, (), 0).parts(format.width)[:count]

    def compute(*values):
        return make(primitive, format.width, tuple(join(*value) for value in values), detail)

    normal = arithmetic.normal_form(primitive, arguments, detail, compute)
    return normal.equals(make(primitive, format.width, tuple(arguments), detail))


@theorem(arithmetic, cases=IEEE, broken={"(Rounding.RM, Rounding.RP)": "(Rounding.RM,)"}, solver=on_floats)
def test_the_normal_form_keeps_every_bit(arithmetic, primitive):
    return holds(is_kept(arithmetic, primitive, Format(3, 2)))


@theorem(arithmetic, cases=FLUSHED, broken={"sign += other_sign": "sign |= other_sign"})
def test_the_normal_form_keeps_every_bit_of_a_flushed_product(arithmetic, primitive):
    """z3 is too slow on these, so the emulator tries each pair of FP8 factors, with a few addends."""
    addends = np.array([0x80, 0x04, 0xBD, 0xFF] if primitive in arithmetic.PRODUCTS else [0], np.uint32)
    inputs = (addends[:, None] << 16 | np.arange(1 << 16, dtype=np.uint32)).ravel()
    claim = Formula((is_kept(arithmetic, primitive, Format(5, 2)),))
    return bool(compile_formula(claim)([inputs], [inputs], None)[0].all())


@theorem(
    arithmetic,
    cases=("DADD R0, -R2, |R4|", "DMUL R0, -R2, |R4|", "DFMA R0, -R2, |R4|, -|R6|"),
    broken={"arms[2] if": "arms[1] if"},
)
def test_a_payload_is_all_that_a_double_loses(arithmetic, source):
    result = result_of(program(source))
    whole, bare = map(arithmetic.abstracted, (result, arithmetic.without_payloads(result)))
    return holds(whole.equals(bare) | is_nan(whole, F64) & is_nan(bare, F64))


@theorem(arithmetic, broken={"value[format.fraction : -1]": "value[format.fraction : -2]"})
def test_keeping_signs_apart_changes_no_selection_and_no_flushing(arithmetic):
    result = result_of(program("FSEL.FTZ R0, -R2, |R4|, P0"))
    return holds(arithmetic.abstracted(result).equals(result))
