"""Blocks that wait for one another, against loops that only look alike."""

import pytest

from sass2mlir.binary.cubin import read_cubin
from sass2mlir.contracts.registry import judge
from sass2mlir.contracts.verdict import Outcome, Subject
from sass2mlir.kernel.load import decode_kernel
from sass2mlir.launch.model import Argument, Launch
from tools.toolchain import compile_cubin


@pytest.mark.parametrize(
    ("body", "waits"),
    [
        ("while (flags[blockIdx.x + 1] == 0);", True),
        ("do __nanosleep(20); while ((flags[1] & 255) < blockIdx.x);", True),
        ("int n = 0; while (flags[n] != 0) n++; flags[0] = n;", False),  # a search
        ("int sum = 0; for (int n = 0; n < blockIdx.x; n++) sum += flags[1]; flags[0] = sum;", False),
        ("if (flags[1]) flags[0] = 1;", False),
    ],
)
def test_a_grid_that_polls_must_fit_on_the_gpu(body, waits):
    cubin = read_cubin(compile_cubin(f'extern "C" __global__ void k(volatile int *flags) {{ {body} }}'))
    subject = Subject(decode_kernel(cubin.functions[0]))
    fitting, larger = (
        judge(
            subject,
            ["launch"],
            [Launch("k", (blocks, 1, 1), (1024, 1, 1), 0, (Argument("flags", bytes(8)),))],
        )["launch"]
        for blocks in (264, 265)
    )
    assert (fitting.outcome, larger.outcome) == (Outcome.PROVED, Outcome.UNKNOWN if waits else Outcome.PROVED)
