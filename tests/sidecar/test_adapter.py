import ctypes
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from cuda.bindings import driver as cuda

from sass2mlir.errors import BadInputError
from sass2mlir.launch.sidecar.model import Same
from sass2mlir.runtime import Adapter
from sass2mlir.runtime.driver import Gpu
from tests.support import adapting
from tests.support.adapting import download, poison, sums, total, upload


@pytest.mark.parametrize("scenario", adapting.SCENARIOS)
def test_scenario(driver, scenario):
    scenario()
    assert driver.modules == 0


def test_one_workspace_for_all_streams_would_be_noticed(driver, monkeypatch):
    monkeypatch.setattr("sass2mlir.runtime.adapter.Workspaces.of_stream", lambda self, _: self._all[0])
    with pytest.raises(AssertionError):
        adapting.streams_and_graphs_run_side_by_side()


def test_files_and_the_sidecar_beside_the_output(driver, pair, tmp_path):
    source, output = pair.write(tmp_path)
    with adapting.adapting((str(source), output)) as (adapter, stream, x):
        out = upload(poison(1))
        total(adapter, stream, out, x, 9)
        assert download(out, 1) == sums([9])
        assert driver.history[-4:-1] == ["set 4", "set 4", "total_split 1"]
    assert driver.memory.keys() == {x, out}
    with pytest.raises(BadInputError, match="closed"):
        total(adapter, stream, out, x, 9)
    output.write_bytes(pair.output + b"\0")
    with pytest.raises(BadInputError, match=r"out\.cubin\.launch\.json is bound to another output image"):
        Adapter(source, output)
    with pytest.raises(BadInputError, match="cannot read the sidecar"):
        Adapter(output, source)


def test_it_needs_a_context_and_a_sidecar_that_fits(driver, pair):
    with pytest.raises(BadInputError, match="no CUDA context is current"):
        Adapter(*pair)
    with Gpu(1), pytest.raises(BadInputError, match="fused has the parameters"):
        Adapter(*pair.changed("fused", parameters=()))
    assert driver.modules == 0


def test_a_failed_allocation_leaves_nothing_loaded(driver, pair):
    driver.failing["cuMemAlloc"] = cuda.CUresult.CUDA_ERROR_OUT_OF_MEMORY
    with Gpu(1), pytest.raises(BadInputError, match="a workspace of 512 bytes"):
        Adapter(*pair)
    assert driver.modules == 0


def test_the_kinds_of_argument_and_stream(driver):
    with adapting.adapting() as (adapter, stream, x):
        out = upload(poison(4))
        arrays = (
            cuda.CUdeviceptr(x),
            ctypes.c_void_p(x),
            SimpleNamespace(is_cuda=True, data_ptr=lambda: x),
            SimpleNamespace(__cuda_array_interface__={"data": (x, False)}),
        )
        counts = (5, ctypes.c_int(6), np.int32(7), b"\x08\0\0\0")
        streams = (stream, int(stream), SimpleNamespace(cuda_stream=int(stream)), SimpleNamespace(ptr=0))
        for index, (array, n, each) in enumerate(zip(arrays, counts, streams, strict=True)):
            adapter.launch("total", out + 4 * index, array, n, grid=np.int64(1), block=[1, 1], stream=each)
        assert download(out, 4) == sums([5, 6, 7, 8])


@pytest.mark.parametrize(
    ("kernel", "arguments", "changes", "words"),
    [
        (
            "total",
            (256, 512, 5),
            {"grid": 2},
            r"outside the domain .*grid is \[2, 1, 1\], and must be \[1, 1, 1\]",
        ),
        ("total", (256, 512, 5), {"dynamic_shared": 16}, "dynamic_shared is 16, and must be 0"),
        ("total", (512, 512, 64), {"grid": 2}, "must not overlap"),
        ("total", (0, 512, 64), {"grid": 2}, "parameter 0 is a null pointer"),
        ("tile", (256, 512), {"block": 64}, "block is"),
        ("tile", (256, 512), {"block": 128, "grid": 2, "cluster": 2}, "cluster is"),
        ("plus_one", (256, 512), {}, "no binding that starts with 'plus_one'"),
        ("fused", (256, 512, 768), {}, "the source has no kernel 'fused'"),
        ("total", (256, 512), {}, "has 3 parameters"),
        ("total", (256, 512, np.int64(5)), {}, "takes 4 bytes as parameter 2"),
        ("total", (256, 512, 1 << 32), {}, "does not fit in 4 bytes"),
        ("total", (256, 512, 1.5), {}, r"numpy\.float32\(1\.5\)"),
        ("total", (256, np.zeros(2, "u4"), 5), {}, "argument 1 of total: this ndarray"),
        ("twice", (256, 512), {"block": 2048}, "no Hopper GPU takes"),
        ("twice", (256, 512), {"grid": 0}, "no Hopper GPU takes"),
        ("twice", (256, 512), {"dynamic_shared": -1}, "-1 bytes"),
        ("twice", (256, 512), {"grid": 1.5}, "one to three integers"),
        ("twice", (256, 512), {"stream": None}, "not a CUDA stream"),
    ],
)
def test_a_refusal_names_its_cause_and_enqueues_nothing(driver, kernel, arguments, changes, words):
    with adapting.adapting() as (adapter, stream, _):
        with pytest.raises(BadInputError, match=words):
            adapter.launch(kernel, *arguments, **{"grid": 1, "block": 1, "stream": stream} | changes)
        assert not driver.queues


def test_sizes_pass_from_the_source_and_are_held_against_the_output(driver, pair):
    sizes = dict.fromkeys(("grid", "cluster", "dynamic_shared", "cooperative"), Same())
    with adapting.adapting(pair.changed("tile_tma", domain=(), **sizes)) as (adapter, stream, x):
        launch = {"grid": (2, 3), "block": 128, "cluster": 2, "cooperative": True, "stream": stream}
        for shared in (60_000, 50_000):
            adapter.launch("tile", upload(poison(128)), x, dynamic_shared=shared, **launch)
        seen = driver.launches[-1]
        assert (seen.kernel, seen.grid, seen.shared) == ("tile_tma", (2, 3, 1), 50_000)
        assert seen.attributes == {"CLUSTER_DIMENSION": (2, 1, 1), "COOPERATIVE": 1}
        assert driver.allowed == {("tile_tma", "MAX_DYNAMIC_SHARED_SIZE_BYTES"): 60_000}
        with pytest.raises(BadInputError, match=r"the output: tile_tma has \d+ bytes of static shared"):
            adapter.launch("tile", x, x, dynamic_shared=227 << 10, **launch)
        with pytest.raises(BadInputError, match="no multiple of 16"):
            adapter.launch("tile", x, x + 4, **launch)


def test_it_imports_numpy_and_the_driver_alone():
    script = "import sys; from sass2mlir.runtime import Adapter; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert not {"torch_mlir", "z3", "click", "rich", "capstone", "lz4", "zstandard"} & set(loaded.split())
