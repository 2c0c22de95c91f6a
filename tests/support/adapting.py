"""What the adapter must do on any driver. tests/sidecar runs these on a fake one, and tests/gpu on a GPU."""

import contextlib

import numpy as np
import pytest
from cuda.bindings import driver as cuda

from sass2mlir.errors import BadInputError
from sass2mlir.launch.model import Argument, Launch
from sass2mlir.runtime import Adapter
from sass2mlir.runtime.driver import Gpu, call
from tests.support.bindings import ONE, flipped, pair

X = np.random.default_rng(1).integers(0, 1000, 1024, np.uint32)
STRICTEST = cuda.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_GLOBAL  # an allocation would end the capture


def upload(array):
    address = int(call(cuda.cuMemAlloc, array.nbytes))
    overwrite(address, array)
    return address


def overwrite(address, array):
    call(cuda.cuMemcpyHtoDAsync, address, array.ctypes.data, array.nbytes, 0)
    call(cuda.cuCtxSynchronize)


def poison(count):
    return np.full(count, 0xFFFFFFFF, np.uint32)


def download(address, count):
    array = np.empty(count, np.uint32)
    call(cuda.cuCtxSynchronize)
    call(cuda.cuMemcpyDtoHAsync, array.ctypes.data, address, array.nbytes, 0)
    call(cuda.cuCtxSynchronize)
    return array.tolist()


def new_stream():
    return call(cuda.cuStreamCreate, cuda.CUstream_flags.CU_STREAM_NON_BLOCKING)


def recorded(stream, work):
    call(cuda.cuStreamBeginCapture, stream, STRICTEST)
    try:
        work()
    finally:
        graph = call(cuda.cuStreamEndCapture, stream)
    return call(cuda.cuGraphInstantiate, graph, 0)


@contextlib.contextmanager
def adapting(images=None):
    with Gpu(time_limit=10) as gpu, Adapter(*(images or pair())) as adapter:
        yield adapter, gpu.stream, upload(X)


def total(adapter, stream, out, x, n):
    adapter.launch("total", out, x, np.int32(n), grid=1, block=1, stream=stream)


def sums(counts):
    return [int(X[:n].sum()) for n in counts]


def either_image_changed_by_one_byte_is_refused():
    source, output, sidecar = pair()
    with Gpu(time_limit=10):
        for index in (0, 9, len(source) // 2, len(source) - 1):
            with pytest.raises(BadInputError, match="another source image"):
                Adapter(flipped(source, index), output, sidecar)
            with pytest.raises(BadInputError, match="another output image"):
                Adapter(source, flipped(output, index), sidecar)
        Adapter(source, output, sidecar).close()


def each_launch_is_reset():
    counts = [1024, 64, 1, 64, 500, 777] * 4  # 64 takes the binding that resets the output
    with adapting() as (adapter, stream, x):
        out = upload(poison(len(counts)))
        for index, n in enumerate(counts):
            total(adapter, stream, out + 4 * index, x, n)
        assert download(out, len(counts)) == sums(counts)


def without_its_resets_the_kernel_goes_wrong():
    with adapting(pair().changed("total_split", resets=())) as (adapter, stream, x):
        out = upload(poison(2))
        for index in range(2):
            total(adapter, stream, out + 4 * index, x, 500)
        assert download(out, 2)[1] != sums([500])[0]


def each_replay_is_reset():
    counts = [1000, 64, 300]
    with adapting() as (adapter, stream, x):
        out = upload(poison(3))
        graph = recorded(
            stream, lambda: [total(adapter, stream, out + 4 * i, x, n) for i, n in enumerate(counts)]
        )
        assert download(out, 3) == poison(3).tolist()
        for added in range(5):
            overwrite(out, poison(3))
            overwrite(x, X + np.uint32(added))
            call(cuda.cuGraphLaunch, graph, stream)
            assert download(out, 3) == [sum + added * n for sum, n in zip(sums(counts), counts, strict=True)]


def streams_and_graphs_run_side_by_side():
    with adapting() as (adapter, stream, x):
        out, others = upload(poison(400)), [new_stream() for _ in range(3)]

        def work(lane, stream):
            for index in range(100 * lane, 100 * lane + 100):
                total(adapter, stream, out + 4 * index, x, 600 + index)

        adapter.reserve(2)
        graphs = [recorded(stream, lambda lane=lane: work(lane, stream)) for lane in (0, 1)]
        for graph, other in zip(graphs * 5, others[:2] * 5, strict=True):
            call(cuda.cuGraphLaunch, graph, other)
        work(2, stream)
        work(3, others[2])
        assert download(out, 400) == sums(range(600, 1000))


def the_default_streams_serve():
    with adapting() as (adapter, _, x):
        out = upload(poison(3))
        for handle in range(3):  # 1 is the legacy stream, and 2 the thread's own
            total(adapter, handle, out + 4 * handle, x, 200 + handle)
        assert download(out, 3) == sums(range(200, 203))


def a_capture_without_a_workspace_is_refused():
    with adapting() as (adapter, stream, x):
        out = upload(poison(1))
        recorded(stream, lambda: total(adapter, stream, out, x, 5))
        with pytest.raises(BadInputError, match=r"call reserve\(\)"):
            recorded(stream, lambda: total(adapter, stream, out, x, 5))
        adapter.reserve(1)
        call(cuda.cuGraphLaunch, recorded(stream, lambda: total(adapter, stream, out, x, 7)), stream)
        assert download(out, 1) == sums([7])


def a_descriptor_is_built_from_the_pointer():
    with adapting() as (adapter, stream, x):
        out = upload(poison(128))

        def tile(skipped):
            adapter.launch("tile", out, x + 4 * skipped, grid=1, block=128, stream=stream)

        graph = recorded(stream, lambda: tile(8))
        tile(4)
        assert download(out, 128) == X.reshape(-1, 64)[2:10, 4:20].ravel().tolist()
        call(cuda.cuGraphLaunch, graph, stream)
        assert download(out, 128) == X.reshape(-1, 64)[2:10, 8:24].ravel().tolist()
        with pytest.raises(BadInputError, match="must be aligned to 16 bytes"):
            tile(1)


def two_launches_become_one():
    def launch(kernel, *addresses):
        arguments = tuple(Argument("", address.to_bytes(8, "little")) for address in addresses)
        return Launch(kernel, ONE, (32, 1, 1), 0, arguments)

    with adapting() as (adapter, _, x):
        y, z = upload(poison(32)), upload(poison(32))
        (fused,) = adapter.prepare([launch("twice", y, x), launch("plus_one", z, y)])
        fused.enqueue()
        assert (download(y, 32), download(z, 32)) == ((2 * X[:32]).tolist(), (2 * X[:32] + 1).tolist())


def launches_are_held_back_until_they_are_together():
    with adapting() as (adapter, stream, x):
        y, z = upload(poison(32)), upload(poison(32))
        with adapter.together():
            adapter.launch("twice", y, x, grid=1, block=32, stream=stream)
            adapter.launch("plus_one", z, y, grid=1, block=32, stream=stream)
            assert download(y, 32) == poison(32).tolist()
        assert download(z, 32) == (2 * X[:32] + 1).tolist()
        with pytest.raises(BadInputError, match="on one stream"), adapter.together():
            for each in (stream, new_stream()):
                adapter.launch("twice", y, x, grid=1, block=32, stream=each)


SCENARIOS = (
    either_image_changed_by_one_byte_is_refused,
    each_launch_is_reset,
    without_its_resets_the_kernel_goes_wrong,
    each_replay_is_reset,
    streams_and_graphs_run_side_by_side,
    the_default_streams_serve,
    a_capture_without_a_workspace_is_refused,
    a_descriptor_is_built_from_the_pointer,
    two_launches_become_one,
    launches_are_held_back_until_they_are_together,
)
