"""The `tile` dialect: programs survive the way through text, and the verifier rejects what is no program."""

from dataclasses import replace

import pytest

from sass2mlir.errors import BadInputError
from sass2mlir.ir.tiles.lower import lower_programs
from sass2mlir.ir.tiles.printer import print_program
from sass2mlir.isa.meaning import ieee
from sass2mlir.isa.meaning.formula import BF16, F16, F32, Primitive, Rounding, join, make, number, select
from sass2mlir.launch.model import Element
from sass2mlir.launch.sidecar.model import Place
from sass2mlir.tiles.program import PRODUCT, Fp8
from sass2mlir.tiles.recovery.result import Step
from tests.support.gemm_programs import gemm
from tests.support.tile_programs import attention, constant, times

OWN_STEPS = [step for step in Step if step not in (Step.A, Step.B, Step.INPUTS)]
WITNESSES = {step: (16 * index, 0x1000 + 16 * index) for index, step in enumerate(OWN_STEPS)}


def odd_score():
    """It has each kind of detail, and constants that text could lose."""
    whole = make(Primitive.FLOAT_TO_INTEGER, 32, (PRODUCT,), (F32, True, Rounding.RZ))
    back = make(
        Primitive.INTEGER_TO_FLOAT, 32, (whole[4:20].sign_extended(32) + 3,), (False, F32, Rounding.RP)
    )
    is_small = make(Primitive.FLOAT_LESS, 1, (ieee.magnitude(PRODUCT, F32), constant(1e-45)), F32)
    half = ieee.maximum(ieee.converted(PRODUCT, F32, F16), number(0x2E66, 16), F16)
    brain = ieee.minimum(ieee.converted(PRODUCT, F32, BF16), number(0x8000, 16), BF16)
    scaled = times(times(ieee.flushed(back, F32), number(0xFF800123)), constant(1e30))
    return select(is_small, scaled ^ F32.sign, join(half, brain))


def shared_keys():
    program = attention()
    return replace(program, k=replace(program.k, pointer=Place(0, 24), batch_strides=(0, 1 << 33), start=256))


@pytest.mark.parametrize(
    "program",
    [
        attention(),
        attention(128, Element.BF16, causal=True, batch=1, heads=1, queries=77, keys=32768, cap=30),
        shared_keys(),
        replace(attention(), score=odd_score()),
    ],
    ids=["plain", "capped", "shared keys", "odd score"],
)
def test_a_program_comes_back_from_its_text(program):
    assert lower_programs(print_program('a "é"\\', program, WITNESSES)) == [('a "é"\\', program, WITNESSES)]


def test_a_file_holds_several_programs():
    programs = attention(), attention(causal=True)
    text = "".join(print_program("k", each, WITNESSES, str(index)) for index, each in enumerate(programs))
    assert tuple(each.program for each in lower_programs(text)) == programs


def test_an_edit_of_the_text_is_followed():
    text = print_program("k", attention(causal=True), {}).replace("diagonal = 0", "diagonal = 5")
    assert lower_programs(text)[0].program == replace(attention(), diagonal=5)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("version = 1", "version = 2", "format version 2"),
        ('"tile.mask"(%score)', '"tile.mask"(%product)', "must take result 0 of tile.score"),
        ("(%top, %mass,", "(%mass, %top,", "must take result 0 of tile.softmax"),
        ("diagonal = 0", "diagonal = -1", "not negative"),
        ("diagonal", "diagonl", "unknown attribute `diagonl`"),
        ("rate = ", "rate = -", "must be positive"),
        ("rate = ", "pace = ", "rate"),
        ("256x320x", "256x321x", "must be 2x2x256x320xf32"),
        ("256x320xf16", "256x320xbf16", "must be 2x2x320x64xbf16"),
        ("[128, ", "[", "a stride for each dimension"),
        ('"tanh"', '"erf"', "`function` cannot be"),
        ('source = "f32"', 'source = "f64"', "widths"),
        ("tile.round", "tile.truncate", "tile.truncate"),
        ("{mask = ", "{masks = ", "`witnesses` must"),
    ],
)
def test_the_verifier_names_the_fault(old, new, message):
    text = print_program("k", replace(attention(keys=320, cap=30), diagonal=0), WITNESSES)
    assert old in text
    with pytest.raises(BadInputError, match=message):
        lower_programs(text.replace(old, new))


GEMM = gemm(24, 40, 64, layout="mk", batch=(3,), inputs=[(1, 40), (24, 40)])


@pytest.mark.parametrize("program", [GEMM, replace(gemm(element=Fp8.E4M3), b=gemm(element=Fp8.E5M2).b)])
def test_a_gemm_comes_back_from_its_text(program):
    assert lower_programs(print_program("k", program, {})) == [("k", program, {})]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("3x1x40xf16", "3x2x40xf16", "must be 3x24x40xf16"),
        ("3x1x40xf16", "3x1x40xbf16", "must be 3x1x40xf16"),
        ("3x64x24xf16", "3x64x32xf16", "must be 3x32x64xf16"),
        ("3x40x64xf16", "3x40x64xbf16", "must be 3x40x64xf16"),
        ("3x24x40xf32", "3x24x48xf32", "must be 3x24x40xf32"),
    ],
)
def test_the_verifier_names_the_fault_of_a_gemm(old, new, message):
    with pytest.raises(BadInputError, match=message):
        lower_programs(print_program("k", GEMM, {}).replace(old, new))
