"""Effects where `nvdisasm -plr` is wrong or silent. The evidence is how ptxas uses the registers."""

import pytest

from sass2mlir.binary.cubin import read_cubin
from sass2mlir.isa import text
from sass2mlir.isa.registers import ALL_REGISTERS, NAME_OF, PT, File, mask_of
from sass2mlir.kernel.liveness import liveness
from sass2mlir.kernel.load import decode_kernel
from tools.toolchain import KERNELS, compile_cubin


@pytest.mark.parametrize(
    ("line", "reads", "writes"),
    [
        ("P2R R2, PR, R3, 0x5", "R3 P0 P2", "R2"),
        ("P2R R2, PR, RZ, R4", "R4 P0 P1 P2 P3 P4 P5 P6", "R2"),
        ("R2P PR, R2.B1, 0x42", "R2", "P1 P6"),
        ("UP2UR UR4, UPR, URZ, 0x2", "UP1", "UR4"),
        ("UR2UP UPR, UR4, 0x3", "UR4", "UP0 UP1"),
        ("RET.REL.NODEC R20 0x0", "R20 R21", ""),
        ("CALL.REL.NOINC 0x40", "", ""),
        ("BRX R4 -0x10", "R4 R5", ""),
        ("LEPC R20, 0x20", "", "R20 R21"),
        ("BSSY B3, 0x40", "", "B3"),
        ("BSYNC B3", "B3", ""),
        ("@P1 BREAK B3", "P1 B3", "B3"),
        ("BMOV.32.CLEAR R2, B6", "B6", "R2 B6"),
        ("BMOV.32 B6, R2", "R2", "B6"),
        ("HGMMA.64x8x16.F16 R8, gdesc[UR4], RZ, !UPT", "UR4 UR5 UR6 UR7", "R8 R9"),
        ("HGMMA.64x8x16.F16 R8, R4, gdesc[UR4], R8", "R4 R5 R6 R7 UR6 UR7 R8 R9", "R8 R9"),
        ("LDGSTS.E [R2], desc[UR4][R6.64], !P1", "R2 UR4 UR5 R6 R7 P1", ""),
    ],
)
def test_reads_and_writes(line, reads, writes):
    effects = text.parse(line).effects
    assert [NAME_OF[register] for register in effects.reads] == reads.split()
    assert [NAME_OF[register] for register in effects.writes] == writes.split()


@pytest.mark.parametrize(
    ("line", "keeps"),
    [
        ("MOV R0, R1", False),
        ("@P0 MOV R0, R1", True),
        ("MOV R0, R1, 0x3", True),
        ("@!PT MOV R0, R1", True),
        ("@UP1 UMOV UR4, 0x1", True),
        ("R2UR P0, UR4, R2", False),
        ("R2UR.OR P0, UR4, R2", True),
        ("R2P PR, R2, 0x3", False),
        ("R2P PR, R2, R3", True),
    ],
)
def test_a_possible_write_keeps_the_old_value(line, keeps):
    assert text.parse(line).effects.keeps_old is keeps


def test_a_call_out_of_the_cubin_may_touch_anything():
    effects = text.parse("CALL.ABS.NOINC R2").effects
    assert effects.read_mask == effects.write_mask == ALL_REGISTERS
    assert effects.keeps_old


def test_ptxas_never_sets_the_descriptor_of_a_matrix_in_registers():
    """Were the lower pair read, it would be live on entry."""
    for function in read_cubin(compile_cubin(KERNELS / "wgmma_inflight.cu")).functions:
        kernel = decode_kernel(function)
        (product,) = {
            i.operation
            for i in kernel.instructions
            if i.operation.opcode == "HGMMA" and i.operation.effects.writes
        }
        descriptors = product.operands[2].registers[0]
        assert product.effects.read_mask & File.UR.mask == mask_of((descriptors + 2, descriptors + 3))
        assert not kernel.analysis(liveness).live_in[0] & File.UR.mask


def test_ptxas_relies_on_a_fill_predicate_after_the_copy():
    source = """extern "C" __global__ void k(int *p, int n) {
      asm volatile("{.reg .pred q; setp.gt.s32 q, %1, 7; cp.async.cg.shared.global [%1], [%0], 16, q;"
                   "cp.async.cg.shared.global [%1+4096], [%0+4096], 16, q;}"
                   :: "l"(p + 4 * threadIdx.x), "r"(n + threadIdx.x)); }"""
    (function,) = read_cubin(compile_cubin(source)).functions
    operations = [instruction.operation for instruction in decode_kernel(function).instructions]
    copy, again = (index for index, operation in enumerate(operations) if operation.opcode == "LDGSTS")
    (predicate,) = operations[copy].operands[-1].registers
    assert operations[again].operands[-1].registers == (predicate,) != (PT,)
    assert not any(predicate in operation.effects.writes for operation in operations[copy:again])
