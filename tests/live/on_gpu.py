"""Programs for tests/gpu, each for a process of its own: `python -m tests.live.on_gpu GROUP`.

Every check of a group runs, whatever becomes of the others.
"""

import ctypes
import functools
import os
import struct
import subprocess
import sys
import time
import traceback
from pathlib import Path

import numpy as np
import pytest
from cuda.bindings import driver as cuda

import sass2mlir
from sass2mlir.launch.model import Launch
from sass2mlir.live import nodes
from sass2mlir.live.rewriter import Request, Rewriter
from sass2mlir.runtime import capture
from sass2mlir.runtime.capturing.graph import nodes_of
from sass2mlir.runtime.driver import call
from sass2mlir.runtime.module import KernelCall
from tools.toolchain import KERNELS, ROOT, compile_cubin

NEAR_ONE, FUSED = 1 + 2.0**-12, 2.0**-24
SOURCE = Path(__file__).with_name("launches.cu")


def run_program(*arguments, cache):
    """For the tests' own process."""
    environment = os.environ | {"SASS2MLIR_REWRITE_CACHE": str(cache)}
    command = [sys.executable, "-u", "-m", *arguments]
    assert subprocess.run(command, cwd=ROOT, env=environment, timeout=240).returncode == 0


class Kernels:
    """Those of launches.cu, by the driver alone."""

    def __init__(self):
        call(cuda.cuInit, 0)
        call(cuda.cuCtxSetCurrent, call(cuda.cuDevicePrimaryCtxRetain, call(cuda.cuDeviceGet, 0)))
        self.cubin = compile_cubin(SOURCE, "-fmad=false").read_bytes()
        self.module, self.out = call(cuda.cuModuleLoadData, self.cubin), call(cuda.cuMemAlloc, 12)

    def function(self, name):
        return call(cuda.cuModuleGetFunction, self.module, name.encode())

    def launch(self, stream, name, overlaps=False, out=None, **options):
        values = struct.pack("<Q", int(out or self.out)), struct.pack("<f", NEAR_ONE)
        launch = Launch(name, (16, 1, 1), (32, 1, 1), **options)
        KernelCall(stream, self.function(name), launch, values, overlaps).enqueue()

    def results_of(self, replay):
        call(cuda.cuMemsetD8, self.out, 0, 12)
        call(cuda.cuCtxSynchronize)
        replay()
        call(cuda.cuCtxSynchronize)
        call(cuda.cuMemcpyDtoH, (found := np.zeros(3, np.float32)).ctypes.data, self.out, 12)
        return found.tolist()

    def replaced(self, fn, stream=None):
        """With the cubin given, so that this does not depend on finding it."""
        graph = capture(fn, stream=stream)
        for kernel in graph.kernels:
            request = Request(self.cubin, kernel.name, (kernel.block,))
            before = nodes.node_attributes(kernel.node)
            print({key.name[20:]: value.rstrip(b"\0").hex() for key, value in before.items()})
            rewrite = rewriter().submit(request).result()
            nodes.replace_node(graph, kernel, self.cubin, rewrite.image, rewrite.sidecar)
            assert nodes.node_attributes(kernel.node) == before
            assert int(function_of(kernel)) != int(kernel.function)
        assert [node.overlaps for node in nodes_of(graph.graph)] == [node.overlaps for node in graph.nodes]
        return graph


@functools.cache
def rewriter():
    return Rewriter(None, "contract")


def function_of(kernel):
    return cuda.CUfunction(int(call(cuda.cuGraphKernelNodeGetParams, kernel.node).func))


def attribute(name):
    return getattr(cuda.CUfunction_attribute, f"CU_FUNC_ATTRIBUTE_{name}")


def driver_plain_kernel():
    kernels = Kernels()
    fast = sass2mlir.optimize(lambda stream: kernels.launch(stream, "plain"), numerics="contract")
    print(fast.report)
    assert kernels.results_of(lambda: kernels.launch(cuda.CUstream(0), "plain")) == [0, 0, 0]
    assert kernels.results_of(fast) == [FUSED, 0, 0]


def driver_variables_that_the_host_sets():
    def fn(stream):
        kernels.launch(stream, "with_variable")
        kernels.launch(stream, "with_constant")

    kernels = Kernels()
    fast = sass2mlir.optimize(fn, numerics="contract")
    print(fast.report)
    for name, value in ((b"bias", ctypes.c_float(5)), (b"weight", ctypes.c_float(7))):
        address, _ = call(cuda.cuModuleGetGlobal, kernels.module, name)
        call(cuda.cuMemcpyHtoD, address, ctypes.addressof(value), 4)
    assert kernels.results_of(fast) == [0, 5, 7]
    assert ["would not share" in outcome.reason for outcome in fast.report] == [True, True]


def driver_clusters():
    for blocks in (2, 16):
        kernels = Kernels()
        call(
            cuda.cuFuncSetAttribute,
            kernels.function("clustered"),
            attribute("NON_PORTABLE_CLUSTER_SIZE_ALLOWED"),
            1,
        )
        graph = kernels.replaced(functools.partial(kernels.launch, name="clustered", cluster=(blocks, 1, 1)))
        assert kernels.results_of(graph.replay) == [FUSED, blocks, 0]


def driver_cluster_of_the_function():
    kernels = Kernels()
    for axis, blocks in (("WIDTH", 4), ("HEIGHT", 1), ("DEPTH", 1)):
        call(
            cuda.cuFuncSetAttribute,
            kernels.function("clustered"),
            attribute(f"REQUIRED_CLUSTER_{axis}"),
            blocks,
        )
    graph = kernels.replaced(lambda stream: kernels.launch(stream, "clustered"))
    assert kernels.results_of(graph.replay) == [FUSED, 4, 0]


def driver_cooperative_launch_with_priority():
    kernels = Kernels()
    urgent = call(cuda.cuStreamCreateWithPriority, 0, -2)
    graph = kernels.replaced(lambda stream: kernels.launch(stream, "plain", cooperative=True), urgent)
    assert graph.kernels[0].cooperative
    assert kernels.results_of(graph.replay) == [FUSED, 0, 0]


def driver_shared_memory():
    kernels = Kernels()
    settings = {"MAX_DYNAMIC_SHARED_SIZE_BYTES": 120_000, "PREFERRED_SHARED_MEMORY_CARVEOUT": 75}
    for name, value in settings.items():
        call(cuda.cuFuncSetAttribute, kernels.function("roomy"), attribute(name), value)
    graph = kernels.replaced(lambda stream: kernels.launch(stream, "roomy", dynamic_shared=110_000))
    assert kernels.results_of(graph.replay) == [FUSED, 0, 0]
    new = function_of(graph.kernels[0])
    assert {name: call(cuda.cuFuncGetAttribute, attribute(name), new) for name in settings} == settings


def driver_programmatic_edge():
    def fn(stream):
        kernels.launch(stream, "plain")
        kernels.launch(stream, "dependent", overlaps=True)

    kernels = Kernels()
    graph = kernels.replaced(fn)
    assert graph.kernels[1].is_dependent
    assert kernels.results_of(graph.replay) == [FUSED, 2, FUSED]


def pytorch_new_tensors():
    import torch

    def fn(x, y, scale):
        return {"sum": (x + y * scale).relu()}

    x, y, a, b = torch.randn(4, 64, 256, device="cuda").unbind()
    kept = x.clone()
    fast = sass2mlir.optimize(fn, x, y, kwargs={"scale": 3}, passes="rename")
    print(fast.report)
    with torch.cuda.stream(side := torch.cuda.Stream()):
        side.wait_stream(torch.cuda.default_stream())
        for pair in ((x, y), (a, b), (y, x), (a, a), (x, y)):
            assert torch.equal(fast(*pair, 3)["sum"], fn(*pair, 3)["sum"])
    assert torch.equal(x, kept)
    with pytest.raises(sass2mlir.BadInputError, match="scale has the value 4"):
        fast(x, y, 4)
    assert {outcome.status for outcome in fast.report} == {"rewritten"}


def pytorch_update_in_place():
    import torch

    x, other = torch.zeros(2, 1024, device="cuda").unbind()
    fast = sass2mlir.optimize(lambda x: x.add_(1), x, passes="rename")
    for tensor in (x, other, other):
        fast(tensor)
    assert (x == 1).all() and (other == 2).all()


def pytorch_foreign_kernel_writes_an_argument():
    import torch

    def fn(out, stream):
        kernels.launch(stream, "clustered", out=out.data_ptr(), cluster=(2, 1, 1))

    kernels, (out, other) = Kernels(), torch.tensor([[0.0, 2], [9, 9]], device="cuda").unbind()
    sass2mlir.optimize(fn, out)(other)  # the warm-up leaves `out` as it is
    assert other.tolist() == [0, 2]


def pytorch_random_numbers_move_on():
    import torch

    fast = sass2mlir.optimize(lambda: torch.rand(1024, device="cuda"), passes="rename")
    print(fast.report)
    torch.manual_seed(1)
    expected = [torch.rand(1024, device="cuda") for _ in range(2)]
    torch.manual_seed(1)
    assert all(torch.equal(fast(), each) for each in expected)


def fused(fn, *args, passes="fuse{dead=*}", kernels=1):
    """It is checked on new values, twice over."""
    import torch

    fast = sass2mlir.optimize(fn, *args, passes=passes)
    print(fast.report)
    assert sum(node.kind == "kernel" for node in nodes_of(fast._in_place.graph)) == kernels
    for _ in range(2):
        for tensor in args:
            tensor.normal_()
        copies = [tensor.clone() for tensor in args]
        found, expected = fast(*args), fn(*copies)
        assert all(map(torch.equal, (*found, *args), (*expected, *copies)))
    return fast


def vectors(count, length=100_003):
    import torch

    return [torch.randn(length, device="cuda") for _ in range(count)]


def fusion_of_a_ragged_chain_with_a_call():
    import torch

    x, y, other = vectors(3)
    fast = fused(lambda x, y: [(x * 2).sigmoid() + y], x, y)
    assert torch.equal(fast(other, x)[0], (other * 2).sigmoid() + x)


def fusion_returned_intermediate_is_stored():
    fused(lambda x: [doubled := x * 2, doubled + 1], *vectors(1))


def fusion_intermediate_that_is_kept_or_read_later_is_stored():
    import torch

    def fn(x):
        Kept.value = x * 2
        shifted = Kept.value + 1
        return [(shifted * 3).sum(), shifted.sum()]

    class Kept:
        value = None

    (x,) = vectors(1, 2048)
    graph = capture(fn, x)
    launches, temporaries = graph.launches_of(graph.kernels)
    kept, shifted = (launch.arguments[-1].pointers[0].buffer.name for launch in launches[:2])
    assert kept not in temporaries and shifted in temporaries, (kept, shifted, temporaries)
    fast = fused(fn, x, kernels=3)
    assert [each.edits for each in fast.report][:1] == ["fuse 3"], fast.report
    assert torch.isfinite(fast(x)[0])


def fusion_chain_in_place_is_fused_unasked():
    fused(lambda x, y: [x.mul_(3).add_(y)], *vectors(2), passes=None)


def fusion_another_grid_is_refused():
    fast = fused(lambda x: [(x * 2)[:50_000] + 1], *vectors(1), kernels=2)
    assert all("domains do not correspond" in each.reason for each in fast.report)


def fusion_other_pointers_are_refused():
    fast = fused(lambda x, y: [x * 2, y + 1], *vectors(2), kernels=2)
    assert all("pointers are not equal" in each.reason for each in fast.report)


def fusion_cells_of_another_block_are_refused():
    import torch

    def fn(x, y, z):
        stream = cuda.CUstream(torch.cuda.current_stream().cuda_stream)
        for name, tensors in (("scaled", (x, y)), ("smoothed", (y, z))):
            values = [struct.pack("<Q", each.data_ptr()) for each in tensors]
            values += struct.pack("<i", len(x)), struct.pack("<f", 1.5)
            function = call(cuda.cuModuleGetFunction, module, name.encode())
            KernelCall(stream, function, Launch(name, (8, 1, 1), (128, 1, 1)), values).enqueue()
        return [z]

    tensors = vectors(3, 1000)
    module = call(cuda.cuModuleLoadData, compile_cubin(KERNELS / "chains.cu").read_bytes())
    fast = fused(fn, *tensors, kernels=2)
    assert ["cells that another block" in each.reason for each in fast.report] == [True, True]


def library_product():
    import torch

    a, b = torch.randn(2, 512, 512, device="cuda", dtype=torch.bfloat16).unbind()
    fast = sass2mlir.optimize(lambda: a @ b, passes="pad")
    print(fast.report)
    a.normal_()
    assert torch.equal(fast(), a @ b)


def triton_hook():
    import torch
    import triton

    from tests.live.triton_programs import rounding

    def run():
        rounding[(1,)](out := torch.ones(1, device="cuda"), NEAR_ONE, enable_fp_fusion=False)
        return out

    launched = []
    triton.knobs.runtime.launch_enter_hook.add(launched.append)
    assert run().item() == 0
    with sass2mlir.hook_triton(numerics="contract") as hook:
        assert [run().item(), run().item()] == [FUSED, FUSED], hook.report
        with sass2mlir.hook_triton(passes="rename"):
            assert run().item() == 0
    assert run().item() == 0
    assert [(outcome.status, outcome.launches) for outcome in hook.report] == [("rewritten", 2)]
    assert len(launched) == 5

    with sass2mlir.hook_triton(numerics="contract"), torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        out = run()  # which is first rewritten and loaded during the capture
    graph.replay()
    assert out.item() == FUSED
    fast = sass2mlir.optimize(run, numerics="contract")
    assert fast().item() == FUSED, fast.report


def gemm_by_stream_k():
    os.environ["DISABLE_MMA_V3"] = "1"
    import torch

    from tests.kernels.matmul import matmul

    def product(a, b):
        matmul[1, 2](
            a, b, c := torch.empty(128, 256, device="cuda", dtype=torch.float16), 256, 16384, 128, 128, 64
        )
        return c

    a, b = (torch.randn(lines, 16384, device="cuda", dtype=torch.float16) for lines in (128, 256))
    fast = sass2mlir.optimize(
        product, a, b, passes="retile{reduction=tree}", numerics="reassociate,contract,ftz"
    )
    assert [outcome.edits for outcome in fast.report] == ["retile"], fast.report
    for _ in range(3):  # stale flags would let a block add the sums of the replay before
        expected = a.normal_().double() @ b.double().T
        assert (fast(a, b) - expected).abs().max() < 1e-3 * expected.abs().max()


def main(group):
    checks = [check for name, check in globals().items() if name.startswith(f"{group}_")]
    failures = 0
    for check in checks:
        start = time.monotonic()
        try:
            check()
        except BaseException:
            traceback.print_exc(file=sys.stdout)
            failures += 1
        print(f"--- {check.__name__} took {time.monotonic() - start:.1f} s; {failures} have failed")
    return int(failures > 0 or not checks)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
