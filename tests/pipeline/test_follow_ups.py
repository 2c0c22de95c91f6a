"""What the transaction does after a pass, and what `tune` is given to try."""

import dataclasses
from itertools import islice

import pytest

from sass2mlir.passes.dce import Dce
from sass2mlir.passes.schedule import Schedule
from sass2mlir.pipeline.recipes import recipes
from sass2mlir.pipeline.registry import FOLLOW_UPS
from sass2mlir.pipeline.transaction import Plan, rewrite_kernel
from tests.codegen.programs import accepted, timed


@pytest.mark.parametrize(("dead", "names"), [(1, ["dce"]), (3, ["dce", "copies", "schedule"])])
def test_follow_ups_run_only_on_a_kernel_that_was_thinned_out(dead, names):
    source = "; ".join(["S2R R0, SR_TID.X", *["MOV R2, R0"] * dead, *["STS [R0], R0"] * 50, "EXIT"])
    report = rewrite_kernel(Plan((Dce(),), follow_ups=FOLLOW_UPS), timed(source).function)
    assert [each.name for each in report.passes] == names and not report.has_refusal


def test_controls_that_cannot_be_mended_are_assigned_afresh():
    source = """S2R R0, SR_TID.X; LDS.128 R4, [R0]; HMMA.16816.F32 R4, R4, R6, RZ {stall=15 wait=0}
        MOV R2, R0; MOV R3, R0; STS [R0], R4; EXIT"""
    opcodes = [operation.opcode for operation, _, _ in accepted(timed(source), Dce()).instructions]
    assert opcodes[3:6] == ["HMMA", "NOP", "STS"]


def test_recipes_follow_the_seed_and_try_the_counts_at_which_another_block_fits():
    function = dataclasses.replace(timed("EXIT").function, register_count=72)
    first, again, other = (list(islice(recipes(function, ((256, 1, 1),), seed), 20)) for seed in (1, 1, 2))
    assert first == again != other
    # 65,536 registers hold three blocks at 72 a thread, four at 64 and five at 48.
    assert first[:3] == [(Schedule(),), (Schedule(max=64),), (Schedule(max=48),)]
