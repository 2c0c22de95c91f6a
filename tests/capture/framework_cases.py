"""Captures of PyTorch, Triton and CuPy, which need a GPU. A case is called as in `driver_cases`."""

import dataclasses
import importlib
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

from sass2mlir.errors import BadInputError
from sass2mlir.launch.file import read_launches
from sass2mlir.runtime import capture


def show(captured):
    print(captured, [node.kind for node in captured.nodes])
    for kernel in captured.kernels:
        print(" ", dataclasses.replace(kernel, name=kernel.name[:90]), kernel.evidence, flush=True)
    return captured


def without_the_drivers_copy():
    return mock.patch("sass2mlir.runtime.capturing.finding.finder.retained_cubins", lambda module: set())


def halves(*shape):
    import torch

    return torch.randn(*shape, device="cuda", dtype=torch.float16)


def require_same_result(captured, folder, run, expected):
    """A replay gives what PyTorch gives, and the last launch file gives the same bits."""
    import torch

    saved = captured.save(folder)[-1]
    assert saved.cubin, saved.kernels[0].evidence
    assert torch.equal(captured.replay(), expected)
    stored = captured.result.as_strided((expected.numel(),), (1,))
    assert np.array_equal(run(saved)["result"][: expected.numel()], stored.cpu().numpy())
    return read_launches(saved.launch_file)[-1]


def attention(backend):
    from torch.nn.attention import SDPBackend, sdpa_kernel
    from torch.nn.functional import scaled_dot_product_attention

    def attend(q, k, v):
        with sdpa_kernel(getattr(SDPBackend, backend)):
            return scaled_dot_product_attention(q, k, v)

    return attend


def flash_attention(folder, run):
    attend, inputs = attention("FLASH_ATTENTION"), [halves(2, 8, 128, 64) for _ in range(3)]
    captured = show(capture(attend, *inputs))
    launch = require_same_result(captured, folder, run, attend(*inputs))
    assert "flash_fwd" in launch.kernel
    assert {"q", "k", "v", "result"} <= {each.name for each in launch.buffers if each.element == "f16"}


def the_library_has_what_the_driver_has(folder, run):
    attend, inputs = attention("FLASH_ATTENTION"), [halves(2, 8, 128, 64) for _ in range(3)]

    def program():
        return attend(*inputs).softmax(-1) + 1

    with without_the_drivers_copy():
        searched = show(capture(program)).kernels
    for found, kernel in zip(searched, show(capture(program)).kernels, strict=True):
        assert found.cubin.startswith(kernel.cubin)
        assert Path(kernel.source).name == "libtorch_cuda.so"


def cudnn_attention(folder, run):
    attend, inputs = attention("CUDNN_ATTENTION"), [halves(1, 2, 256, 64) for _ in range(3)]
    require_same_result(show(capture(attend, *inputs)), folder, run, attend(*inputs))


def cublas_matmul(folder, run):
    a, b = halves(512, 256), halves(256, 512)
    require_same_result(show(capture(lambda: a @ b)), folder, run, a @ b)


def views_and_temporaries(folder, run):
    x = halves(4, 1024).float()

    def program(x):
        return (x[1] * 2).sin().cos() + x[3]

    launch = require_same_result(show(capture(program, x)), folder, run, program(x))
    pointers = [each for argument in launch.arguments for each in argument.pointers]
    assert ("x", 4096, 3 * 4096) in {(each.buffer.name, each.buffer.count, each.start) for each in pointers}


def pytorch_survives_what_cannot_be_captured(folder, run):
    import torch

    x = torch.ones(64, device="cuda")
    side = torch.cuda.Stream()

    def unjoined():
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            return x + 1

    for bad in lambda: (x + 1).sum().item(), lambda: (x + 1, torch.cuda.synchronize()), unjoined, lambda: x:
        with pytest.raises(BadInputError, match=r"cannot be captured|launched no kernel") as failure:
            capture(bad)
        print(failure.value)
        assert torch.cuda.current_stream() == torch.cuda.default_stream()
        assert torch.rand(64, device="cuda").std() > 0
        torch.cuda.empty_cache()
        assert capture(lambda: x + 1).replay().sum() == 128
    assert not torch._C._cuda_isHistoryEnabled()


def random_numbers_and_gradients(folder, run):
    import torch

    noise = capture(lambda: torch.rand(64, device="cuda"))
    assert not torch.equal(noise.replay().clone(), noise.replay())
    x = torch.randn(64, device="cuda", requires_grad=True)
    (gradient,) = show(capture(lambda: torch.autograd.grad((x * x).sum(), x))).replay()
    assert torch.equal(gradient, 2 * x)


def triton_specializations(folder, run):
    import torch

    kernels = importlib.import_module("tests.capture.triton_kernels")
    x, compiled = torch.arange(128.0, device="cuda"), {}

    def program(x):
        middle, result = torch.empty_like(x), torch.empty_like(x)
        compiled[0], compiled[1] = kernels.add[(1,)](x, middle, 3.0), kernels.add[(1,)](middle, result, 5.0)
        return result

    with without_the_drivers_copy():
        by_handle = show(capture(program, x))
    for captured in by_handle, show(capture(program, x)):
        assert [each.cubin for each in captured.kernels] == [each.asm["cubin"] for each in compiled.values()]
        assert len({each.source for each in captured.kernels} - {None}) == 2
    require_same_result(captured, folder, run, x + 8)


def triton_descriptors(folder, run):
    import torch
    from triton.tools.tensor_descriptor import TensorDescriptor

    kernels, x = importlib.import_module("tests.capture.triton_kernels"), halves(1024, 128)

    def program(x):
        result = torch.empty_like(x[512:])
        kernels.double[(8, 2)](*(TensorDescriptor.from_tensor(each, [64, 64]) for each in (x[512:], result)))
        return result

    launch = require_same_result(show(capture(program, x)), folder, run, 2 * x[512:])
    tensors = [each for argument in launch.arguments for each in argument.tensors]
    described = [(each.buffer.name, each.start, each.map.dimensions) for each in tensors]
    assert described == [("x", 512 * 256, (128, 512)), ("result", 0, (128, 512))]


def inductor(folder, run):
    import torch

    compiled = torch.compile(lambda x: (x * 2).relu() + 1, options={"compile_threads": 1})
    x = torch.randn(4096, device="cuda")
    with without_the_drivers_copy():
        (by_handle,) = show(capture(compiled, x)).kernels
    captured = show(capture(compiled, x))
    assert Path(captured.kernels[0].source).read_bytes() == by_handle.cubin == captured.kernels[0].cubin
    require_same_result(captured, folder, run, (x * 2).relu() + 1)


def cupy_arrays(folder, run):
    import cupy

    x = cupy.asarray(np.arange(200, dtype=np.float32))
    with pytest.raises(BadInputError, match="cannot be captured"):
        capture(lambda: (x + x).get())
    captured = show(capture(lambda x: (x[100:] + x[:100]) + x[50:150], x))
    expected = 3 * np.arange(100) + 150
    assert np.array_equal(captured.replay().get(), expected)
    (saved,) = captured.save(folder)
    buffers = run(saved)
    assert np.array_equal(buffers["result"], expected)
    assert np.array_equal(buffers["x"], np.arange(200))
