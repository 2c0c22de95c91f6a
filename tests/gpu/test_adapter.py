"""The adapter and sidecars on a GPU. Each test runs its kernels in a process of its own."""

import importlib.util
import itertools
import json
import subprocess
import sys

import pytest
from cuda.bindings import driver as cuda

from sass2mlir.binary.cubin import read_cubin
from sass2mlir.launch.fit import Sizes, kernels_of, misfits
from sass2mlir.runtime import Adapter
from sass2mlir.runtime.driver import Gpu, call
from sass2mlir.runtime.module import Module
from tests.support import adapting, bindings
from tools.toolchain import ROOT, compile_cubin

HUNGRY = "".join(
    f"""extern "C" __global__ void __maxnreg__({registers}) k{registers}(float *x) {{
      __shared__ float s[{shared}];
      float r[200];
      s[threadIdx.x] = x[0];
      for (int i = 0; i < 200; ++i) r[i] = ((volatile float *)x)[i];
      __syncthreads();
      for (int i = 0; i < 200; ++i) ((volatile float *)x)[i] = r[i] + s[5];
    }}"""
    for registers, shared in ((32, 1024), (41, 1025), (72, 3001), (104, 12288), (168, 1100), (200, 5000))
)


def child(*arguments):
    done = subprocess.run(
        [sys.executable, *map(str, arguments)], cwd=ROOT, capture_output=True, text=True, timeout=45
    )
    return done.returncode, done.stdout, done.stderr


def in_child(function, module="tests.gpu.test_adapter"):
    status, out, err = child("-c", f"import {module} as m; m.{function.__name__}()")
    assert status == 0, out + err


@pytest.mark.parametrize("scenario", adapting.SCENARIOS)
def test_scenario(scenario):
    in_child(scenario, adapting.__name__)


@pytest.mark.parametrize(("changes", "status"), [({}, 0), ({"resets": ()}, 1)])
def test_bench_drives_the_replacement_with_the_sources_launches(tmp_path, changes, status):
    paths = bindings.pair().changed("total_split", **changes).write(tmp_path)
    launches = bindings.write_launches(tmp_path)
    found, out, err = child("-m", "sass2mlir", "bench", *paths, "--launch", launches, "--json", "--rounds", 3)
    assert found == status, out + err
    assert len(json.loads(out)["kernels"]) == len(bindings.LAUNCHES) - 1


def under_pytorch():
    import torch

    x = torch.arange(1000, dtype=torch.int32, device="cuda")
    out, graph = torch.zeros(1, dtype=torch.int32, device="cuda"), torch.cuda.CUDAGraph()
    with Adapter(*bindings.pair()) as adapter:
        with torch.cuda.graph(graph):
            adapter.launch("total", out, x, 1000, grid=1, block=1, stream=torch.cuda.current_stream())
        for _ in range(3):
            x += 1
            graph.replay()
            assert out.item() == x.sum().item()
        adapter.launch("total", out, x[4:], 10, grid=1, block=1, stream=torch.cuda.current_stream())
        assert out.item() == x[4:14].sum().item()


@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs PyTorch")
def test_under_pytorch():
    in_child(under_pytorch)


def limits_are_the_drivers():
    cubin, differences = read_cubin(compile_cubin(HUNGRY)), []
    most_shared = cuda.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
    most_threads = cuda.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK
    with Gpu(time_limit=10):
        module = Module("hungry", cubin.data)
        for name, demands in kernels_of(cubin).items():
            function, room = module.function(name), (227 << 10) - demands.static_shared
            for shared in (room + 1, room):
                (status,) = cuda.cuFuncSetAttribute(function, most_shared, shared)
                if bool(status) != any(misfits(demands, Sizes(dynamic_shared=shared))):
                    differences.append((name, "shared", shared, status))
            ours = max(n for n in range(1, 1025) if not any(misfits(demands, Sizes((n, 1, 1)))))
            if ours != (theirs := call(cuda.cuFuncGetAttribute, most_threads, function)):
                differences.append((name, "threads", ours, theirs))
            for threads, shared in itertools.product((1, 33, 96, 160, 256), (0, 1000, 53000, room)):
                theirs = call(cuda.cuOccupancyMaxActiveBlocksPerMultiprocessor, function, threads, shared)
                if theirs != (ours := demands.resident_blocks((threads, 1, 1), shared)):
                    differences.append((name, threads, shared, ours, theirs))
    assert not differences, differences


def test_the_contracts_limits_are_the_drivers():
    in_child(limits_are_the_drivers)
