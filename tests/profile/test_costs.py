"""Pipes and register banks, against the times that an H100 took for short patterns."""

import statistics

import pytest

from sass2mlir.isa.timing.measured import table_rows
from sass2mlir.kernel.model import Instruction
from sass2mlir.profile.costs import bank_delays, pipe_cycles
from sass2mlir.profile.layout import layout_of
from sass2mlir.profile.model import Counts
from tests.support.assemble import assemble
from tools.timing.listing import lines_of, link
from tools.timing.loops import expand
from tools.timing.sequences import sequence


def patterns(kind):
    """Each with its cycles at 16 warps on a scheduler."""
    rows = (row.split(" | ") for row in table_rows("patterns"))
    return [(pattern, float(figures.split()[4])) for figures, pattern in rows if figures.split()[0] == kind]


def bound(lines):
    """The busiest pipe's cycles, for the middle one of three trips."""
    trip = [Instruction(operation, control, 0) for operation, control in link(lines)]
    delays = bank_delays(trip * 3)[len(trip) : -len(trip)]
    pipes = [
        pipe_cycles(each.operation, Counts(1, 32, 32), lost) for each, lost in zip(trip, delays, strict=True)
    ]
    return max(sum(each.get(name, 0) for each in pipes) for name in set().union(*pipes))


def test_bank_conflicts_cost_what_was_measured():
    plain = [
        (expand(pattern, 2), 2 * cycles)
        for pattern, cycles in patterns("banks")
        if all(
            line.startswith(("FFMA", "FMUL", "FADD", "DFMA")) and "/" not in line
            for line in expand(pattern, 1)
        )
    ]
    assert len(plain) > 250
    assert [lines for lines, cycles in plain if bound(lines) != round(cycles)] == []


def test_reuse_and_yields_cost_about_what_was_measured():
    errors = [bound(lines_of(sequence(int(seed)))) / cycles - 1 for seed, cycles in patterns("random")[::10]]
    assert statistics.mean(map(abs, errors)) < 0.03


def test_the_bound_is_a_floor_under_mixes_of_pipes():
    ratios = [bound(expand(pattern, 1)) / cycles for pattern, cycles in patterns("mixes")]
    assert max(ratios) < 1.02
    assert statistics.mean(ratios) > 0.9


def test_a_delay_is_charged_to_the_instruction_with_the_conflict():
    kernel = assemble("FMUL R0, R2, R3; FFMA R1, R2, R4, R6; NOP; FFMA R5, R2, R4, R6; FMUL R0, R2, R4; EXIT")
    assert bank_delays(kernel.instructions) == [0, 1, 0, 2, 0, 0]


@pytest.mark.parametrize(("shape", "cycles"), [("64x256x16", 128), ("64x64x16", 32)])
def test_a_wgmma_takes_the_tensor_pipe_by_its_width(shape, cycles):
    (wgmma,) = assemble(f"HGMMA.{shape}.F32 R24, gdesc[UR4], R24").instructions
    assert pipe_cycles(wgmma.operation, Counts(3, 96, 96), 0) == {"issue": 3, "tensor": 3 * cycles}


def test_sibling_loops_stay_apart_and_padding_is_no_loop():
    layout = layout_of(
        assemble(
            "outer: NOP; a: @P0 BRA `a; b: @P1 BRA `b; @P2 BRA `outer; c: @P3 BRA `c; EXIT; end: BRA `end"
        )
    )
    assert layout.loops == [(0, (0, 1, 2, 3), 1), (1, (1,), 2), (2, (2,), 2), (4, (4,), 1)]
    assert layout.spans[-1].end == 6


def test_code_whose_flow_is_not_understood_is_one_block():
    layout = layout_of(assemble("NOP; JMP 0x1000; EXIT"))
    assert (layout.spans, layout.loops) == ([(0, 3, 0)], [])
    assert "JMP" in layout.doubt
