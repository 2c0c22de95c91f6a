"""Captures of callables that use the driver alone. Each holds on a GPU, and on the fake that stands for one.

A case takes a folder, and a function that runs a saved launch file and gives its buffers.
"""

import struct

import numpy as np
import pytest
from cuda.bindings import driver as cuda

from sass2mlir.errors import BadInputError
from sass2mlir.launch.file import read_launches
from sass2mlir.runtime import capture
from sass2mlir.runtime.driver import call
from tests.capture.plain import download, functions, image, launch, pointer, twin, upload

NUMBERS = np.arange(64, dtype=np.float32)


def scaling(x, y, factor=3.0, count=32):
    return pointer(x), pointer(y), struct.pack("<f", factor), struct.pack("<i", count)


def a_launch_is_recorded_and_not_run(folder, run):
    scale, x, y = functions(image())("scale"), upload(NUMBERS), upload(np.zeros(64, np.float32))
    values = scaling(x, y, count=64)
    captured = capture(lambda stream: launch(scale, stream, *values, grid=2, shared=256) or 7, warmup=0)
    (kernel,) = captured.kernels
    assert (kernel.name, kernel.grid, kernel.block, kernel.dynamic_shared) == (
        "scale",
        (2, 1, 1),
        (32, 1, 1),
        256,
    )
    assert (kernel.cluster, kernel.cooperative, kernel.is_dependent) == (None, False, False)
    assert kernel.parameters == values
    assert not download(y, 64).any()
    assert captured.replay() == 7
    assert np.array_equal(download(y, 64), 3 * NUMBERS)


def packed_parameters_are_split(folder, run):
    scale, values = functions(image())("scale"), scaling(upload(NUMBERS), upload(NUMBERS))
    (kernel,) = capture(lambda stream: launch(scale, stream, packed=b"".join(values))).kernels
    assert kernel.parameters == values


def a_kernel_of_a_library_is_found(folder, run):
    library = call(cuda.cuLibraryLoadData, image(), [], [], 0, [], [], 0)
    handle, x = cuda.CUfunction(int(call(cuda.cuLibraryGetKernel, library, b"increment"))), upload(NUMBERS)
    (kernel,) = capture(lambda stream: launch(handle, stream, pointer(x)), warmup=0).kernels
    assert (kernel.name, kernel.parameters) == ("increment", (pointer(x),))
    assert kernel.cubin == image(), kernel.evidence


def attributes_are_recorded_and_saved(folder, run):
    function, x, y, out = functions(image()), upload(NUMBERS), upload(NUMBERS), upload(np.zeros(4, np.int32))

    def program(stream):
        launch(function("ranks"), stream, pointer(out), grid=4, cluster=2)
        launch(function("nothing"), stream, cooperative=1)
        launch(function("increment"), stream, pointer(x))
        launch(function("follow"), stream, pointer(x), pointer(y), dependent=1)

    captured = capture(program, warmup=0)
    (saved,) = captured.save(folder)
    expected = [((2, 1, 1), False, False), (None, True, False), (None, False, False), (None, False, True)]
    for launches in captured.kernels, read_launches(saved.launch_file):
        assert [(each.cluster, each.cooperative, each.is_dependent) for each in launches] == expected
    ranks, _, followed = run(saved).values()
    assert list(ranks.view(np.int32)) == [0, 1, 0, 1]
    assert np.array_equal(followed.view(np.float32)[:32], NUMBERS[:32] + 2)


def twins_are_told_apart(folder, run):
    cubins, x = [twin(1), twin(2), twin(3)], upload(NUMBERS)
    loaded = [functions(cubin)("twin") for cubin in cubins]
    captured = capture(lambda stream: [launch(loaded[which], stream, pointer(x)) for which in (1, 0, 2)])
    assert [each.cubin for each in captured.kernels] == [cubins[1], cubins[0], cubins[2]]


def shared_and_local_memory_agree_with_the_cubin(folder, run):
    roomy, x = functions(image())("roomy"), upload(NUMBERS)
    (kernel,) = capture(lambda stream: launch(roomy, stream, pointer(x), struct.pack("<i", 3))).kernels
    assert kernel.cubin == image(), kernel.evidence


def views_of_one_buffer_stay_one(folder, run):
    total, x = functions(image())("total"), upload(NUMBERS)
    upload(NUMBERS)
    span = struct.pack("<i4x2Q", 5, x + 4 * 60, x + 4 * 63)
    (saved,) = capture(lambda stream: launch(total, stream, span, pointer(x + 8), block=1), warmup=0).save(
        folder
    )
    (after,) = run(saved).values()
    assert list(after.view(np.float32)[:4]) == [0, 1, 5 + 60 + 61 + 62, 3]


def nodes_between_kernels_are_accounted_for(folder, run):
    function, x, y = functions(image()), upload(NUMBERS), upload(NUMBERS)
    other, z = functions(twin(1))("twin"), upload(-NUMBERS)

    def program(stream):
        call(cuda.cuMemsetD8Async, x, 0, 16, stream)
        launch(function("increment"), stream, pointer(x))
        call(cuda.cuMemcpyDtoDAsync, z, x, 256, stream)
        launch(function("scale"), stream, *scaling(z, y))
        launch(function("increment"), stream, pointer(y))
        launch(other, stream, pointer(y))

    captured = capture(program, warmup=0)
    assert [node.kind for node in captured.nodes] == [
        "memset",
        "kernel",
        "memcpy",
        "kernel",
        "kernel",
        "kernel",
    ]
    saved = captured.save(folder)
    assert [each.launch_file.name for each in saved] == ["0-increment.json", "1-scale.json", "3-twin.json"]
    for address, before in (x, NUMBERS), (y, NUMBERS), (z, -NUMBERS):
        assert np.array_equal(download(address, 64), before)
    first = np.concatenate([np.zeros(4, np.float32), NUMBERS[4:32]]) + 1
    outputs = [list(run(each).values())[-1].view(np.float32)[:32] for each in saved]
    assert np.array_equal(outputs, [first, 3 * first + 1, 3 * first + 2])
    (alone,) = run(saved[1], "--kernel", "increment").values()
    assert np.array_equal(alone.view(np.float32)[:32], 3 * first + 1)


def what_cannot_be_captured_is_named_and_harms_nothing(folder, run):
    increment, x = functions(image())("increment"), upload(NUMBERS)
    elsewhere = call(cuda.cuStreamCreate, cuda.CUstream_flags.CU_STREAM_NON_BLOCKING)

    def good(stream):
        launch(increment, stream, pointer(x))

    callables = [
        ("cannot be captured", lambda stream: (good(stream), call(cuda.cuStreamSynchronize, stream))),
        ("cannot be captured", lambda stream: (good(stream), cuda.cuCtxSynchronize())),
        ("cannot be captured", lambda stream: (good(stream), good(cuda.CUstream(0)))),
        ("ZeroDivisionError", lambda stream: (good(stream), 1 / 0)),
        ("launched no kernel", lambda: good(elsewhere)),
        ("launched no kernel", lambda: None),
    ]
    for cause, bad in callables:
        with pytest.raises(BadInputError, match=cause):
            capture(bad, warmup=0)
        before = download(x, 1)
        capture(good, warmup=0).replay()
        assert download(x, 1) == before + 1


CASES = [
    a_launch_is_recorded_and_not_run,
    packed_parameters_are_split,
    a_kernel_of_a_library_is_found,
    attributes_are_recorded_and_saved,
    twins_are_told_apart,
    shared_and_local_memory_agree_with_the_cubin,
    views_of_one_buffer_stay_one,
    nodes_between_kernels_are_accounted_for,
    what_cannot_be_captured_is_named_and_harms_nothing,
]
