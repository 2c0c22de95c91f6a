"""Edits that leave one thread's registers right and are wrong all the same. None may be published."""

from dataclasses import dataclass

import pytest

from sass2mlir.ir.passes import Pass, PassResult
from sass2mlir.passes.dce import Dce
from sass2mlir.pipeline.transaction import Plan, rewrite_kernel
from tests.support.assemble import assemble

START = (
    "LDC R1, c[0x0][0x28] {stall=15 write=1}; S2R R2, SR_TID.X {stall=15 write=0}; NOP {stall=15 wait=0,1}"
)
END = "EXIT {stall=15}; end: BRA `end"


def rewrite(listing, step):
    return rewrite_kernel(Plan((step,)), assemble(f"{START}; {listing}; {END}").function)


def refusal(listing, edit):
    @dataclass(frozen=True)
    class Edit(Pass):
        name = "edit"

        def run(self, routine):
            edit(lambda opcode: [op for op in routine.ops() if op.operation.opcode == opcode])
            return PassResult(1)

    return rewrite(listing, Edit()).passes[0].refusal.reason


def remake(op):
    op.insert_before(op.operation)
    op.discard()


@pytest.mark.parametrize(
    ("listing", "opcode", "cause"),
    [
        ("MEMBAR.ALL.CTA {stall=6 read=0}; STS [R2], R2 {stall=15 wait=0}", "STS", "may order memory"),
        ("LDGDEPBAR {stall=15 write=0}; DEPBAR.LE SB0, 0x0 {stall=15}", "LDGDEPBAR", "must be given"),
    ],
)
def test_an_effect_made_anew_would_lose_the_waits_that_order_it(listing, opcode, cause):
    assert cause in refusal(listing, lambda find: remake(find(opcode)[0]))


def test_a_dead_shuffle_may_signal_for_the_load_before_it():
    listing = """LDS R4, [R2] {stall=4}; SHFL.IDX PT, R5, R2, RZ, 0x1f {stall=4 write=0}
        STS [R2+0x400], R2 {stall=15 wait=0}; STS [R2+0x800], R4 {stall=15}"""
    assert "may order memory" in refusal(listing, lambda find: find("SHFL")[0].discard())


def test_an_unused_load_of_shared_memory_may_be_volatile():
    assert "equivalence is violated" in refusal(
        "LDS R4, [R2] {stall=15}", lambda find: find("LDS")[0].discard()
    )


def test_a_uniform_register_is_not_read_again_after_a_divergent_loop():
    """Threads that left early would see the count of those that stayed."""
    listing = """UMOV UR4, 0x0 {stall=15}; BSSY B0, `done {stall=15}
        loop: UIADD3 UR4, UR4, 0x1, URZ {stall=15}; MOV R0, UR4 {stall=15}
        ISETP.LE.AND P0, PT, R0, R2, PT {stall=15}; @P0 BRA `loop {stall=15}; BSYNC B0 {stall=15}
        done: STS [R2], R0 {stall=15}"""

    def copy_again(find):
        (copy,), (store,) = find("MOV"), find("STS")
        again = store.insert_before(copy.operation, reading=copy.operands)
        store.replace(store.operation, reading=again.results)

    assert "waiting threads now read UR4" in refusal(listing, copy_again)


def test_a_masked_move_does_not_kill_the_value_under_it():
    listing = "MOV R0, 0x11223344 {stall=15}; MOV R0, R2, %s {stall=15}; STS [R2], R0 {stall=15}"
    assert [rewrite(listing % mask, Dce()).passes[0].edits for mask in ("0xf", "0x3")] == [1, 0]
