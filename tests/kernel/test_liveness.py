import pytest

from sass2mlir.binary.cubin import read_cubin
from sass2mlir.isa.registers import ALL_REGISTERS, REGISTER_NAMED, File, mask_of
from sass2mlir.kernel.flow import control_flow
from sass2mlir.kernel.liveness import liveness
from sass2mlir.kernel.load import decode_kernel
from sass2mlir.kernel.warp import divergent_regions, parked_uniforms
from tests.support.assemble import assemble
from tools.toolchain import KERNELS, compile_cubin

DIAMOND = """
    {condition}; ISETP.NE.AND P0, PT, R2, RZ, PT; {setup}; @P0 BRA `other
    UMOV UR4, 0x1; {leave}; BRA `join
    other: MOV R0, UR4
    join: {join}
    after: STS [R0], R0; EXIT
"""
USUAL = {"condition": "S2R R2, SR_TID.X", "setup": "BSSY B0, `after", "leave": "NOP", "join": "BSYNC B0"}


def is_read_later(kernel, block, register):
    blocks, pending, seen = kernel.analysis(control_flow).blocks, [block], {block}
    while pending:
        current = blocks[pending.pop()]
        for operation, _, _ in kernel.instructions[current.start : current.end]:
            if register in operation.effects.reads:
                return True
            if register in operation.effects.writes and not operation.effects.keeps_old:
                break
        else:
            pending += set(current.successors) - seen
            seen.update(current.successors)
    return False


def test_liveness_agrees_with_a_search_for_each_register():
    registers = [*map(File.R, range(24)), *map(File.UR, range(4, 8)), *map(File.P, range(3)), File.B(0)]
    for function in read_cubin(compile_cubin(KERNELS / "control_flow.cu")).functions:
        kernel = decode_kernel(function)
        assert not kernel.analysis(control_flow).escapes or function.constants
        for block, live in enumerate(kernel.analysis(liveness).live_in):
            expected = mask_of(register for register in registers if is_read_later(kernel, block, register))
            assert live & mask_of(registers) == expected, (function.name, block)


def test_a_device_function_keeps_everything_for_its_caller():
    kernel = assemble("MOV R4, RZ; @P0 BRA `a; a: MOV R5, RZ; RET.ABS.NODEC R20 0x0", is_entry=False)
    live_in, live_out = kernel.analysis(liveness)
    assert live_in == (ALL_REGISTERS, ALL_REGISTERS & ~(1 << File.R(5)))
    assert live_out[1] == ALL_REGISTERS


@pytest.mark.parametrize(
    ("changes", "apart"),
    [
        ({}, (1, 2, 3)),
        ({"condition": "S2R R2, SR_CTAID.X"}, ()),
        ({"condition": "S2R R2, SR_TID.X; SHFL.IDX PT, R2, R2, RZ, 0x1f"}, ()),
        ({"condition": "MOV R2, RZ; LDL R2, [R2]"}, (1, 2, 3)),
        ({"leave": "@P1 BREAK B0"}, (1, 2, 3, 4)),
        ({"setup": "BSSY B1, `after"}, (1, 2, 3, 4)),
    ],
)
def test_where_the_warp_may_be_apart(changes, apart):
    regions = assemble(DIAMOND.format(**USUAL | changes)).analysis(divergent_regions)
    assert tuple(block for region in regions for block in region.blocks) == apart


def test_a_value_set_on_one_side_makes_a_later_branch_diverge():
    later = "BSYNC B0; after: ISETP.NE.AND P1, PT, R3, RZ, PT; @P1 BRA `end; NOP; end: EXIT"
    source = """S2R R2, SR_TID.X; MOV R3, RZ; ISETP.NE.AND P0, PT, R2, RZ, PT
        BSSY B0, `after; @P0 BRA `join; {}; join: """
    for side, count in (("NOP", 1), ("MOV R3, 0x1", 2)):
        assert len(assemble(source.format(side) + later).analysis(divergent_regions)) == count


def test_a_uniform_register_is_live_for_the_threads_that_are_parked():
    kernel, bit = assemble(DIAMOND.format(**USUAL)), 1 << REGISTER_NAMED["UR4"]
    assert not kernel.analysis(liveness).live_out[1] & bit
    assert kernel.analysis(parked_uniforms) == (0, bit, bit, bit, 0)
    (region,) = kernel.analysis(divergent_regions)
    block_of = kernel.analysis(control_flow).block_of
    assert {1, 2} <= {block_of[index] for index in region.resumes}
    assert 3 in {block_of[index] for index in region.parks}
