"""ptxas builds division and square root on MUFU and FCHK. On our MUFU they must still be IEEE's."""

import json

import numpy as np
import pytest

from sass2mlir.binary.cubin import read_cubin
from sass2mlir.launch.file import read_launches
from sass2mlir.machine.emulate import emulate
from tools.record.operands import table_of
from tools.toolchain import compile_cubin

COUNT = 4096
SOURCE = """
template <class T> __device__ void all(T *a, T *b, T *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[3 * i] = a[i] / b[i];
  if constexpr (T(0.5) > 0) { out[3 * i + 1] = 1 / b[i]; out[3 * i + 2] = sqrt(a[i]); }
}
extern "C" __global__ void f32(float *a, float *b, float *out) { all(a, b, out); }
extern "C" __global__ void f64(double *a, double *b, double *out) { all(a, b, out); }
extern "C" __global__ void u32(unsigned *a, unsigned *b, unsigned *out) { all(a, b, out); }
extern "C" __global__ void u64(size_t *a, size_t *b, size_t *out) { all(a, b, out); }
"""


def emulated(folder, name, a, b):
    counts = {"a": COUNT, "b": COUNT, "out": 3 * COUNT}
    arguments = [
        {"name": each, "buffer": name, "count": count, "fill": "zero"} for each, count in counts.items()
    ]
    launch = {"kernel": name, "grid": [COUNT // 256, 1, 1], "block": [256, 1, 1], "args": arguments}
    (path := folder / "launch.json").write_text(json.dumps({"version": 1, "launches": [launch]}))
    outcome = emulate(read_cubin(compile_cubin(SOURCE)), read_launches(path), {"a": a, "b": b})
    return outcome["out"].reshape(-1, 3).T


def columns(flavour, holder):
    return table_of(flavour, 0).view(np.uint64)[:COUNT, :2].T.astype(holder, order="C")


@pytest.mark.parametrize(("name", "size"), [("f32", 4), ("f64", 8)])
def test_quotients_reciprocals_and_roots_are_correctly_rounded(tmp_path, name, size):
    a, b = columns(name.upper(), f"u{size}").view(f"f{size}")
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(emulated(tmp_path, name, a, b), [a / b, 1 / b, np.sqrt(a)])


@pytest.mark.parametrize(("name", "size"), [("u32", 4), ("u64", 8)])
def test_integer_quotients(tmp_path, name, size):
    a, b = columns("integers", f"u{size}")
    b = np.maximum(b, 1)
    np.testing.assert_array_equal(emulated(tmp_path, name, a, b)[0], a // b)
