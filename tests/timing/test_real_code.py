"""`completion` on what ptxas emits, as it is and with seeded faults."""

import random

import pytest

from sass2mlir.binary.cubin import read_cubin
from sass2mlir.contracts.completion.code import code_of
from sass2mlir.contracts.completion.dependencies import dependencies
from sass2mlir.isa.timing.distances import HORIZON, MATRIX_HORIZON, TABLE, distance_of
from sass2mlir.kernel.load import decode_kernel
from tests.timing import mutants
from tests.timing.listing import assemble, judge
from tools.corpus import cubins
from tools.mine_distances import chains, mine
from tools.toolchain import KERNELS, compile_cubin


def kernels_of(path):
    return {function.name: decode_kernel(function) for function in read_cubin(path).functions}


@pytest.fixture(scope="module")
def shipped():
    own = compile_cubin(KERNELS / "workloads.cu")
    return [kernel for path in (*cubins("nvjpeg"), own) for kernel in kernels_of(path).values()]


def test_shipped_kernels_are_proved(shipped):
    assert {k.name: v.reason for k in shipped if (v := judge(k)).outcome != "proved"} == {}


@pytest.mark.parametrize("abi", [7, 8])
@pytest.mark.parametrize("name", ["control_flow", "mbar_pipeline", "named_barriers", "printf_table"])
def test_calls_tables_and_barriers_are_proved(name, abi):
    kernels = kernels_of(compile_cubin(KERNELS / f"{name}.cu", abi=abi))
    assert {k.name: v.reason for k in kernels.values() if (v := judge(k)).outcome != "proved"} == {}


def test_kernels_that_were_not_mined_raise_no_false_alarm():
    verdicts = [judge(kernel) for kernel in chains([1000], 60)]
    # The exception is the fault of ptxas that the next test shows.
    assert all("HGMMA may not have read" in v.reason for v in verdicts if v.outcome == "violated")
    assert sum(verdict.outcome == "proved" for verdict in verdicts) >= 50


def test_ptxas_overwrites_an_operand_of_a_wgmma_in_flight():
    kernels = kernels_of(compile_cubin(KERNELS / "wgmma_inflight.cu"))
    assert judge(kernels["wgmma_regs_ok"]).outcome == "proved"
    bad = kernels["wgmma_regs_bad"]
    verdict = judge(bad)
    assert verdict.outcome == "violated"
    producer, consumer = (bad.instructions[offset // 16].operation for offset in verdict.offsets)
    assert producer.opcode == "HGMMA"
    assert (
        producer.operands[1].registers[0]
        <= consumer.effects.writes[0]
        < producer.operands[1].registers[0] + 4
    )


@pytest.mark.parametrize("faults", [mutants.short_stalls, mutants.dropped_waits, mutants.stale_reuse])
def test_seeded_faults_are_caught(shipped, faults):
    sites = [
        (kernel, *site) for kernel in shipped if len(kernel.instructions) < 600 for site in faults(kernel)
    ]
    exact = 0
    for kernel, index, fields, producer, consumer in random.Random(0).sample(sites, 60):
        verdict = judge(mutants.mutate(kernel, index, **fields))
        assert verdict.outcome == "violated", (kernel.name, index, fields)
        exact += verdict.offsets == (16 * producer, 16 * consumer)
    assert exact >= 40  # one change can break several pairs, and the verdict names the first


def test_the_shortcut_by_shape_leaves_out_no_doubtful_dependency(shipped):
    def too_short(code, **options):
        needs = ((found, distance_of(found[0])) for found in dependencies(code, **options))
        return [found for found, need in needs if need is None or found[1] < need.cycles]

    chance = random.Random(0)
    for kernel in [*chance.sample(shipped, 20), *chains([1000], 60)]:
        code = code_of(kernel)
        code = code._replace(controls=[c._replace(stall=chance.randint(1, 6)) for c in code.controls])
        assert too_short(code, doubtful_only=True) == too_short(code) != []


def test_the_horizons_lie_beyond_every_distance_that_ptxas_insists_on():
    rows = [line.split() for line in TABLE.read_text().splitlines() if " firm " in line and line[0] != "#"]
    assert len(rows) > 100
    for _, earlier, _, cycles, *_ in rows:
        assert int(cycles) < (MATRIX_HORIZON if "mma_" in earlier else HORIZON)


def test_only_idling_makes_a_distance_firm():
    def row(listing):
        table = mine([assemble(listing)] * 30).splitlines()
        return next(line.split()[3:5] for line in table if line.split()[:3] == ["raw", "fma.R", "fma.R"])

    assert row("4 | FMUL R2, R3, R4\n 1 | FADD R5, R2, R2") == ["4", "firm"]
    assert row("2 | FMUL R2, R3, R4\n 2 | NOP\n 2 | NOP\n 1 | FADD R5, R2, R2") == ["6", "seen"]
