import random
from dataclasses import replace

import pytest

from sass2mlir.binary.attributes import SIZED, Id, pack_words
from sass2mlir.binary.function import Attribute
from sass2mlir.contracts import equivalence, predication
from sass2mlir.contracts.verdict import Edit, Subject
from sass2mlir.emit.emitter import emit
from sass2mlir.ir.lift import lift
from sass2mlir.ir.lower import lower
from sass2mlir.isa.control import Control
from sass2mlir.kernel.load import decode_kernel
from sass2mlir.passes.copies import Copies
from tests.support.assemble import assemble
from tests.support.routines import after, lines

END = "\n STS [RZ], R8; EXIT"
SKIP = "@P0 BRA `on; {}; on:"


@pytest.mark.parametrize(
    ("before", "expected"),
    [
        ("MOV R8, R8", ""),
        ("@P0 IMAD.MOV.U32 R8, RZ, RZ, R8", ""),
        ("MOV R8, 0x5; STS [R2], R8; IMAD.MOV.U32 R8, RZ, RZ, 0x5", "MOV R8, 0x5; STS [R2], R8"),
        ("MOV R4, R8; STS [R2], R4; MOV R8, R4", "MOV R4, R8; STS [R2], R4"),
        ("MOV R4, R2; FADD R8, -R4, |R4|", "FADD R8, -R2, |R2|"),
        ("MOV R4, R2; MOV R5, R4; HADD2 R8, R5.H0_H0, R3", "HADD2 R8, R2.H0_H0, R3"),
        ("MOV R4, R8; FADD R8, R4, R3", "FADD R8, R8, R3"),
        ("@P0 MOV R4, R2; @P0 FADD R8, R4, R3", "@P0 FADD R8, R2, R3"),
        (
            f"MOV R4, R2; {SKIP.format('STS [R3], R2')} FADD R8, R4, R3",
            f"{SKIP.format('STS [R3], R2')} FADD R8, R2, R3",
        ),
        ("MOV R4, R2; l: FADD R8, R8, R4; @P0 BRA `l", "l: FADD R8, R8, R2; @P0 BRA `l"),
    ],
)
def test_removes(before, expected):
    listing, result = after(Copies(), before + END)
    assert listing == lines(expected + END) and result.edits > 0


@pytest.mark.parametrize(
    "source",
    [
        "MOV R4, R2; IADD3 R2, R2, 0x1, RZ; FADD R8, R4, R2",
        f"MOV R4, R2; {SKIP.format('MOV R2, 0x1')} FADD R8, R4, R2",
        f"MOV R4, R2; {SKIP.format('MOV R4, 0x1')} FADD R8, R4, R2",
        "MOV R4, R2; l: FADD R8, R8, R4; IADD3 R2, R2, 0x1, RZ; STS [R3], R2; @P0 BRA `l",
        "MOV R4, R2; USETMAXREG.DEALLOC.CTAPOOL 0x18; FADD R8, R4, R3",
        "@P0 MOV R4, R2; FADD R8, R4, R3",
        "@P0 MOV R8, 0x5; STS [R2], R8; @P1 MOV R8, 0x5",
        "MOV R8, 0x5; STS [R2], R8; @P0 IADD3 R8, R8, 0x1, RZ; STS [R2], R8; MOV R8, 0x5",
        "MOV R8, R2; @P0 FADD R8, R8, R3",
        "MOV R4, R2; DADD R8, R4, R6",  # part of a tuple
        "MOV R8, R2",  # a store holds what it reads
        "MOV R5, R2; FFMA R8, R5, R4, R6",  # three operands from one bank
        "MOV R4, R2 {monitor=1}; FADD R8, R4, R3",
    ],
)
def test_keeps(source):
    listing, result = after(Copies(), source + END)
    assert (listing, result.edits) == (lines(source + END), 0)


def test_keeps_a_register_that_an_attribute_names():
    source = "MOV R4, R2; LOP3.LUT R6, R4, 0xfffffffd, RZ, 0xc0, !PT; LD.E R8, [R6]" + END
    names = Attribute(SIZED, Id.ATOM16_EMUL_INSTR_REG_MAP, pack_words((0x20, 4)))
    assert [after(Copies(), source, attributes=each)[1].edits for each in ((), (names,))] == [1, 0]


def test_random_programs_satisfy_the_contracts():
    chance, edits = random.Random(0), 0

    def block():
        for _ in range(6):
            a, b, c = (f"R{chance.randrange(2, 8)}" for _ in range(3))
            lines = [f"MOV {a}, {b}", f"MOV {a}, 0x1", f"FADD {a}, {b}, {c}", f"STS [RZ], {a}"]
            yield chance.choice(["", "", "", "@P1 "]) + chance.choices(lines, [4, 1, 4, 1])[0] + ";"

    for _ in range(50):
        pieces = ("".join(block()) for _ in range(4))
        kernel = assemble("{} l: {} @P0 BRA `on; {} on: {} @P2 BRA `l; STS [RZ], R2; EXIT".format(*pieces))
        routine = lift(kernel)
        edits += Copies().run(routine).edits
        intent = lower(routine)
        intent = replace(intent, steps=tuple(step._replace(control=Control()) for step in intent.steps))
        subject = Subject(decode_kernel(emit(kernel, intent)), Edit(kernel, intent))
        assert [contract.check(subject).outcome for contract in (predication, equivalence)] == ["proved"] * 2
    assert edits > 250
