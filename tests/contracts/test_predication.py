import random
from dataclasses import replace

import pytest

from sass2mlir.contracts.predication import check
from sass2mlir.contracts.verdict import Edit, Subject
from sass2mlir.ir.lift import lift
from sass2mlir.ir.lower import lower
from sass2mlir.isa.registers import File
from sass2mlir.passes.dce import Dce
from tests.support.assemble import assemble
from tests.support.routines import compiled, varied_kernels
from tests.support.tamper import drop_operand

OPAQUE = ".word 0xffffffffffffffffffffffffffffffff"
SOURCE = """
        MOV R2, 0x1
        MOV R3, 0x2
        ISETP.GT.AND P0, PT, R2, R3, PT
        MOV R4, 0x3
        @P0 MOV R4, 0x4
loop:   LDG.E R5, desc[UR4][R2.64]
        FADD R4, R4, R5
        NOP
        @P0 BRA `loop
done:   STS [R3], R4
        EXIT
"""


def intent_of(source):
    return lower(lift(assemble(source)))


def judge(emitted, intent, original=SOURCE, by_hand=False):
    return check(Subject(assemble(emitted), Edit(assemble(original), intent, by_hand=by_hand)))


def assert_violated(verdict, reason, *indices):
    assert (verdict.outcome, verdict.offsets) == ("violated", tuple(16 * index for index in indices))
    assert reason in verdict.reason


def test_compiled_kernels_are_proved_alone_and_lifted():
    for kernel in varied_kernels():
        assert check(Subject(kernel)).outcome == "proved"
        assert check(Subject(kernel, Edit(kernel, lower(lift(kernel))))).outcome == "proved"


@pytest.mark.parametrize(("new", "now"), [("MOV", "no guard"), ("@!P0 MOV", "the guard @!P0")])
def test_only_a_person_may_change_a_guard(new, now):
    edited = SOURCE.replace("@P0 MOV", new)
    assert_violated(judge(edited, intent_of(edited)), f"had the guard @P0 and now has {now}", 4)
    assert judge(edited, intent_of(edited), by_hand=True).outcome == "proved"


@pytest.mark.parametrize(
    ("index", "register", "reason"), [(4, 4, "no old value"), (5, 3, "reads UR4, UR5, R2, R3")]
)
def test_a_dropped_operand(index, register, reason):
    routine = lift(assemble(SOURCE))
    drop_operand(list(routine.ops())[index], File.R(register))
    assert_violated(judge(SOURCE, lower(routine)), reason, index)


@pytest.mark.parametrize(
    ("old", "new", "reason", "index"),
    [
        ("FADD R4, R4, R5", "FADD R4, R5, R4", "R5 does not hold", 6),
        ("FADD R4, R4, R5", "FADD R6, R4, R5", "writes R6", 6),
        ("LDG.E R5", "LDG.E.64 R4", "writes R4, R5", 5),
        ("STS [R3]", "STS [R2]", "on some path, R2", 9),
    ],
)
def test_bytes_that_differ_from_the_ssa(old, new, reason, index):
    assert_violated(judge(SOURCE.replace(old, new), intent_of(SOURCE)), reason, index)


def test_a_register_that_is_overwritten_only_on_the_back_edge():
    intent = intent_of(SOURCE)
    clobber = intent.steps[7]._replace(results=(len(intent.registers),))
    steps = (*intent.steps[:7], clobber, *intent.steps[8:])
    intent = replace(intent, steps=steps, registers=(*intent.registers, File.R(2)))
    assert_violated(judge(SOURCE.replace("NOP", "MOV R2, 0x9"), intent), "on some path, R2", 5)


def test_an_edge_that_only_the_bytes_have():
    assert_violated(judge(SOURCE.replace("`loop", "`start"), intent_of(SOURCE)), "no such edge", 8, 0)


def test_blocks_that_have_become_empty():
    source = "ISETP.GT.AND P0, PT, R2, R3, PT; @P0 BRA `a; MOV R4, 0x1; a: EXIT"
    routine = lift(assemble(source))
    assert Dce().run(routine).edits == 1
    assert judge(source.replace("MOV R4, 0x1;", ""), lower(routine), source).outcome == "proved"


def test_any_other_value_in_any_place_is_caught():
    rng, kernel = random.Random(0), compiled("control_flow.cu")["k_call"]
    intent = lower(lift(kernel))

    def changed(items, index, **fields):
        return (*items[:index], items[index]._replace(**fields), *items[index + 1 :])

    def other(values):
        at = rng.randrange(len(values))
        alike = [v for v, register in enumerate(intent.registers) if register == intent.registers[values[at]]]
        return (*values[:at], rng.choice([v for v in alike if v != values[at]] or [-1]), *values[at + 1 :])

    mutants = [
        replace(intent, steps=changed(intent.steps, index, **{field: other(getattr(step, field))}))
        for index, step in enumerate(intent.steps)
        for field in ("inputs", "olds", "results")
        if getattr(step, field)
    ]
    mutants += [
        replace(intent, blocks=changed(intent.blocks, number, edges=edges))
        for number, block in enumerate(intent.blocks)
        for at, edge in enumerate(block.edges)
        for edges in [block.edges[:at] + block.edges[at + 1 :]]
        + ([changed(block.edges, at, values=other(edge.values))] if edge.values else [])
    ]
    assert len(mutants) > 100
    assert {check(Subject(kernel, Edit(kernel, mutant))).outcome for mutant in mutants} == {"violated"}


def test_an_opaque_word_is_unknown_unless_no_byte_changed():
    source = SOURCE.replace("NOP", OPAQUE)
    edited = source.replace("0x3", "0x7")
    assert judge(source, intent_of(source), source).outcome == "proved"
    for verdict in (check(Subject(assemble(source))), judge(edited, intent_of(edited), source)):
        assert (verdict.outcome, verdict.offsets) == ("unknown", (0x70,))
    assert judge(source, intent_of(SOURCE), source).outcome == "violated"


def test_a_guard_that_no_path_has_written():
    source = SOURCE.replace("@P0 BRA", "@P3 BRA")
    assert_violated(check(Subject(assemble(source))), "its guard P3", 8)
    assert_violated(judge(source, intent_of(source), by_hand=True), "its guard P3", 8)
    assert check(Subject(assemble(source, is_entry=False))).outcome == "proved"
    round_the_loop = "loop: @P1 EXIT; ISETP.GT.AND P1, PT, R2, R3, PT; BRA `loop"
    assert check(Subject(assemble(round_the_loop))).outcome == "proved"
