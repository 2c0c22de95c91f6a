"""`python -m tools.live.vendor FOLDER`: capture launches of cuDNN's and cuBLAS's warp-specialized kernels."""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from sass2mlir.runtime import capture


def _random(*shape: int, dtype: Any = torch.float16) -> Any:
    return torch.randn(shape, device="cuda").to(dtype)


def _attention(is_causal: bool) -> Callable[..., Any]:
    def attend(q: Any, k: Any, v: Any) -> Any:
        with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
            return torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=is_causal)

    return attend


def _calls() -> Iterator[tuple[str, Callable[..., Any], list[Any]]]:
    """Each makes four trips of its main loop, at the usual tile sizes."""
    for head_size in (64, 128):
        for is_causal in (False, True):
            inputs = [_random(1, 2, 512, head_size) for _ in "qkv"]
            yield f"cudnn_d{head_size}{'_causal' * is_causal}", _attention(is_causal), inputs
    for size in (512, 1024, 2048):
        yield f"cublas_{size}", torch.matmul, [_random(size, 256), _random(256, size)]
    yield "cublas_ragged", torch.matmul, [_random(1000, 256), _random(1400, 256).T]


def main(folder: Path) -> None:
    for name, call, inputs in _calls():
        for saved in capture(call, *inputs).save(folder / name):
            print(name, saved.kernels[0].name, saved.kernels[0].block, saved.kernels[0].cluster)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
