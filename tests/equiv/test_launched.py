"""Pairs of small kernels that were compiled separately."""

import json
from dataclasses import replace

import numpy as np
import pytest

from sass2mlir.binary.cubin import read_cubin
from sass2mlir.equiv.findings import Witness
from sass2mlir.equiv.judging import judge, matched
from sass2mlir.equiv.saving import save
from sass2mlir.equiv.symbolic import for_one_launch
from sass2mlir.kernel.numerics import Grant
from sass2mlir.launch.contents import initial_contents
from sass2mlir.launch.file import read_launches
from sass2mlir.launch.model import Argument, Buffer, Element, Fill, Launch, Pointer
from tools.toolchain import compile_cubin

TYPES = {"float": Element.F32, "int": Element.I32, "signed char": Element.I8, "double": Element.F64}


def pair(*bodies, kind="float", before=("", "")):
    source = """{}
    extern "C" __global__ void k(const {kind} *x, {kind} *y, float s) {{
      int t = threadIdx.x; {kind} a = x[t], b = x[t + 64], c = x[t + 128]; {} }}"""
    cubins = [
        read_cubin(compile_cubin(source.format(*each, kind=kind)))
        for each in zip(before, bodies, strict=True)
    ]
    buffers = (Buffer("x", TYPES[kind], 192, Fill.UNIFORM), Buffer("y", TYPES[kind], 192, Fill.POISON))
    pointers = (Argument(buffer.name, bytes(8), (Pointer(0, buffer),)) for buffer in buffers)
    scalar = Argument("s", np.float32(3).tobytes(), scalar=Element.F32)
    builds = next(each for each in matched(*cubins) if each[0].function.name == "k")
    return builds, Launch("k", (1, 1, 1), (64, 1, 1), 0, (*pointers, scalar))


def finding(*bodies, numerics=(), **options):
    builds, launch = pair(*bodies, **options)
    return judge(builds, [launch], frozenset(map(Grant, numerics)))


THROUGH_SHARED = "__shared__ {} m[64]; m[t] = a; __syncthreads(); y[t] = m[t ^ 1];".format
EQUAL = {
    "shared memory and a shuffle": ("float", THROUGH_SHARED("float"), "y[t] = __shfl_xor_sync(~0u, a, 1);"),
    "other threads' work": ("float", "y[t] = a * b;", "y[63 - t] = x[63 - t] * x[127 - t];"),
    "doubles": ("double", "y[t] = a * b + c;", "y[t ^ 1] = __shfl_xor_sync(~0u, a * b + c, 1);"),
    "bytes and words": ("signed char", "y[t] = a;", "if (t < 16) ((int *)y)[t] = ((const int *)x)[t];"),
    "a choice by data": ("int", "y[t] = a < b ? a : b;", "y[t ^ 1] = min(x[t ^ 1], x[t + 64 ^ 1]);"),
    "each thread's own constants": ("int", "y[t] = a << t % 4;", "y[t ^ 1] = x[t ^ 1] * (1 << (t ^ 1) % 4);"),
    "a store of what was there": ("int", "y[t] = a;", "y[t] = a; ((volatile int *)y)[t + 64] = y[t + 64];"),
    "integer atomics": ("int", "y[t] += a;", "atomicAdd(y + t, a);"),
}


@pytest.mark.parametrize(("kind", "a", "b"), EQUAL.values(), ids=EQUAL)
def test_equal_for_the_launch(kind, a, b):
    found = finding(a, b, kind=kind)
    assert found.answer == "proved" and found.domain.startswith("grid 1x1x1, block 64x1x1, s = 3.0"), found


# Each agrees on the launch's own contents.
RARELY_DIFFERENT = {
    "one value": ("int", "y[t] = a;", "y[t] = a == 0x12345678 ? 0 : a;"),
    "one value in one thread": ("int", "y[t] = a;", "y[t] = a + b == 1000003 * t && t == 37 ? 0 : a;"),
    "one product": ("float", "y[t] = a * b;", "y[t] = a * b == 1234.5f ? 0 : a * b;"),
    "a byte's sign": ("signed char", "y[t] = a >> 1;", "y[t] = (unsigned char)a >> 1;"),
    "a NaN": ("float", "y[t] = fmaxf(a, b);", "y[t] = a > b ? a : b;"),
    "a path": ("float", "y[t] = a;", "y[t] = a; if (a > 2) y[t + 64] = a;"),
}


@pytest.mark.parametrize(("kind", "a", "b"), RARELY_DIFFERENT.values(), ids=RARELY_DIFFERENT)
def test_a_rare_difference_gets_contents_of_its_own(kind, a, b):
    found = finding(a, b, kind=kind)
    assert found.answer == "violated" and found.witness.contents, found


def test_a_matrix_product_is_a_function_of_rows_and_columns():
    product = """int u = t ^ {}, d, e;
      asm("mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {{%0, %1}}, {{%2}}, {{%3}}, {{%4, %4}};"
          : "=r"(d), "=r"(e) : "r"(x[u {}]), "r"(x[u + 64]), "r"(x[u + 128]));
      y[u] = d, y[u + 64] = e;""".format
    assert finding(product(0, ""), product(32, ""), kind="int").answer == "proved"  # the warps change places
    builds, launch = pair(product(0, ""), product(0, "^ 1"), kind="int")
    assert "not shown to be equal" in for_one_launch(builds, launch, frozenset()).reason


def test_agreement_alone_is_a_test():
    found = finding("y[t] = a;", "y[t] = a; if (a == 0x12345678) y[t + 64] = a;", kind="int")
    assert found.answer == "tested" and "in B, data steers" in found.reason


def test_the_emulator_s_last_bits_of_an_approximation_prove_nothing():
    approximate = 'float r; asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(r) : "f"(s)); y[t] = a * r;'
    assert finding(approximate, "y[t] = a * (1 / 3.f);").answer == "tested"


def test_what_nothing_has_written_is_equal_to_nothing():
    unwritten = "__shared__ volatile int m[128]; y[t] = m[t + {}];".format
    assert finding(unwritten(0), unwritten(64), kind="int").answer == "tested"


def test_the_same_code_on_other_constants_differs():
    tables = [f"__constant__ int table[2] = {{5, {last}}};" for last in (6, 7)]
    assert finding(*["y[t] = a + table[t & 1];"] * 2, kind="int", before=tables).answer == "violated"


def test_a_variable_is_an_output():
    builds, launch = pair("if (!t) v = a;", "if (!t) v = b;", before=["__device__ float v;"] * 2)
    assert ".nv.global" in for_one_launch(builds, launch, frozenset()).reason
    assert "of the variable v is" in judge(builds, [launch], frozenset()).witness.difference


def test_a_missing_barrier_is_not_proved_by_a_lucky_schedule():
    exchange = "__shared__ volatile float m[64]; m[t] = a; {} y[t] = m[t ^ 32];".format
    found = finding(exchange("__syncthreads();"), exchange(""))
    assert found.answer == "tested" and "B may vary" in found.reason and "races" in found.reason


def test_warps_may_store_one_value():
    assert finding("y[0] = x[0];", "if (!t) y[0] = a;").answer == "proved"


def test_a_proof_for_the_variables_first_values_says_so():
    found = finding("y[t] = a + v;", "y[t] = a;", kind="int", before=["__device__ int v;"] * 2)
    assert found.answer == "proved" and "variables and constants as the cubins have them" in found.domain


def test_printed_data_is_an_output():
    say = 'if (!t) printf("%d", {});'.format
    assert finding(say("a"), say("a == 0x12345678 ? 0 : a"), kind="int").answer != "proved"
    assert finding(say("a"), say("a + 1"), kind="int").answer == "violated"


def test_a_clock_is_no_witness():
    found = finding("y[t] = clock();", "y[t + 64] = y[t + 64] + 0 * a; y[t] = clock() + 1;", kind="int")
    assert found.answer == "unknown" and "SR_CLOCKLO" in found.reason


def test_a_fault_of_one_kernel_is_a_difference():
    found = finding("y[t] = a;", "y[t + 160] = a;")
    assert found.answer == "violated" and "A ends, and B stops" in found.reason


FUSED, UNFUSED = "y[t] = fmaf(a, b, c);", "y[t ^ 1] = __shfl_xor_sync(~0u, __fadd_rn(__fmul_rn(a, b), c), 1);"
SUMS = "y[t] = (a + b) + c;", "y[t] = a + (b + c);"
PRODUCTS = "y[t] = (a * b) * c;", "y[t] = a * (b * c);"
FLUSHED = 'asm("mul.ftz.f32 %0, %0, %1;" : "+f"(a) : "f"(s)); y[t] = a;'


@pytest.mark.parametrize(
    ("a", "b", "numerics", "answer"),
    [
        (FUSED, UNFUSED, [], "violated"),
        (FUSED, UNFUSED, ["ftz"], "violated"),
        (FUSED, UNFUSED, ["contract"], "proved"),
        (FUSED, UNFUSED.replace("), c)", "), -c)"), ["contract", "ftz", "reassociate"], "violated"),
        (*SUMS, ["contract"], "violated"),
        (*SUMS, ["reassociate"], "unknown"),
        (*PRODUCTS, ["reassociate"], "unknown"),
        ("y[t] = a * s;", FLUSHED, [], "violated"),
        ("y[t] = a * s;", FLUSHED, ["ftz"], "unknown"),
    ],
)
def test_a_violation_is_what_the_policy_cannot_explain(a, b, numerics, answer):
    assert finding(a, b, numerics=numerics).answer == answer


def test_a_shuffle_reads_another_thread_s_choice():
    shuffled = "int v = __shfl_xor_sync(~0u, {}, 1); y[t] = c & 1 ? v : 0;".format
    assert finding(shuffled("c & 1 ? a : b"), shuffled("a"), kind="int").answer == "violated"


def test_a_guessed_launch_proves_nothing():
    builds, _ = pair("y[t] = a;", "y[t ^ 1] = x[t ^ 1];")
    found = judge(builds, [], frozenset())
    assert found.answer == "unknown" and "a launch file may settle it" in found.reason


def test_a_guessed_launch_on_which_threads_race_is_no_witness():
    """These are for 64 threads. With more, the order of the two stores shows."""
    stores = "((volatile float *)y)[t] = a;", "((volatile float *)y)[t + 64] = c;"
    builds, launch = pair("".join(stores), "".join(stores[::-1]))
    assert judge(builds, [launch], frozenset()).answer == "proved"
    assert judge(builds, [], frozenset()).answer == "unknown"


def test_a_saved_witness_is_the_same_launch(tmp_path):
    matrix = {"name": "m", "buffer": "bf16", "count": 4096, "fill": "normal"}
    arguments = [
        matrix | {"tensor_map": {"dimensions": [64, 64], "box": [64, 8], "swizzle": 128}},
        {"name": "h", "scalar": "f16", "value": 0.1},
        {"name": "n", "scalar": "i64", "value": -(2**60) - 1},
        {"name": "p", "bytes": "01" * 24, "pointers": [matrix | {"offset": 8}]},
    ]
    launches = [
        {"kernel": "k", "grid": [2, 1, 1], "block": [32, 1, 1], "cluster": [2, 1, 1], "args": arguments}
    ]
    (tmp_path / "given.json").write_text(json.dumps({"version": 1, "launches": launches}))
    (given,) = read_launches(tmp_path / "given.json")
    save(Witness(given, {}, ""), tmp_path / "saved.json")
    (saved,) = read_launches(tmp_path / "saved.json")
    assert np.array_equal(initial_contents(saved.buffers[0]), initial_contents(given.buffers[0]))
    assert replace(saved, arguments=()) == replace(given, arguments=())
    assert repr(saved.arguments).replace(repr(saved.buffers[0]), repr(given.buffers[0])) == repr(
        given.arguments
    )
