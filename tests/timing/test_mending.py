"""Control assignment, judged by `completion`, which shares none of its searches."""

import itertools
import random

import pytest

from sass2mlir.binary.cubin import read_cubin
from sass2mlir.codegen.mending import mend_controls
from sass2mlir.contracts.verdict import Edit
from sass2mlir.errors import RefusalError
from sass2mlir.isa import text
from sass2mlir.isa.traits import Trait, traits_of
from sass2mlir.kernel.flow import control_flow
from sass2mlir.kernel.intent import Edge, Intent, IntentBlock, Step
from sass2mlir.kernel.load import decode_kernel
from sass2mlir.kernel.model import Instruction, Kernel
from tests.timing.listing import assemble, control, judge
from tools.corpus import cubins
from tools.toolchain import KERNELS, compile_cubin


def new(instruction, origin=None, words=None):
    return Step(text.parse(instruction), words and control(words), None, origin, None, (), (), ())


def intent_of(source, edit):
    """`edit` maps the steps of each block to those that take their place."""
    steps, blocks = [], []
    for block in source.analysis(control_flow).blocks:
        old = [Step(*source.instructions[i], i, None, (), (), ()) for i in range(block.start, block.end)]
        start = len(steps)
        steps += edit(old)
        blocks.append(IntentBlock(start, len(steps), (), tuple(Edge(to, ()) for to in block.successors)))
    return Intent(tuple(steps), tuple(blocks), (), {}, {})


def verdict_on(source, intent, by_hand=False):
    """Judge the steps with the source's graph, so that no branch has to be aimed anew."""
    kernel = Kernel(
        source.function, tuple(Instruction(step.operation, step.control, 0) for step in intent.steps)
    )
    flow = source.analysis(control_flow)
    spans = list(zip(flow.blocks, intent.blocks, strict=True))
    kernel._analyses[control_flow] = flow._replace(
        blocks=tuple(old._replace(start=block.start, end=block.end) for old, block in spans),
        block_of=tuple(n for n, block in enumerate(intent.blocks) for _ in range(block.start, block.end)),
    )
    return judge(kernel, Edit(source, intent, by_hand=by_hand))


def controls_after(listing, edit, by_hand=False):
    source = assemble(listing)
    intent = mend_controls(source, intent_of(source, edit))
    verdict = verdict_on(source, intent, by_hand)
    assert verdict.outcome == "proved", verdict.reason
    return [step.control for step in intent.steps]


def test_an_unedited_intent_comes_back_as_it_is():
    source = assemble("9 y | FMUL R2, R3, R4")
    intent = intent_of(source, list)
    assert mend_controls(source, intent) is intent


def test_padding_changes_no_other_control():
    listing = "1 u1 | FMUL R2, R3, R4\n 9 y | FMUL R5, R3, R4"
    controls = controls_after(listing, lambda old: [old[0], new("NOP"), *old[1:]])
    assert controls == [control("1 u1"), control("1"), control("9 y"), control("5")]


def test_a_contraction_is_timed_as_ptxas_would():
    listing = """
        2 w0  | LDS R4, [R0]
        4 [0] | FMUL R6, R4, R5
        4     | FADD R7, R6, R7
        1     | FMUL R6, R4, R8
        4     | FMUL R9, R7, R7
    """
    controls = controls_after(listing, lambda old: [old[0], new("FFMA R7, R4, R5, R7", 2), *old[3:]])
    assert controls[1:3] == [control("1 [0] u1"), control("3 y")]


def test_an_inserted_load_gets_scoreboards_and_its_users_wait():
    listing = "1 | MOV R0, RZ\n 1 | FADD R3, R2, R2\n 1 | MOV R0, 0x1"
    first, load, reader, overwriter, _ = controls_after(
        listing, lambda old: [old[0], new("LDS R2, [R0]"), *old[1:]], by_hand=True
    )
    assert (first.stall, load.stall) == (5, 2)
    assert reader.wait == 1 << load.write_scoreboard
    assert overwriter.wait == 0  # the result has come, so the address was read


def test_a_load_gets_a_scoreboard_when_the_one_that_covered_it_goes():
    listing = "4 | LDS R2, [R0]\n 2 w0 | LDS R3, [R0+0x4]\n 1 [0] | FADD R4, R2, R2"
    load, reader, _ = controls_after(listing, lambda old: [old[0], *old[2:]], by_hand=True)
    assert reader.wait >> load.write_scoreboard & 1


def test_a_distance_is_kept_around_a_loop():
    listing = "1 | FADD R8, R2, R2\n 1 | DADD R2, R4, R6\n 4 | MOV R9, RZ\n 5 | @P0 BRA #0"
    controls = controls_after(listing, lambda old: [step for step in old if step.origin != 2])
    assert controls[1].stall + controls[2].stall == 10


def test_a_flag_goes_when_its_register_is_overwritten():
    listing = "1 u1 | FADD R8, R2, R3\n 1 | FADD R9, R2, R3"
    assert controls_after(listing, lambda old: [old[0], new("MOV R2, RZ"), *old[1:]])[0].reuse == 0


def test_an_explicit_control_is_left_for_the_contract():
    source = assemble("4 | FMUL R2, R3, R4\n 1 | MOV R9, RZ\n 1 | FADD R5, R2, R2")
    intent = mend_controls(source, intent_of(source, lambda old: [new("FMUL R2, R3, R4", 0, "3"), *old[2:]]))
    assert intent.steps[0].control == control("3")
    assert verdict_on(source, intent).outcome == "violated"


def test_the_monitor_field_travels_and_a_changed_step_loses_its_word():
    source = assemble("9 y | FMUL R2, R3, R4\n 1 | FADD R5, R2, R2")
    marked = source.instructions[1]._replace(control=control("1")._replace(monitor=2))
    source = Kernel(source.function, (source.instructions[0], marked, source.instructions[2]))
    source._analyses[control_flow] = assemble("1 | NOP\n 1 | NOP").analysis(control_flow)
    steps = mend_controls(
        source, intent_of(source, lambda old: [old[0], new("FADD R5, R2, R3", 1), old[2]])
    ).steps
    assert steps[1].control.monitor == 2
    assert [step.word is None for step in steps] == [True, True, False]


def test_a_latency_beyond_the_stalls_is_refused():
    source = assemble("15 y | HMMA.16816.F32 R4, R8, R12, R4\n 15 y | NOP\n 1 | FADD R0, R4, R4")
    with pytest.raises(RefusalError, match="insert a NOP"):
        mend_controls(source, intent_of(source, lambda old: [old[0], *old[2:]]))


@pytest.mark.parametrize(
    ("listing", "weaker", "outcome"),
    [
        ("2 w0 | FENCE.VIEW.ASYNC.S\n 6 [0] | BAR.SYNC.DEFER_BLOCKING 0x0", {"wait": 0}, "violated"),
        ("1 | NOP\n 9 | BAR.SYNC.DEFER_BLOCKING 0x0", {"stall": 7}, "unknown"),
        ("1 | NOP\n 2 w0 | LDGDEPBAR\n 4 y | DEPBAR.LE SB0, 0x0", {"write_scoreboard": None}, "unknown"),
    ],
)
def test_an_edit_may_not_weaken_what_no_register_shows(listing, weaker, outcome):
    source = assemble(listing)
    intent = intent_of(
        source, lambda old: [old[0], old[1]._replace(control=old[1].control._replace(**weaker)), *old[2:]]
    )
    assert verdict_on(source, intent).outcome == outcome
    assert verdict_on(source, intent, by_hand=True).outcome == "proved"


def scramble(steps, chance, movable):
    """Delete, swap, clone and reset steps with no regard for meaning: any program must be timed right."""
    steps = list(steps)
    for _ in range(len(steps) // 6):
        place = chance.randrange(len(steps) - 1) if len(steps) > 2 else None
        if place is None or any(traits_of(step.operation) & ~movable for step in steps[place : place + 2]):
            continue
        one, two = steps[place : place + 2]
        choices = [
            [two],
            [one._replace(control=None), two],
            [one, two, one._replace(origin=None, control=None)],
        ]
        if not (traits_of(one.operation) and traits_of(two.operation)):
            choices.append([two, one])
        steps[place : place + 2] = chance.choice(choices)
    return steps


@pytest.mark.parametrize("by_hand", [False, True])
def test_scrambled_kernels_are_mended(by_hand):
    """Only a hand edit may add, drop or move a load."""
    movable = Trait.LOADS | Trait.VOLATILE if by_hand else Trait.PURE
    paths = [*cubins("nvjpeg"), compile_cubin(KERNELS / "workloads.cu")]
    functions = list(itertools.chain.from_iterable(read_cubin(path).functions for path in paths))
    chance = random.Random(0)
    for function in chance.sample(functions, 60):
        source = decode_kernel(function)
        intent = intent_of(source, lambda old: scramble(old, chance, movable))
        verdict = verdict_on(source, mend_controls(source, intent), by_hand)
        assert verdict.outcome == "proved", (function.name, verdict)
