"""Recovery from tests/kernels/attention.cu, against its text and against the emulator."""

import itertools
import math
from dataclasses import replace

import pytest

from sass2mlir.binary.cubin import read_cubin
from sass2mlir.errors import RefusalError
from sass2mlir.launch.sidecar.domain import meets
from sass2mlir.machine.emulate import emulate
from sass2mlir.tiles.recovery import recover
from sass2mlir.tiles.recovery.result import Step
from tests.support.attention import attention_cubin, attention_kernel, attention_launch
from tests.support.retiling import launch_file
from tools.retile.mutants import Fate, computes, results


def recovered(*macros, **shape):
    return recover(attention_kernel(*macros), attention_launch(*macros, **shape))


@pytest.mark.parametrize(
    ("macros", "shape", "diagonal"),
    [
        ((), {"queries": 16, "keys": 100}, None),
        (("CAUSAL",), {"queries": 37, "batch": 1}, 0),
        (("CAUSAL", "WARPS=2", "BF16", "GROUP=2", "DEPTH=32"), {"queries": 32, "keys": 60, "heads": 4}, 28),
        (("DEPTH=32",), {"queries": 16, "keys": 200}, None),  # here ptxas swaps a pointer's words
        (("CAP=2",), {"queries": 16, "keys": 32}, None),
        (("CAP=2", "EXACT_TANH"), {"queries": 16, "keys": 96}, None),
    ],
    ids=["plain", "ragged", "grouped", "swapping", "soft cap", "branching soft cap"],
)
def test_the_program_is_what_the_kernel_computes(macros, shape, diagonal):
    launch = attention_launch(*macros, **shape)
    program = recover(attention_kernel(*macros), launch).program
    assert (program.queries, program.keys) == (shape["queries"], shape.get("keys", shape["queries"]))
    assert (program.diagonal, math.prod(program.batch)) == (diagonal, math.prod(launch.grid[1:]))
    buffers = emulate(read_cubin(attention_cubin(*macros)), [launch]).buffers
    assert computes(program, launch, buffers)
    assert not computes(replace(program, rate=program.rate * 1.01), launch, buffers)


@pytest.mark.parametrize(
    ("macros", "keys", "reason"),
    [
        (("ALIBI",), 256, "made in different ways"),
        (("WINDOW=40", "CAUSAL"), 64, "not consecutive rows"),
        (("HOLE=777",), 1024, "not consecutive rows"),  # deep in the trips that induction skips
        (("LAZY_TRIP=40",), 1024, "relative to different maxima"),
        (("ODD_HEAD=1",), 1024, "made in different ways|same rows"),
        (("NO_WAIT",), 1024, "shared memory"),
        (("NO_BARRIER", "WARPS=2"), 1024, "shared memory"),
    ],
    ids=lambda each: each[0] if isinstance(each, tuple) else "",
)
def test_what_no_program_says_is_refused(macros, keys, reason):
    with pytest.raises(RefusalError, match=reason):
        recovered(*macros, batch=1, queries=keys if "CAUSAL" in macros else 16, keys=keys)


def test_the_steps_do_not_grow_with_the_length():
    short, long = (recovered("CAUSAL", batch=1, heads=1, queries=length) for length in (256, 65536))
    assert (long.program.queries, long.program.diagonal) == (65536, 0)
    assert "with induction" in long.method
    assert short.method.partition(" in ")[2] == long.method.partition(" in ")[2]


def test_each_instruction_is_a_witness_or_has_no_effect():
    kernel, found = attention_kernel("CAUSAL"), recovered("CAUSAL", queries=37, batch=1)
    serving = set(itertools.chain(*found.witnesses.values()))
    assert sorted([*serving, *found.inert, *found.unreached]) == list(range(0, len(kernel.function.text), 16))

    def opcodes(offsets):
        return {kernel.instructions[offset // 16].operation.opcode for offset in offsets}

    assert not opcodes(found.inert) & {"HMMA", "MUFU", "STG", "LDGSTS", "LDSM", "SHFL", "BAR"}
    typical = {"queries": "LDGSTS", "keys": "LDGSTS", "product": "HMMA", "mask": "FSEL", "top": "FMNMX"}
    typical |= {"weights": "MUFU", "rescale": "FMUL", "round": "F2FP", "total": "HMMA", "output": "STG"}
    assert all(opcode in opcodes(found.witnesses[Step(step)]) for step, opcode in typical.items())


def test_the_domain_has_every_argument_that_counts():
    launch = attention_launch(queries=16, keys=100)
    domain = recover(attention_kernel(), launch).domain
    assert meets(domain, [launch]) and not meets(domain, [replace(launch, grid=(1, 2, 1))])
    for index, argument in enumerate(launch.arguments):
        if argument.scalar:
            other = replace(argument, data=bytes([argument.data[0] ^ 1]) + argument.data[1:])
            arguments = (*launch.arguments[:index], other, *launch.arguments[index + 1 :])
            assert not meets(domain, [replace(launch, arguments=arguments)])


def test_a_buffer_that_is_too_short_is_refused():
    launch, shorter = (attention_launch(batch=1, heads=1, queries=16, keys=keys) for keys in (32, 31))
    with pytest.raises(RefusalError, match="past the end"):
        recover(attention_kernel(), replace(launch, arguments=shorter.arguments[:5] + launch.arguments[5:]))


def test_a_mutant_is_refused_or_followed(tmp_path):
    """A seeded part of `python -m tools.retile mutants`."""
    launches = launch_file(tmp_path, attention_launch("DEPTH=32", batch=1, heads=1, queries=16, keys=48))
    found = list(itertools.islice(results(attention_cubin("DEPTH=32"), launches, seed=0), 16))
    assert not [each for each in found if each.fate is Fate.WRONG or "internal error" in each.text]
    assert sum(each.is_visible for each in found) >= 10
