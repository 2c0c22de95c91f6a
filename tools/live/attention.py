"""`python -m tools.live.attention`: what `optimize` gains and costs on PyTorch's FlashAttention-2."""

import argparse
import functools
import json
import math
import os
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

import sass2mlir
from sass2mlir.live.cache import FOLDER_VARIABLE
from tools.live.timing import milliseconds

_BATCH, _LENGTH, _HEADS, _HEAD_SIZE = 4, 4096, 8, 64
_SAMPLED_ROWS = 64
_MOST_ERROR = 1.1  # times the original's


def flash(q: Any, k: Any, v: Any, is_causal: bool) -> Any:
    with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
        return torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=is_causal)


def random_inputs() -> list[Any]:
    shape = _BATCH, _LENGTH, _HEADS, _HEAD_SIZE
    return [torch.randn(shape, dtype=torch.float16, device="cuda").transpose(1, 2) for _ in "qkv"]


def relative_error(output: Any, q: Any, k: Any, v: Any, is_causal: bool) -> float:
    """In the 2-norm, against float64 on evenly spread queries."""
    rows = torch.linspace(0, _LENGTH - 1, _SAMPLED_ROWS, device="cuda").long()
    scores = q[:, :, rows].double() @ k.double().mT / _HEAD_SIZE**0.5
    if is_causal:
        scores.masked_fill_(torch.arange(_LENGTH, device="cuda") > rows[:, None], -math.inf)
    expected = scores.softmax(-1) @ v.double()
    return float((output[:, :, rows].double() - expected).norm() / expected.norm())


def measure(numerics: str, is_causal: bool) -> dict[str, Any]:
    attention, error_of = (functools.partial(each, is_causal=is_causal) for each in (flash, relative_error))
    seconds = {}

    def timed(name: str, work: Callable[[], Any]) -> Any:
        start = time.perf_counter()
        result = work()
        torch.cuda.synchronize()
        seconds[name] = time.perf_counter() - start
        print(f"{name}: {seconds[name]:.2f} s", file=sys.stderr)
        return result

    def optimized() -> sass2mlir.Optimized:
        return sass2mlir.optimize(attention, *inputs, numerics=numerics)

    torch.manual_seed(0)
    inputs, others = random_inputs(), random_inputs()
    attention(*inputs)
    with torch.cuda.graph(plain := torch.cuda.CUDAGraph()):
        attention(*inputs)
    print(timed("first optimize", optimized), file=sys.stderr)
    fast = timed("cached optimize", optimized)
    for tensor in inputs:
        tensor.normal_()
    errors = {
        "original": error_of(attention(*inputs), *inputs),
        "in place": error_of(fast(*inputs), *inputs),
        "original, other tensors": error_of(attention(*others), *others),
        "other tensors": error_of(timed("first call with other tensors", lambda: fast(*others)), *others),
    }
    calls = {
        "original": plain.replay,
        "in place": lambda: fast(*inputs),
        "other tensors": lambda: fast(*others),
    }
    times = milliseconds(calls)
    return {
        "gpu": torch.cuda.get_device_name(),
        "statuses": [outcome.status for outcome in fast.report],
        "edits": [outcome.edits for outcome in fast.report],
        "seconds": seconds,
        "errors": errors,
        "milliseconds": times,
        "speedups": {name: times["original"] / each for name, each in times.items()},
    }


def main() -> int:
    """Exits with 1 if the kernel is not rewritten, or is less accurate than the original."""
    parser = argparse.ArgumentParser(prog="python -m tools.live.attention", description=main.__doc__)
    parser.add_argument("--numerics", default="contract,ftz", help="with reassociate too, it must be retiled")
    parser.add_argument("--causal", action="store_true")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as os.environ[FOLDER_VARIABLE]:
        results = measure(given.numerics, given.causal)
    print(json.dumps(results, indent=1))
    errors = results["errors"]
    pairs = ("in place", "original"), ("other tensors", "original, other tensors")
    is_accurate = all(errors[new] <= _MOST_ERROR * errors[old] for new, old in pairs)
    is_as_asked = (results["edits"] == ["retile"]) == ("reassociate" in given.numerics)
    return 0 if is_accurate and is_as_asked and results["statuses"] == ["rewritten"] else 1


if __name__ == "__main__":
    sys.exit(main())
