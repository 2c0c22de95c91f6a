"""Generated kernels on the emulator, the proof of their tiling, and the choice among them."""

from dataclasses import replace

import numpy as np
import pytest

from proofs.theorem import variant
from sass2mlir.binary.cubin import Cubin
from sass2mlir.contracts.equivalence.replacement import attention as cases
from sass2mlir.contracts.equivalence.replacement import trial
from sass2mlir.contracts.verdict import Outcome
from sass2mlir.errors import RefusalError
from sass2mlir.isa.meaning.formula import F32, Primitive, make, select
from sass2mlir.kernel.load import decode_kernel
from sass2mlir.launch.model import Element
from sass2mlir.tiles.generation.attention import (
    Scheduler,
    Tiling,
    generate,
    proof,
    prove_tiling,
    schedule,
)
from sass2mlir.tiles.program import MASS, TOTAL, Output
from tests.support.tile_programs import approximate, attention, chosen_for, constant, times

SINGLE, STATIC, DYNAMIC = Scheduler


def tried(program, tiling):
    cubin = Cubin.parse(generate(program, tiling).image)
    return trial.Trial(cubin, next(cases.cases_of(program, tiling)))(decode_kernel(cubin.functions[0]))


def with_output(program, element, function):
    view = program.outputs[0].view
    return replace(program, outputs=(Output(replace(view, element=element), function),))


@pytest.mark.parametrize(
    ("options", "tiling"),
    [
        ({"causal": True}, Tiling(192, 128, DYNAMIC)),
        ({"depth": 128, "element": Element.BF16}, Tiling(128, 128, STATIC)),
        ({"depth": 40, "causal": True, "heads": 2}, Tiling(64, 48, SINGLE, stages=3)),
        ({"depth": 256}, Tiling(64, 32, STATIC)),
    ],
    ids=str,
)
def test_a_kernel_computes_its_program(options, tiling):
    verdict = tried(attention(**{"batch": 1, "heads": 1} | options), tiling)
    assert verdict.outcome is Outcome.PROVED, verdict.reason


def test_a_kernel_is_made_of_hoppers_instructions_whatever_the_lengths():
    short, long = (generate(attention(queries=length), Tiling(128, 128)) for length in (100, 1 << 20))
    kernel = decode_kernel(Cubin.parse(short.image).functions[0])
    opcodes = {each.operation.opcode for each in kernel.instructions}
    assert short == long and {"UTMALDG", "HGMMA", "SYNCS", "USETMAXREG"} <= opcodes and "HMMA" not in opcodes


def test_an_output_may_be_any_function_in_f32():
    clamped = select(
        make(Primitive.FLOAT_LESS, 1, (TOTAL, constant(0)), F32), times(TOTAL, constant(0.5)), TOTAL
    )
    program = with_output(attention(batch=1, heads=1), Element.F32, times(clamped, approximate("RSQ", MASS)))
    assert tried(program, Tiling(64, 32, SINGLE)).outcome is Outcome.PROVED


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # the error bound overflows
def test_huge_scores_do_not_overflow_the_weights(monkeypatch):
    """Fused, an exponent would keep the rounding of TOP * rate, which here is in the hundreds."""
    program = attention(element=Element.BF16, batch=1, heads=1)
    program = with_output(program, Element.F32, times(TOTAL, approximate("RCP", MASS)))
    found, ordinary = [], cases.queries_for
    monkeypatch.setattr(cases, "queries_for", lambda *all: ordinary(*all) * 2.0**32)
    monkeypatch.setattr(trial, "_shares", lambda *both: found.append(both) or np.zeros(1))
    tried(program, Tiling(64, 32, SINGLE))
    ((output, expected),) = found
    assert np.isfinite(output).all() and (abs(output - expected.value) < 1e-2).mean() > 0.9


@pytest.mark.parametrize("scheduler", Scheduler)
def test_a_tiling_is_proved_at_any_length(scheduler):
    for queries, keys, rows in ((1, 1, 64), (1000, 1077, 192), (32768, 32768, 128)):
        text = prove_tiling(attention(causal=True, queries=queries, keys=keys), Tiling(rows, 96, scheduler))
        assert f"i < {queries}, j < {keys}, j <= i + {keys - queries}, each once" in text


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("reach < distance", "reach - 1 < distance"),
        ("step + (self.keys - 1)", "step + (self.keys - 2)"),
        ("is_first_step or self.is_causal", "is_first_step"),  # right only where a tile is one step high
        ("(first_row + self.rows).minimum", "(first_row + 128).minimum"),
        ("last = self.sizes.keys - 1", "last = self.sizes.keys"),
        ("step > 0", "step > self.keys"),
        ("(row > -1) & ", ""),
        ("(rank + 1) * self.rows", "rank * self.rows"),
        ("self.sizes.blocks * 2 - stride", "self.sizes.blocks - stride"),
    ],
)
def test_a_schedule_that_is_slightly_off_is_refuted(old, new, monkeypatch):
    monkeypatch.setattr(proof, "Schedule", variant(schedule, old, new).Schedule)
    with pytest.raises(RefusalError, match="z3 refutes"):
        for causal, keys in ((True, 1000), (True, 1062), (True, 1001), (False, 1000)):
            prove_tiling(attention(causal=causal, batch=32, queries=1000, keys=keys), Tiling(192, 64))


def test_the_shape_decides_the_tiling():
    def chosen(**options):
        tiling = chosen_for(attention(**{"batch": 4, "heads": 8} | options))
        return tiling.rows, tiling.keys, tiling.scheduler

    assert chosen(queries=40) == (64, 48, SINGLE)
    assert chosen(queries=8192, causal=True) == (192, 128, DYNAMIC)
    assert chosen(queries=8192, depth=128) == (128, 128, STATIC)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda p: replace(p, k=replace(p.k, row_stride=136)), "no multiple of 16"),
        (lambda p: replace(p, q=replace(p.q, batch_strides=(128,) * 4)), "4 dimensions"),
        (lambda p: replace(p, score=approximate("SIN", p.score)), "not generated"),
        (lambda p: attention(depth=512), "at most 256"),
    ],
)
def test_what_cannot_be_built_is_refused(change, reason):
    with pytest.raises(RefusalError, match=reason):
        chosen_for(change(attention()))
