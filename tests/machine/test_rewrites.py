"""Every pass's output against its input, on the emulator. Those that make drafts are in tests/traffic."""

import functools

import pytest

from sass2mlir.binary.cubin import Cubin, read_cubin
from sass2mlir.ir.passes import Pass
from sass2mlir.launch.file import read_launches
from sass2mlir.machine.emulate import emulate
from sass2mlir.pipeline.registry import PASSES
from sass2mlir.pipeline.transaction import Plan, rewrite_kernel
from tools.hardware.references import error_against_reference
from tools.toolchain import KERNELS, compile_cubin

# A kernel's source, launch file and compiler options. Without its optimizer, ptxas leaves many copies.
SUBJECTS = {
    "nbody": ("workloads", "workloads_tiny", "-fmad=false"),
    "scale_shift": ("workloads", "workloads_tiny", "-fmad=false", "-Xptxas=-O0"),
    "recursion": ("runnable", "runnable"),
    "split_barriers": ("divergence", "divergence"),
    "collectives": ("runnable", "runnable"),
}
KEEP_THE_BYTES = ("none", "reencode")


@functools.cache
def original(kernel):
    source, launches, *options = SUBJECTS[kernel]
    cubin = read_cubin(compile_cubin(KERNELS / f"{source}.cu", *options))
    launch = next(each for each in read_launches(KERNELS / f"{launches}.json") if each.kernel == kernel)
    return cubin, launch, emulate(cubin, [launch]).buffers


@pytest.mark.parametrize("name", [name for name, kind in PASSES.items() if issubclass(kind, Pass)])
def test_a_rewritten_kernel_computes_what_its_original_does(name):
    step, changed = PASSES[name](), []
    plan = Plan((step,), frozenset([step.needs] if step.needs else []))
    for kernel in SUBJECTS:
        cubin, launch, expected = original(kernel)
        function = next(each for each in cubin.functions if each.name == kernel)
        rewritten = rewrite_kernel(plan, function, (launch.block,)).function or function
        if rewritten.text != function.text:
            changed.append(kernel)
        elif name not in KEEP_THE_BYTES:
            continue
        found = emulate(Cubin.parse(cubin.assemble([rewritten])), [launch]).buffers
        output = launch.buffers[-1]
        if step.needs and output.element.is_float:
            before, after = (error_against_reference(launch, each) for each in (expected, found))
            assert after <= 2 * before < 1e-5, kernel
            found[output] = expected[output]
        assert all(found[each].tobytes() == expected[each].tobytes() for each in expected), kernel
    assert bool(changed) != (name in KEEP_THE_BYTES), "add a subject that this pass changes"
