"""Generated programs through the real transaction, where the contracts judge the back end."""

import functools
import hashlib
import os
import random
import subprocess
import sys
from pathlib import Path

import pytest

from sass2mlir.contracts.registry import STANDALONE, judge
from sass2mlir.contracts.verdict import Subject
from sass2mlir.isa.operation import IMPLICIT
from sass2mlir.isa.registers import FILE_OF, RZ, File
from sass2mlir.isa.text import spell
from sass2mlir.passes.regalloc import Regalloc
from sass2mlir.passes.rename import Rename
from sass2mlir.passes.resched import Resched
from sass2mlir.passes.schedule import Schedule
from sass2mlir.passes.serialize import Serialize
from sass2mlir.passes.shuffle import Shuffle
from tests.codegen.programs import ARITHMETIC, CONVERGED, MEMORY, accepted, attempt, generated

SEEDS = range(18)


@functools.cache
def program(seed):
    """Each declares no more than it needs, and at 248 registers there is none to spare."""
    return generated(seed, length=70, registers=(12, 24, 56, 24, 120, 248)[seed % 6])


@functools.cache
def tight(seed):
    """With the shortest stalls, reuse flags and shared scoreboards, as a compiler would leave it."""
    return accepted(program(seed), Resched())


def working(kernel):
    """Without the NOPs, which come and go, and the code positions, which then change."""
    operations = (operation for operation, _, _ in kernel.instructions)
    return [op for op in operations if op.opcode not in ("NOP", "BRA", "BSSY", "CALL", "RET", "MOV")]


def share_differing(first, second):
    return sum(a != b for a, b in zip(first, second, strict=True)) / len(first)


def opcodes(kernel):
    return [operation.opcode for operation in working(kernel)]


def cycles(kernel):
    return sum(control.stall for _, control, _ in kernel.instructions)


def test_the_programs_are_sound_and_hold_every_construct():
    kernels = list(map(program, SEEDS))
    assert {v.outcome for kernel in kernels for v in judge(Subject(kernel), STANDALONE).values()} == {
        "proved"
    }
    found = {operation.opcode for kernel in kernels for operation, _, _ in kernel.instructions}
    listed = {line.split()[0].split(".")[0] for line in ARITHMETIC | MEMORY | CONVERGED}
    assert found >= listed | {"BSSY", "BSYNC", "CALL", "RET", "PLOP3"}


@pytest.mark.parametrize("seed", SEEDS)
def test_resched_and_serialize_change_the_controls_alone(seed):
    slow = accepted(tight(seed), Serialize())
    assert working(program(seed)) == working(tight(seed)) == working(slow)
    assert 2 * cycles(tight(seed)) < cycles(slow)
    assert all(control.stall == 15 for op, control, _ in slow.instructions if op.opcode == "FFMA")


@pytest.mark.parametrize("seed", SEEDS)
def test_shuffle_moves_instructions_and_keeps_them(seed):
    before, after = (working(kernel) for kernel in (tight(seed), accepted(tight(seed), Shuffle(seed))))
    assert sorted(map(spell, before)) == sorted(map(spell, after))
    assert share_differing(before, after) > 0.15


@pytest.mark.parametrize("seed", SEEDS)
def test_rename_renames_and_keeps_the_order(seed):
    renamed = accepted(tight(seed), Rename(seed))
    assert opcodes(renamed) == opcodes(tight(seed))
    assert share_differing(working(renamed), working(tight(seed))) > 0.25


def test_rename_reaches_every_file_but_that_of_convergence_barriers():
    sources = [tight(seed) for seed in SEEDS[:4]]
    pairs = (pair for k in sources for pair in zip(working(k), working(accepted(k, Rename())), strict=True))
    writes = (pair for old, new in pairs for pair in zip(old.effects.writes, new.effects.writes, strict=True))
    assert {FILE_OF[old] for old, new in writes if old != new} == {File.R, File.UR, File.P, File.UP}


@pytest.mark.parametrize("seed", SEEDS)
def test_schedule_reorders_and_leaves_code_that_can_be_rewritten_again(seed):
    draw = random.Random(seed).choice
    options = {"patience": draw((0, 3, 16)), "pace": draw((0, 1)), "noise": draw((0, 4))}
    step = Schedule(effort=4, seed=seed, caution=(100, 1, 250)[seed % 3], **options)
    scheduled = accepted(program(seed), step)
    assert opcodes(scheduled) != opcodes(program(seed))
    assert sorted(opcodes(scheduled)) == sorted(opcodes(program(seed)))
    accepted(scheduled, Shuffle(seed))


def test_regalloc_declares_at_most_its_limit_or_refuses_by_name():
    outcomes = []
    for seed in SEEDS[:8]:
        source = accepted(generated(seed, length=30, registers=16), Rename(seed))  # spread over 32
        for limit in (26, 22, 12):
            result, report = attempt(source, Regalloc(max=limit, effort=2))
            outcomes.append(report.status)
            if report.refusal:
                assert report.refusal.reason == f"no order and allocation within {limit} registers were found"
                assert limit < 22, "the program was written in 22"
                continue
            accesses = [a for op in working(result) for a in op.effects.uses + op.effects.defs]
            top = max(a.first + a.width for a in accesses if a.first < RZ and a.operand != IMPLICIT)
            assert top + 2 <= result.function.register_count <= limit < source.function.register_count
    assert set(outcomes) == {"rewritten", "refused"}


def digest():
    steps = Schedule(effort=3, noise=2), Rename(), Shuffle(), Regalloc(max=30, effort=3)
    texts = (accepted(program(seed), step).function.text for seed in (1, 3) for step in steps)
    return hashlib.sha256(b"".join(texts)).hexdigest()


def test_the_bytes_depend_on_neither_the_process_nor_what_it_did_before():
    command = [sys.executable, "-c", "from tests.codegen.test_generated import digest; print(digest())"]
    another = os.environ | {"PYTHONHASHSEED": "2" if os.getenv("PYTHONHASHSEED") == "1" else "1"}
    printed = subprocess.check_output(command, cwd=Path(__file__).parents[2], env=another, text=True)
    assert printed.strip() == digest()
