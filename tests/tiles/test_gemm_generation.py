"""Generated GEMMs on the emulator, their partitions by brute force, and the choice among them."""

import random
from dataclasses import replace

import numpy as np
import pytest

from proofs.theorem import variant
from sass2mlir.binary.cubin import Cubin
from sass2mlir.contracts.equivalence.replacement import cases_of
from sass2mlir.contracts.equivalence.replacement.trial import Trial
from sass2mlir.contracts.verdict import Outcome
from sass2mlir.errors import RefusalError
from sass2mlir.isa.meaning import ieee
from sass2mlir.isa.meaning.formula import F16, F32
from sass2mlir.kernel.load import decode_kernel
from sass2mlir.launch.model import Element
from sass2mlir.tiles.generation import gemm as generation
from sass2mlir.tiles.generation.gemm import (
    Reduction,
    Scheduler,
    Tiling,
    bind,
    generate,
    kernel,
    partition,
    proof,
    prove_tiling,
    splits_of,
)
from sass2mlir.tiles.generation.gemm.exchange import Exchange
from sass2mlir.tiles.program import PRODUCT, Fp8, Output
from tests.support.gemm_programs import gemm
from tests.support.tile_programs import chosen_for, constant, times

WHOLE, PERSISTENT, STREAM_K = Scheduler
LINEAR, TREE, ATOMIC = (Tiling(64, 64, STREAM_K, each) for each in Reduction)


def verdicts(program, tiling):
    cubin = Cubin.parse(generate(program, tiling).image)
    return [Trial(cubin, case)(decode_kernel(cubin.functions[0])) for case in cases_of(program, tiling)]


@pytest.mark.parametrize(
    ("options", "tiling"),
    [
        ({}, Tiling(128, 256, PERSISTENT)),
        ({"layout": "mn", "element": Element.BF16}, Tiling(128, 128, STREAM_K, Reduction.TREE)),
        ({"layout": "mk", "batch": (2, 2)}, replace(LINEAR, slices=3)),
        ({"layout": "kn", "element": Element.BF16}, ATOMIC),
        ({"n": 77, "result": Element.F32}, ATOMIC),
        ({"n": 77}, ATOMIC),
        ({"element": Fp8.E4M3, "result": Element.F32}, TREE),
        ({"element": Fp8.E5M2}, ATOMIC),
        ({"n": 77, "inputs": [(1, 77), (256, 1), (256, 77), (1, 1)]}, Tiling(192, 96, WHOLE)),
        ({"m": 1, "inputs": [(1, 256)]}, replace(TREE, slices=4)),
    ],
    ids=str,
)
def test_a_kernel_computes_its_program(options, tiling):
    found = verdicts(gemm(**options), tiling)
    assert [each.outcome for each in found] == [Outcome.PROVED] * 2, found


@pytest.mark.parametrize("tiling", [TREE, ATOMIC], ids=str)
def test_a_launch_without_its_reset_fails_the_trial(tiling, monkeypatch):
    monkeypatch.setattr(generation, "bind", lambda *all: (replace(bind(*all)[0], resets=()), bind(*all)[1]))
    assert Outcome.VIOLATED in [each.outcome for each in verdicts(gemm(), tiling)]


def test_a_part_that_is_not_gathered_fails_the_trial(monkeypatch):
    gather = Exchange.gather
    monkeypatch.setattr(kernel, "_generated", kernel._generated.__wrapped__)
    monkeypatch.setattr(Exchange, "gather", lambda self, rank, size: gather(self, rank, size.minimum(4)))
    assert [each.outcome for each in verdicts(gemm(), TREE)] == [Outcome.PROVED, Outcome.VIOLATED]


def test_the_splits_take_each_product_once_and_evenly():
    rng = random.Random(0)
    for _ in range(40):
        program = gemm(rng.randrange(2, 300), rng.randrange(2, 300), 8 * rng.randrange(1, 200), batch=(2,))
        counts, blocks = np.zeros((2, program.a.lines, program.b.lines), int), rng.randrange(1, 133)
        splits = splits_of(program, TREE, blocks)
        for split in splits:
            assert (
                split.cuts[0] == 0
                and (np.diff(split.cuts) > 0).all()
                and 0 <= split.cuts[-1] - program.a.depth < 128
            )
            counts[split.place] += 1
        steps = np.concatenate([np.diff(split.cuts) // 128 for split in splits])
        assert (counts == 1).all() and steps.max() <= -(-steps.sum() // blocks)


@pytest.mark.parametrize("tiling", [TREE, Tiling(128, 256, PERSISTENT), Tiling(192, 96)], ids=str)
def test_a_tiling_is_proved_at_any_size(tiling):
    for sizes in ((1, 8, 8), (1000, 1008, 5000), (1 << 13, 1 << 13, 1 << 13)):
        assert "each once" in prove_tiling(gemm(*sizes), tiling)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("across * self.columns", "across * self.rows"),
        ("blocks.value - 1,", "blocks.value,"),
        ("step + end - unit", "step + end - unit + 1"),
        ("self.sizes.steps.value - 1)", "self.sizes.steps.value)"),
    ],
)
def test_a_partition_that_is_slightly_off_is_refuted(old, new, monkeypatch):
    monkeypatch.setattr(proof, "Partition", variant(partition, old, new).Partition)
    with pytest.raises(RefusalError, match="z3 refutes"):
        prove_tiling(gemm(1000, 1008, 5000), replace(TREE, columns=128))


def test_tiles_that_divide_the_blocks_are_all_cut_alike():
    splits = splits_of(gemm(256, 256, 171 * 128), TREE)
    assert len({split.cuts for split in splits}) == 1 and len(splits[0].cuts) == 9


def test_the_shape_decides_the_variant():
    def chosen(*sizes):
        tiling = chosen_for(gemm(*sizes))
        return tiling.scheduler, tiling.waits

    assert chosen(4096, 4096, 4096) == (PERSISTENT, False)
    assert chosen(128, 128, 65536) == chosen(512, 512, 32768) == (STREAM_K, True)
    assert chosen(256, 256, 128) == (WHOLE, False)


def with_function(program, function):
    return replace(program, outputs=(Output(program.outputs[0].view, ieee.converted(function, F32, F16)),))


def test_only_a_linear_epilogue_takes_atomics():
    plain = gemm()
    gapped = replace(
        plain, outputs=(replace(plain.outputs[0], view=replace(plain.outputs[0].view, row_stride=1024)),)
    )
    assert chosen_for(
        with_function(plain, times(PRODUCT, constant(-3))), reduction=Reduction.ATOMIC
    ).reduction
    for program, reason in (
        (gemm(inputs=[(1, 256)]), "not linear"),
        (with_function(plain, times(PRODUCT, PRODUCT)), "not linear"),
        (gapped, "gaps"),
    ):
        with pytest.raises(RefusalError, match=reason):
            chosen_for(program, reduction="atomic")


@pytest.mark.parametrize(
    ("program", "reason"),
    [
        (gemm(element=Fp8.E4M3, layout="kn"), "B is e4m3 and N-major"),
        (gemm(element=Fp8.E5M2, layout="mk"), "A is e5m2 and M-major"),
        (replace(gemm(), b=gemm(element=Fp8.E4M3).b), "A is f16 and B is e4m3"),
        (gemm(k=100), "TMA cannot load A: it has a stride of 200 bytes"),
        (gemm(batch=(2, 2, 2, 2)), "4 dimensions"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_what_cannot_be_built_is_refused_by_name(program, reason):
    with pytest.raises(RefusalError, match=reason):
        chosen_for(program)
