"""Recovery from tests/kernels/gemm.cu, against its text and against the emulator."""

import itertools
from dataclasses import replace

import pytest

from sass2mlir.binary.cubin import read_cubin
from sass2mlir.errors import RefusalError
from sass2mlir.ir.tiles.lower import lower_programs
from sass2mlir.ir.tiles.printer import print_program
from sass2mlir.launch.model import Pointer
from sass2mlir.launch.sidecar.model import Place
from sass2mlir.machine.emulate import emulate
from sass2mlir.tiles.recovery import recover
from sass2mlir.tiles.recovery.result import Step
from tests.support.gemm import gemm_cubin, gemm_kernel, gemm_launch
from tests.support.retiling import launch_file
from tools.retile.mutants import Fate, computes, results


def recovered(*macros, **shape):
    return recover(gemm_kernel(*macros), gemm_launch(*macros, **shape))


@pytest.mark.parametrize(
    ("macros", "batch", "inputs"),
    [
        ((), 1, []),
        (("M_MAJOR", "N_MAJOR", "BF16", "WARPS=2", "BIAS", "RELU"), 1, [(1, 40)]),
        (("M_MAJOR", "ROW_BIAS"), 3, [(24, 1)]),
        (("N_MAJOR", "IN_PLACE"), 1, [(24, 40)]),
        (("BF16", "IN_PLACE", "STARTS_WITH_BIAS"), 1, [(24, 40), (1, 40)]),
        (("UNALIGNED",), 1, []),
        (("FP8=e4m3",), 1, []),
        (("FP8=e5m2",), 1, []),
    ],
    ids=lambda each: " ".join(each) if isinstance(each, tuple) else "",
)
def test_the_program_is_what_the_kernel_computes(macros, batch, inputs, tmp_path):
    launch = gemm_launch(*macros, batch=batch, folder=tmp_path)
    found = recover(gemm_kernel(*macros), launch)
    program = found.program
    assert (program.batch, program.a.lines, program.b.lines, program.a.depth) == (
        (3,) * (batch > 1),
        24,
        40,
        208,
    )
    assert (program.a.is_k_major, program.b.is_k_major) == ("M_MAJOR" not in macros, "N_MAJOR" not in macros)
    assert [(view.rows, view.columns) for view in program.inputs] == inputs
    buffers = emulate(read_cubin(gemm_cubin(*macros)), [launch]).buffers
    assert computes(program, launch, buffers)
    elsewhere = replace(program.a, view=replace(program.a.view, row_stride=0))
    assert not computes(replace(program, a=elsewhere), launch, buffers)
    assert lower_programs(print_program("gemm", program, found.witnesses)) == [
        ("gemm", program, found.witnesses)
    ]


def test_a_column_major_output_exchanges_the_factors():
    launch, program = gemm_launch(k=48), recovered("COLUMN_MAJOR", "BIAS", k=48).program
    assert (program.a.view.pointer, program.a.lines, program.inputs[0].rows) == (Place(1), 40, 40)
    assert computes(
        program, launch, emulate(read_cubin(gemm_cubin("COLUMN_MAJOR", "BIAS")), [launch]).buffers
    )


@pytest.mark.parametrize(
    ("macro", "depth", "reason"),
    [
        ("SKIP=2048", 4096, "not over consecutive positions"),  # deep in the trips that induction skips
        ("ODD_TILE=1", 4096, "not all of one length|not whole matrices"),
        ("CROSSED", 512, "different positions along K"),
        ("UPPER", 4096, "not whole matrices"),
        ("SHUFFLED_BIAS", 4096, "backwards"),
    ],
)
def test_what_no_program_says_is_refused(macro, depth, reason):
    with pytest.raises(RefusalError, match=reason):
        recovered(macro, m=16, n=64, k=depth)


def test_an_output_over_a_factor_is_refused():
    launch = gemm_launch(k=48)
    over_a = replace(launch.arguments[2], pointers=(Pointer(0, launch.buffers[0]),))
    with pytest.raises(RefusalError, match="overlap"):
        recover(
            gemm_kernel(), replace(launch, arguments=(*launch.arguments[:2], over_a, *launch.arguments[3:]))
        )


def test_the_steps_do_not_grow_with_the_sizes():
    small, large = (recovered(m=size, n=size, k=32 * size) for size in (64, 1024))
    assert (large.program.a.depth, large.program.b.lines) == (32768, 1024)
    assert small.method.partition(" in ")[2] == large.method.partition(" in ")[2]


def test_each_instruction_is_a_witness_or_has_no_effect():
    kernel, found = gemm_kernel("BIAS"), recovered("BIAS", k=80)
    serving = set(itertools.chain(*found.witnesses.values()))
    assert sorted([*serving, *found.inert, *found.unreached]) == list(range(0, len(kernel.function.text), 16))
    typical = {"a": "LDGSTS", "b": "LDGSTS", "inputs": "LDG", "product": "HMMA", "output": "FFMA"}
    for step, opcode in typical.items():
        assert opcode in {
            kernel.instructions[at // 16].operation.opcode for at in found.witnesses[Step(step)]
        }


@pytest.mark.parametrize("count", [10, 24])
def test_a_mutant_is_refused_or_followed(count, tmp_path):
    """A seeded part of `python -m tools.gemm mutants`."""
    launches = launch_file(tmp_path, gemm_launch(m=16, n=32, k=96))
    found = list(itertools.islice(results(gemm_cubin("BIAS"), launches, seed=0), count))
    assert not [each for each in found if each.fate is Fate.WRONG or "internal error" in each.text]
    assert sum(each.is_visible for each in found) >= count / 2
