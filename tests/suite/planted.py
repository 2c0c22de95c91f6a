"""One kernel, with flaws to plant in it. None of them can hang."""

import json
import subprocess
import sys
from xml.etree import ElementTree

from tools.toolchain import ROOT, compile_cubin

COUNT = 1000
_SOURCE = """
extern "C" __global__ void decay(const float* x, float* y, int n, int steps) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
#ifdef RACE
  extern __shared__ volatile int cell[];
  *cell = i;
  if (*cell < 0) return;
#endif
#ifdef OVERRUN
  if (i == n) y[i] = 0;
#endif
  if (i >= n) return;
#ifdef UNINITIALIZED
  if (((volatile int*)y)[i] == 0x12345678) y[i] = 1;
#endif
  float a = x[i], b = a + 1, c = a + 2, d = a + 3;
#pragma unroll 4
  for (int s = 0; s < steps; s++) a = a * .9f + .1f, b = b * .8f + .1f, c = c * .7f + .1f, d = d * .6f + a;
  float sum = a + b + c + d;
#ifdef WRONG
  if (i == 700) sum = __int_as_float(__float_as_int(sum) ^ 1);
#endif
#ifdef LAZY
  if (i == n - 1) return;
#endif
  y[i] = sum;
}
extern "C" __global__ void other(float* y) { y[threadIdx.x] += SHIFT; }
"""


def cubin(*flaws, shift=1):
    return compile_cubin(_SOURCE, "-fmad=false", f"-DSHIFT={shift}", *(f"-D{flaw}" for flaw in flaws))


def decay(steps=3, x=None, y=None):
    arguments = [
        {"name": "x", "buffer": "f32", "count": COUNT, **(x or {"fill": "uniform"})},
        {"name": "y", "buffer": "f32", "count": COUNT, **(y or {"fill": "poison"})},
        {"name": "n", "scalar": "i32", "value": COUNT},
        {"name": "steps", "scalar": "i32", "value": steps},
    ]
    return {
        "kernel": "decay",
        "grid": [8, 1, 1],
        "block": [128, 1, 1],
        "dynamic_shared": 4,
        "args": arguments,
    }


def write_launches(path, *launches):
    path.write_text(json.dumps({"version": 1, "launches": launches or [decay()]}))
    return path


def python(*arguments, **options):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, **{"cwd": ROOT, "timeout": 120} | options)


def verdicts(junit):
    """By case: "passed", "skipped" or the failure's type, and all that is said of it."""
    found = {}
    for case in ElementTree.parse(junit).iter("testcase"):
        failure, skipped = case.find("failure"), case.find("skipped")
        verdict = "skipped" if skipped is not None else "passed" if failure is None else failure.get("type")
        found[case.get("name")] = verdict, "".join([*case.itertext(), *(e.get("message", "") for e in case)])
    return found
