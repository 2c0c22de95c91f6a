import gc
import random

import pytest
from torch_mlir import ir

from sass2mlir.errors import RefusalError
from sass2mlir.ir.lift import lift
from sass2mlir.ir.lower import lower
from sass2mlir.isa.registers import NAME_OF
from sass2mlir.kernel.flow import control_flow
from sass2mlir.kernel.references import references
from tests.support.assemble import assemble
from tests.support.routines import varied_kernels

ENTRY = -1
OPAQUE = ".word 0xffffffffffffffffffffffffffffffff"


def reaching_writers(kernel):
    """Brute force: from each read, walk back an instruction at a time to every write that can reach it."""
    flow = kernel.analysis(control_flow)
    before = {}
    for number in flow.order:
        block = flow.blocks[number]
        before |= {index: [index - 1] for index in range(block.start + 1, block.end)}
        sources = [flow.blocks[source].end - 1 for source in block.predecessors if source in flow.order]
        before[block.start] = sources + [ENTRY] * (number in flow.entries)

    def writers(index, register):
        found, seen, pending = set(), set(), list(before[index])
        while pending:
            if (at := pending.pop()) in seen:
                continue
            seen.add(at)
            if at == ENTRY or register in kernel.instructions[at].operation.effects.writes:
                found.add(at)
            else:
                pending += before[at]
        return found

    return before, writers


def incoming_values(intent):
    incoming = {}
    for block in intent.blocks:
        for edge in block.edges:
            for argument, value in zip(intent.blocks[edge.block].arguments, edge.values, strict=True):
                incoming.setdefault(argument, set()).add(value)
    return incoming


def closure(values, incoming):
    seen, pending = set(), list(values)
    while pending:
        if (value := pending.pop()) not in seen:
            seen.add(value)
            pending += incoming.get(value, ())
    return seen


def assert_exact_ssa(kernel):
    routine = lift(kernel)
    assert routine.handle.verify()
    intent = lower(routine)
    incoming = incoming_values(intent)
    writer = {value: index for index, step in enumerate(intent.steps) for value in step.results}
    writer |= dict.fromkeys(intent.blocks[0].arguments, ENTRY)
    reachable, writers = reaching_writers(kernel)
    for index in reachable:
        step, effects = intent.steps[index], intent.steps[index].operation.effects
        registers = effects.reads + effects.writes * effects.keeps_old
        for register, value in zip(registers, step.inputs + step.olds, strict=True):
            assert intent.registers[value] == register
            assert {writer[v] for v in closure([value], incoming) if v in writer} == writers(index, register)
    used = closure((value for step in intent.steps for value in step.inputs + step.olds), incoming)
    for argument, values in incoming.items():
        assert len(values - {argument}) > 1, "a trivial argument"
        assert argument in used, "a dead argument"


def test_real_kernels_get_the_definitions_that_reach():
    for kernel in varied_kernels():
        assert_exact_ssa(kernel)


@pytest.mark.parametrize("seed", range(40))
def test_random_graphs_get_the_definitions_that_reach(seed):
    """Irreducible loops, branches to the first instruction and unreachable blocks all occur."""
    rng = random.Random(seed)

    def line():
        guard = rng.choice(["", "", "@P0 ", "@!P1 "])
        a, b, c = (f"R{rng.randrange(2, 6)}" for _ in range(3))
        branch = f"@P{rng.randrange(2)} BRA `l{rng.randrange(24)}"
        compare = f"{guard}FSETP.GT.AND P{rng.randrange(2)}, PT, {a}, {b}, PT"
        rare = rng.choice([f"BRA `l{rng.randrange(24)}", "@P0 EXIT"])
        return rng.choices([f"{guard}FADD {a}, {b}, {c}", compare, branch, rare], [8, 2, 5, 1])[0]

    assert_exact_ssa(assemble("".join(f"l{number}: {line()};" for number in range(24)) + "EXIT"))


def test_lowering_gives_back_every_instruction_and_code_position():
    for kernel in varied_kernels():
        intent, named = lower(lift(kernel)), kernel.analysis(references)
        assert [step[:4] for step in intent.steps] == [(*i, n) for n, i in enumerate(kernel.instructions)]
        assert {
            n: step.target for n, step in enumerate(intent.steps) if step.target is not None
        } == named.targets
        assert intent.tables == named.tables
        assert intent.block_starts == {b.start: b.start for b in kernel.analysis(control_flow).blocks}


def test_each_kind_of_jump_is_a_terminator_of_its_own():
    routines = [lift(kernel) for kernel in varied_kernels()]
    names = {block.terminator.operation.name for routine in routines for block in routine.blocks}
    assert names >= {
        f"sass.{kind}" for kind in ("entry", "next", "branch", "call", "switch", "return", "exit")
    }


def test_a_guarded_write_takes_the_old_value():
    first, guarded, _ = lower(lift(assemble("MOV R2, 0x1; @P0 MOV R2, 0x2; EXIT"))).steps
    assert (first.olds, guarded.olds) == ((), first.results)


def test_an_opaque_word_reads_and_writes_everything():
    intent = lower(lift(assemble(f"MOV R2, 0x1; {OPAQUE}; MOV R3, R2; EXIT")))
    write, opaque, read, _ = intent.steps
    assert write.results[0] in opaque.inputs and read.inputs[0] in opaque.results
    assert {"R254", "UR0", "P6", "UP0", "B15"} <= {
        NAME_OF[intent.registers[value]] for value in opaque.results
    }


def test_an_unreachable_block_keeps_its_target_and_has_no_edges():
    intent = lower(lift(assemble("EXIT; idle: BRA `idle; NOP")))
    assert intent.steps[1].target == 1
    assert [len(block.edges) for block in intent.blocks] == [1, 0, 0, 0]


def test_control_flow_that_is_not_understood_is_refused():
    with pytest.raises(RefusalError, match="past the end"):
        lift(assemble("MOV R2, 0x1"))


def test_a_routine_takes_its_context_with_it_without_a_collection():
    kernel = assemble("MOV R2, 0x1; EXIT")
    lift(kernel)
    gc.collect()
    gc.disable()
    try:
        before = ir.Context._get_live_count()
        for _ in range(5):
            routine = lift(kernel)
            next(routine.ops()).drop_word()
            lower(routine)
        del routine
        assert ir.Context._get_live_count() <= before
    finally:
        gc.enable()
