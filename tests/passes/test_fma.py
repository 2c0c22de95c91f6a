import random
from fractions import Fraction

import pytest

from sass2mlir.binary.attributes import Id
from sass2mlir.ir.lift import lift
from sass2mlir.ir.lower import lower
from sass2mlir.ir.passes import PassResult
from sass2mlir.isa.registers import File
from sass2mlir.passes.fma import Fma
from tests.support.assemble import assemble
from tests.support.routines import after, compiled, lines

END = "; STS [RZ], R8; EXIT"


@pytest.mark.parametrize(
    ("before", "expected"),
    [
        ("FMUL R6, R2, R3; FADD R8, R6, R4", "FFMA R8, R2, R3, R4"),
        ("FMUL R2, R2, R3; FADD R8, R4, R2", "FFMA R8, R2, R3, R4"),
        ("FMUL R6, R2, R3; MOV R4, 0x1; FADD R8, R6, R4", "MOV R4, 0x1; FFMA R8, R2, R3, R4"),
        ("FMUL R6, R2, R3; MOV R2, 0x1; FADD R8, R6, R4", "FFMA R8, R2, R3, R4; MOV R2, 0x1"),
        ("FMUL R6, R2, R3; FADD R8, -R6, -|R4|", "FFMA R8, -R2, R3, -|R4|"),
        ("FMUL R6, -R2, R3; FADD R8, R4, -R6", "FFMA R8, R2, R3, R4"),
        ("FMUL R6, -R2, R3; FADD R8, -|R6|, R4", "FFMA R8, -|R2|, |R3|, R4"),
        ("FMUL R6, R2, -1.5; FADD R8, |R6|, R4", "FFMA R8, |R2|, 1.5, R4"),
        ("FMUL R6, R2, R3; FADD R8, R6, 1.5", "FFMA R8, R2, R3, 1.5"),
        ("FMUL R6, R2, UR4; FADD R8, R6, R4", "FFMA R8, R2, UR4, R4"),
        ("FMUL R6, R2, R3; FADD R8, R6, -UR4", "FFMA R8, R2, R3, -UR4"),
        ("FMUL R6, R2, c[0x0][0x210]; FADD R8, R6, R4", "FFMA R8, R2, c[0x0][0x210], R4"),
        ("FMUL R6, R2, R3; FADD R8, R6, c[0x0][0x210]", "FFMA R8, R2, R3, c[0x0][0x210]"),
        ("FMUL.FTZ R6, R2, R3; FADD.FTZ.SAT R8, R6, R4", "FFMA.FTZ.SAT R8, R2, R3, R4"),
        ("FMUL.RZ R6, R2, R3; FADD.RZ R8, R6, R4", "FFMA.RZ R8, R2, R3, R4"),
        ("DMUL R6, R2, R4; DADD R8, R10, -R6", "DFMA R8, -R2, R4, R10"),
        ("DMUL R6, R2, R4; MOV R5, 0x1; DADD R8, R6, 2", "DFMA R8, R2, R4, 2; MOV R5, 0x1"),
        ("FMUL R6, R2, R3; FMUL R7, R4, R5; FADD R8, R6, R7", "FMUL R6, R2, R3; FFMA R8, R4, R5, R6"),
        (
            "FMUL R6, R2, R3; FMUL R2, R2, R5; FADD R8, R8, R4; FADD R8, R6, R8; FADD R8, R2, R8",
            "FADD R8, R8, R4; FFMA R8, R2, R3, R8; FFMA R8, R2, R5, R8",
        ),
    ],
)
def test_contracts(before, expected):
    listing, result = after(Fma(), before + END)
    assert listing == lines(expected + END)
    assert result == PassResult(expected.count("FMA"))


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("@P0 FMUL R6, R2, R3; FADD R8, R6, R4", "guarded"),
        ("FMUL R6, R2, R3; @P0 FADD R8, R6, R4", "guarded"),
        ("FMUL R6, R2, R3; FADD R8, R6, R4; STS [RZ], R6", "still needed"),
        ("FMUL R6, R2, R3; FADD R8, R6, R6", "still needed"),
        ("FMUL R6, R2, R3; FADD R8, R6, R4; @P0 MOV R6, 0x1; STS [RZ], R6", "still needed"),
        ("FMUL R6, R2, R3; FADD R8, R6, R4; @P0 BRA `on; MOV R6, 0x1; on: STS [RZ], R6", "still needed"),
        ("DMUL R6, R2, R4; DADD R8, R6, R10; STS [RZ], R7", "still needed"),
        ("FMUL R6, R2, R3; MOV R2, 0x1; MOV R4, 0x1; FADD R8, R6, R4", "neither"),
        ("FMUL R6, R2, R3; @P0 MOV R2, 0x1; STS [RZ], R8; FADD R8, R6, R4", "neither"),
        ("FMUL R6, R2, R3; MOV R2, 0x1; MOV R8, 0x1; FADD R8, R6, R4", "neither"),
        ("FMUL R6, R2, UR4; UMOV UR4, 0x1; MOV R4, 0x1; FADD R8, R6, R4", "neither"),
        ("FMUL R6, R2, R3; MOV R2, 0x1; WARPGROUP.DEPBAR.LE gsb0, 0x0; FADD R8, R6, R4", "neither"),
        ("FMUL.FTZ R6, R2, R3; FADD R8, R6, R4", "modifiers differ"),
        ("FMUL R6, R2, R3; FADD.RM R8, R6, R4", "modifiers differ"),
        ("FMUL.SAT R6, R2, R3; FADD.SAT R8, R6, R4", "modifiers differ"),
        ("FMUL.RM R6, R2, R3; FADD.RM R8, -R6, R4", "modifiers differ"),
        ("FMUL.M2 R6, R2, R3; FADD R8, R6, R4", "modifiers differ"),
        ("FMUL R6, R2, 1.5; FADD R8, R6, UR4", "only one operand that is not a register"),
        ("FMUL R6, R2, R3; @P0 EXIT; FADD R8, R6, R4", "another block"),
        ("FMUL R6, R2, R3 {monitor=1}; FADD R8, R6, R4", "still needed"),
        ("FMUL R6, R2, R3; MOV R2, 0x1; FADD R8, R6, R4 {monitor=1}", "neither"),
    ],
)
def test_declines(source, reason):
    listing, result = after(Fma(rename=0), source + END)
    assert (listing, result.edits) == (lines(source + END), 0)
    ((offset, why),) = result.declined
    assert reason in why and "ADD" in listing[offset // 16]


@pytest.mark.parametrize("between", ["@P0 MOV R2, 0x1", "USETMAXREG.DEALLOC.CTAPOOL 0x18"])
def test_no_renaming_saves_a_factor_from_a_guarded_write_or_a_new_limit(between):
    source = f"FMUL R6, R2, R3; {between}; STS [R2], R8; FADD R8, R6, R4" + END
    listing, result = after(Fma(), source)
    assert listing == lines(source) and "neither" in result.declined[0].reason


def test_declines_what_an_attribute_names():
    source = "m: FMUL R6, R2, R3; FADD R8, R6, R4" + END
    assert (
        "names" in after(Fma(), source, marks={Id.INT_WARP_WIDE_INSTR_OFFSETS: ["m"]})[1].declined[0].reason
    )


def test_half_of_a_product_is_no_product():
    source = "DMUL R6, R2, R4; MOV R7, 0x1; DADD R8, R6, R10" + END
    assert after(Fma(), source) == (lines(source), PassResult(0))


def stored(operations):
    """What straight code stores, in exact arithmetic, where contraction makes no difference."""
    held = {File.R(number): Fraction(number * 7 - 40, 11 + number) for number in range(2, 10)}
    out = []
    for operation in operations[:-1]:
        values = []
        for operand in operation.operands[1:]:
            value = held[operand.registers[0]]
            value = abs(value) if "|" in operand.marks else value
            values.append(-value if "-" in operand.marks else value)
        if operation.opcode == "STS":
            out += values
        else:
            a, b, c = [*values, 0][:3]
            held[operation.operands[0].registers[0]] = a + b if operation.opcode == "FADD" else a * b + c
    return out


def test_random_blocks_compute_the_same_real_numbers():
    rng, edits = random.Random(0), 0

    def line():
        a, b, c = (f"R{rng.randrange(2, 10)}" for _ in range(3))
        b, c = (rng.choice(["{}", "{}", "-{}", "|{}|"]).format(source) for source in (b, c))
        return rng.choices([f"FMUL {a}, {b}, {c}", f"FADD {a}, {b}, {c}", f"STS [RZ], {a}"], [5, 5, 1])[0]

    for _ in range(150):
        kernel = assemble("".join(f"{line()};" for _ in range(24)) + "STS [RZ], R2; STS [RZ], R3; EXIT")
        routine = lift(kernel)
        edits += Fma().run(routine).edits
        assert routine.handle.verify()
        rewritten = [step.operation for step in lower(routine).steps]
        assert stored(rewritten) == stored([instruction.operation for instruction in kernel.instructions])
    assert edits > 150


def test_nearly_every_pair_of_the_workloads_fits():
    results = [Fma().run(lift(kernel)) for kernel in compiled("workloads.cu", "-fmad=false").values()]
    placed = sum(result.edits for result in results)
    unplaced = sum("neither" in reason for result in results for _, reason in result.declined)
    assert placed > 900 and placed / (placed + unplaced) >= 0.96
