import pytest

from sass2mlir.binary.attributes import Id
from sass2mlir.ir.passes import PassResult
from sass2mlir.passes.dce import Dce
from tests.support.routines import after, lines


@pytest.mark.parametrize(
    ("source", "left"),
    [
        ("MOV R2, 0x1; FADD R3, R2, R2; @P0 FMUL R3, R3, R2; EXIT", "EXIT"),
        ("MOV R2, 0x1; MOV R2, 0x2; STS [RZ], R2; EXIT", "MOV STS EXIT"),
        ("MOV R2, 0x0; loop: IADD3 R2, R2, 0x1, RZ; @P0 BRA `loop; EXIT", "BRA EXIT"),
        ("MOV R2, 0x1; @P0 BRA `end; MOV R2, 0x2; end: MOV R3, R2; EXIT", "BRA EXIT"),
        ("BRA `b; a: MOV R3, R2; EXIT; b: MOV R2, 0x1; BRA `a", "BRA EXIT BRA"),
    ],
)
def test_removes(source, left):
    listing, result = after(Dce(), source)
    assert [line.removeprefix("@P0 ").split()[0] for line in listing] == left.split()
    assert result.edits == len(lines(source)) - len(listing)


@pytest.mark.parametrize(
    "source",
    [
        "MOV R2, 0x1; @P0 MOV R2, 0x2; STS [RZ], R2; EXIT",
        "MOV R2, 0x1; MOV R3, 0x2; LDG.E R4, desc[UR4][R2.64]; EXIT",
        "IADD3 R2, P0, R2, R3, RZ; @P0 EXIT; EXIT",
        "LDC R1, c[0x0][0x28]; NOP; EXIT",
        "CS2R R2, SR_CLOCKLO; SHFL.BFLY PT, R4, R5, 0x1, 0x1f; EXIT",
        "MOV R2, 0x1 {monitor=1}; EXIT",
        "MOV R2, 0x1; .word 0xffffffffffffffffffffffffffffffff; EXIT",
        "EXIT; MOV R2, 0x1; end: BRA `end",
        # The threads that wait at `other` share UR4 with those that write it.
        "S2R R2, SR_TID.X; ISETP.NE.AND P0, PT, R2, RZ, PT; @P0 BRA `other; UMOV UR4, 0x1; EXIT;"
        "other: STS [UR4], R2; EXIT",
    ],
)
def test_keeps(source):
    assert after(Dce(), source) == (lines(source), PassResult(0))


def test_keeps_what_an_attribute_names_and_what_that_reads():
    source = "MOV R2, 0x1; marked: MOV R3, R2; EXIT"
    assert after(Dce(), source, marks={Id.INT_WARP_WIDE_INSTR_OFFSETS: ["marked"]})[1].edits == 0


def test_keeps_what_a_caller_outside_may_read():
    source = "MOV R4, 0x1; MOV R5, 0x2; MOV R4, R5; RET.ABS.NODEC R20 0x0"
    assert after(Dce(), source, is_entry=False)[0][:-1] == ["MOV R5, 0x2", "MOV R4, R5"]


def test_a_dead_result_in_a_collective_stretch_stays():
    stretch = "WARPSYNC.COLLECTIVE.ALL `end; SHF.R.U32 R9, R9, 0x10, RZ; ENDCOLLECTIVE; end: EXIT"
    assert after(Dce(), stretch)[1].edits == 0
    assert after(Dce(), "SHF.R.U32 R9, R9, 0x10, RZ; EXIT")[1].edits == 1
