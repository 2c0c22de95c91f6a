"""Control codes from scratch, where something other than a register's latency decides them."""

import pytest

from sass2mlir.binary.cubin import read_cubin
from sass2mlir.kernel.load import decode_kernel
from sass2mlir.passes.rename import Rename
from sass2mlir.passes.resched import Resched
from sass2mlir.passes.schedule import Schedule
from sass2mlir.passes.shuffle import Shuffle
from tests.codegen.programs import accepted, attempt, timed
from tests.support.intents import index_of
from tools.toolchain import compile_cubin

ACQUIRE = """extern "C" __global__ void k(int *data, int *out, unsigned flag) {
  int ready;
  asm volatile("ld.acquire.cta.shared.u32 %0, [%1];" : "=r"(ready) : "r"(flag) : "memory");
  int value = *data;
  *out = ready ? value : 7;
}"""


def is_awaited(kernel, first, second, role):
    """Whether some wait up to the instruction at `second` is on that scoreboard of the one at `first`."""
    board = getattr(kernel.instructions[first].control, f"{role}_scoreboard")
    between = kernel.instructions[first + 1 : second + 1]
    return board is not None and any(control.wait >> board & 1 for _, control, _ in between)


def test_a_nop_lengthens_the_stall_after_an_hmma():
    source = """S2R R0, SR_TID.X; LDS.128 R4, [R0]; HMMA.16816.F32 R4, R4, R6, RZ {stall=15 wait=0}
        @!UPT UIADD3 URZ, URZ, URZ, URZ; FADD R4, R4, R5; STS [R0], R4; EXIT"""
    kernel = accepted(timed(source), Resched())
    product, idle, add = kernel.instructions[index_of(kernel, "HMMA") :][:3]
    assert (idle.operation.opcode, add.operation.opcode) == ("NOP", "FADD")
    assert product.control.stall == 15 and 0 < idle.control.stall < 15


@pytest.mark.parametrize("step", [Resched(), Schedule(), Shuffle(), Rename()], ids=lambda step: step.name)
def test_an_acquire_of_shared_memory_still_waits_for_its_load(step):
    source = decode_kernel(read_cubin(compile_cubin(ACQUIRE)).functions[0])
    for kernel in (source, accepted(source, step)):
        assert is_awaited(kernel, index_of(kernel, "LDS"), index_of(kernel, "LDG"), "write")


def test_a_load_that_was_overtaken_has_read_where_the_other_stood_for_it():
    source = """S2R R0, SR_TID.X; LDSM.16.M88 R4, [R0] {stall=4 write=2 wait=0}
        LDL R5, [R1] {stall=4 write=3 read=4}
        MEMBAR.ALL.CTA {stall=15 wait=4}; STS [R4], R5 {stall=15 wait=2,3}; EXIT"""
    kernels = (accepted(timed(source), Shuffle(seed)) for seed in range(20))
    kernel = next(kernel for kernel in kernels if index_of(kernel, "LDL") < index_of(kernel, "LDSM"))
    assert is_awaited(kernel, index_of(kernel, "LDSM"), index_of(kernel, "MEMBAR"), "read")


def test_registers_are_not_given_up_while_they_are_being_read():
    source = "S2R R40, SR_TID.X; POPC R2, R40; USETMAXREG.DEALLOC.CTAPOOL 0x18; STS [R2], R2; EXIT"
    kernel = accepted(timed(source, register_count=48), Resched())
    span = index_of(kernel, "POPC"), index_of(kernel, "USETMAXREG")
    assert is_awaited(kernel, *span, "read") or is_awaited(kernel, *span, "write")


@pytest.mark.parametrize("step", [Resched(), Schedule(), Shuffle(), Rename()], ids=lambda step: step.name)
def test_a_refusal_names_the_instruction_that_is_not_modelled(step):
    source = """S2R R0, SR_TID.X; @!UPT UIADD3 URZ, URZ, URZ, URZ; ISETP.NE.AND P0, PT, R0, RZ, PT; @P0 EXIT
        CS2R R2, SRZ; CLMAD.LO R2, R2, R2, R2; STS [R0], R2; EXIT"""
    reason, (place,) = attempt(timed(source), step)[1].refusal
    assert reason == "the timing of CLMAD is not modelled" and place.text.startswith("CLMAD")
