"""`Routine.recode`: afterwards the MLIR verifies, and lowers to what the stage gave."""

import dataclasses
import random

import pytest

from sass2mlir.codegen.allocation import scrambled
from sass2mlir.codegen.blocks import steps_by_block, with_steps
from sass2mlir.codegen.controls import fresh_controls
from sass2mlir.codegen.optimizer import KEEPING_ORDER, Tactics, optimized
from sass2mlir.codegen.scheduling.shuffling import shuffled
from sass2mlir.errors import RefusalError
from sass2mlir.ir.lift import lift
from sass2mlir.ir.lower import lower
from sass2mlir.isa.text import spell
from tests.codegen.programs import generated, timed

STAGES = {
    "controls": fresh_controls,
    "order": lambda source, intent: shuffled(source, intent, random.Random(0)),
    "registers": lambda source, intent: scrambled(source, intent, random.Random(0)),
    "all": lambda source, intent: fresh_controls(source, optimized(source, intent, Tactics(sweeps=3))),
}


def canonical(intent):
    """Lowering numbers the values afresh, so they are numbered here as they are defined."""
    defined = [value for block in intent.blocks for value in block.arguments]
    defined += [value for step in intent.steps for value in step.results]
    numbers = {value: (number, intent.registers[value]) for number, value in enumerate(defined)}
    steps = [(*s[:2], *s[3:5], *([numbers[v] for v in values] for values in s[5:])) for s in intent.steps]
    edges = [(b[:2], [(to, [numbers[v] for v in values]) for to, values in b.edges]) for b in intent.blocks]
    return steps, edges, intent.block_starts, intent.register_count


def recoded(source, stage):
    routine, given = lift(source), []
    before = lower(routine)
    edits = routine.recode(lambda *code: given.append(stage(*code)) or given[0])
    assert routine.handle.verify()
    assert canonical(lower(routine)) == canonical(given[0]) != canonical(before) and edits
    return routine


@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.parametrize("seed", range(3))
def test_the_routine_becomes_what_the_stage_gave(stage, seed):
    routine = recoded(generated(seed, length=50, nesting=0.15), STAGES[stage])
    assert [op.operation for op in routine.ops()] == [step.operation for step in lower(routine).steps]


def test_a_stage_may_add_values():
    loads = "; ".join(f"LDS.128 R{n}, [R0]; STS [R{n + 1}], R{n + 2}" for n in (4, 8, 12))
    source = timed(f"S2R R0, SR_TID.X; {loads}; STS [R4], R8; STS [R0], R12; EXIT")
    routine = recoded(
        source, lambda source, intent: optimized(source, intent, KEEPING_ORDER._replace(limit=14))
    )
    (copy, *_) = (op for op in routine.ops() if op.operation.opcode == "MOV")
    assert [spell(user.operation)[:3] for user in copy.results[0].users] == ["STS"]


def without(opcode):
    def stage(_, intent):
        listings = [[s for s in steps if s.operation.opcode != opcode] for steps in steps_by_block(intent)]
        return with_steps(intent, listings)

    return stage


def test_a_stage_may_drop_an_instruction_only_if_nothing_uses_it():
    source = timed("S2R R0, SR_TID.X; FADD R2, R0, R0; FADD R2, R2, R2; STS [R0], R0; EXIT")
    recoded(source, without("FADD"))
    with pytest.raises(RefusalError, match="still used"):
        lift(source).recode(without("S2R"))


def test_a_jump_is_not_given_other_operands():
    def stage(_, intent):
        first, _, jump = intent.steps[1:4]
        steps = tuple(step._replace(inputs=first.results) if step is jump else step for step in intent.steps)
        return dataclasses.replace(intent, steps=steps)

    source = timed("VOTE.ANY RZ, P0, PT; VOTE.ALL RZ, P0, PT; @P0 EXIT; EXIT")
    with pytest.raises(RefusalError, match="ends a block"):
        lift(source).recode(stage)


def test_a_stage_that_changes_nothing_counts_no_edit():
    assert lift(generated(0, length=10)).recode(lambda _, intent: intent) == 0
