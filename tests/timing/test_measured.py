"""The timing model against what an H100 did, as recorded in isa/data/h100_*.txt."""

import itertools
import statistics

import pytest

from sass2mlir.binary.cubin import read_cubin
from sass2mlir.binary.function import Function
from sass2mlir.isa.text import parse
from sass2mlir.isa.timing.measured import pipe_of, table_rows, typical_latency
from sass2mlir.isa.timing.units import unit_of
from sass2mlir.kernel.load import decode_kernel
from tests.timing.listing import judge, text_of
from tests.timing.mutants import mutate
from tools.timing.caches import BETWEEN, stale_read
from tools.timing.formula import cycles_per_trip
from tools.timing.hazards import spaced
from tools.timing.listing import lines_of, link
from tools.timing.loops import expand
from tools.timing.sequences import sequence
from tools.timing.subjects import subjects
from tools.toolchain import KERNELS, compile_cubin


def table(name):
    return [(figures.split(), *rest) for figures, *rest in (row.split(" | ") for row in table_rows(name))]


def is_proved(lines):
    text = text_of(link([*lines, "EXIT /5"]))
    return judge(decode_kernel(Function("k", True, text, 255, (), (), (), b""))).outcome == "proved"


def test_no_distance_is_proved_that_the_hardware_gets_wrong():
    needs = [(max(map(int, cycles)), first, second) for cycles, first, second in table("distances")]
    wrong = [spaced(first, second, need - 1) for need, first, second in needs if need > 1]
    assert len(wrong) > 900
    assert [lines for lines in wrong if is_proved(lines)] == []
    assert all(is_proved(spaced(first, second, 45)) for _, first, second in needs[::10])


def test_no_read_is_proved_that_the_hardware_serves_from_a_stale_cache():
    stale = [
        (keeper, between, reader)
        for (marks,), keeper, reader in table("reuse")
        for mark, between in zip(marks, BETWEEN, strict=True)
        if mark == "x"
    ]
    assert len(stale) > 500
    assert [case for case in stale if is_proved(stale_read(*case))] == []
    assert all(is_proved(stale_read(keeper.replace(".reuse", ""), *rest)) for keeper, *rest in stale[::10])


def test_every_mutant_that_was_wrong_on_the_hardware_is_rejected():
    wrong = [change.split() for outputs, change in table("mutants") if "wrong" in outputs]
    assert len(table("mutants")) >= 300 and len(wrong) >= 100
    named = {subject.name: subject for subject in subjects()}
    for name, changes in itertools.groupby(wrong, lambda change: change[0]):
        source, options, kernel = named[name]
        functions = read_cubin(compile_cubin(KERNELS / source, *options)).functions
        (original,) = (decode_kernel(function) for function in functions if function.name == kernel)
        assert judge(original).outcome == "proved"
        for _, offset, field, detail in changes:
            index = int(offset, 16) // 16
            if field == "stall":
                old, new = map(int, detail.split(">"))
            else:
                old = original.instructions[index].control.wait | 1 << int(detail[-1])
                new = old ^ 1 << int(detail[-1])
            assert getattr(original.instructions[index].control, field) == old, "the kernel has changed"
            assert judge(mutate(original, index, **{field: new})).outcome == "violated", (name, offset)


def test_the_opcodes_of_a_unit_share_a_pipe():
    pipes = {}
    for (pipe, *_), instruction in table("instructions"):
        opcode, *modifiers = instruction.split()[0].split(".")
        pipes.setdefault(unit_of(opcode, tuple(modifiers)), set()).add(pipe)
    mixed = {unit.name: found for unit, found in pipes.items() if len(found) > 1 and not unit.variable}
    assert mixed == {"fma": {"fp32", "imad"}}


def test_the_bank_model_predicts_random_sequences():
    measured = [
        (int(seed), float(figures[3])) for figures, seed in table("patterns") if figures[0] == "random"
    ]
    errors = [cycles_per_trip(link(lines_of(sequence(seed)))) / cycles - 1 for seed, cycles in measured[::4]]
    assert abs(statistics.mean(errors)) < 0.01
    assert statistics.mean(map(abs, errors)) < 0.03


def test_the_bank_model_is_exact_for_short_patterns():
    plain = [
        (pattern, float(figures[3]))
        for figures, pattern in table("patterns")
        if figures[0] == "banks"
        and all(line.startswith(("FFMA", "FMUL", "FADD")) and "/" not in line for line in expand(pattern, 1))
    ]
    assert len(plain) > 250
    assert [p for p, cycles in plain if abs(cycles_per_trip(link(expand(p, 1))) - cycles) > 0.1] == []


@pytest.mark.parametrize(
    ("instruction", "pipe", "latency"),
    [
        ("FFMA.FTZ R0, R1, R2, R3", ("fp32", 1), (0, 0)),
        ("IMAD.U32 R0, RZ, RZ, R3", ("imad", 2), (0, 0)),
        ("IMAD.WIDE.U32 R0, R1, R2, R4", ("imad", 4), (0, 0)),
        ("HADD2.F32 R0, -RZ, R1.H0_H0", ("imad", 2), (0, 0)),
        ("HMMA.16816.F32.BF16 R0, R4, R8, R0", ("tensor", 6), (0, 0)),
        ("MUFU.RCP R0, R1", ("xu", 8), (14, 17)),
        ("LDS.U8 R0, [R1]", ("memory", 4), (8, 23)),
        ("LDS.128 R0, [R4]", ("memory", 16), (8, 32)),
        ("LDG.E.64.CONSTANT R0, desc[UR4][R2.64]", ("memory", 8), (10, 34)),
        ("STS [R0], R1", ("memory", 4), (11, 11)),
        # These were not probed.
        ("R2P PR, R0, 0x3", ("alu", 2), (0, 0)),
        ("LDL R0, [R1]", ("memory", 4), (10, 31)),
        ("IMMA.8816.S8.S8 R0, R2.ROW, R3.COL, RZ", ("tensor", 6), (0, 0)),
        ("UTMALDG.2D [UR8], [UR4]", ("bulk", 2), (10, 31)),
        ("opaque(0xfff)", ("unknown", 2), (0, 0)),
    ],
)
def test_an_operation_gets_the_figures_of_the_nearest_that_was_probed(instruction, pipe, latency):
    assert (pipe_of(parse(instruction)), typical_latency(parse(instruction))) == (pipe, latency)
