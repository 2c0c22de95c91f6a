"""`python -m tools.live.transformer`: a compiled transformer block gives the same bits through the hook."""

import json
import os
import sys
import tempfile
import time
from typing import Any

import torch
from torch.nn import functional

import sass2mlir
from sass2mlir.live.cache import FOLDER_VARIABLE
from sass2mlir.runtime import capture

_PASSES = "rename,shuffle"
_BATCH, _LENGTH, _HEADS, _WIDTH = 4, 256, 4, 256


def block(x: Any, weights: dict[str, Any]) -> Any:
    """Attention is written out, so that its softmax is among Triton's kernels."""
    normed = functional.layer_norm(x, (_WIDTH,), weights["gain"])
    q, k, v = (normed @ weights["qkv"]).unflatten(-1, (3, _HEADS, -1)).permute(2, 0, 3, 1, 4)
    future = torch.ones(_LENGTH, _LENGTH, dtype=torch.bool, device=x.device).triu(1)
    scores = (q @ k.mT * q.shape[-1] ** -0.5).masked_fill(future, -torch.inf)
    x = x + (scores.softmax(-1) @ v).transpose(1, 2).flatten(2) @ weights["out"]
    hidden = functional.layer_norm(x, (_WIDTH,), weights["gain"]) @ weights["up"]
    return x + functional.gelu(hidden) @ weights["down"]


def random_inputs(device: str = "cuda") -> tuple[Any, dict[str, Any]]:
    def normal(*shape: int) -> Any:
        return torch.randn(shape, device=device).bfloat16()

    shapes = {"qkv": (1, 3), "out": (1, 1), "up": (1, 4), "down": (4, 1)}
    weights = {name: normal(a * _WIDTH, b * _WIDTH) / (a * _WIDTH) ** 0.5 for name, (a, b) in shapes.items()}
    return normal(_BATCH, _LENGTH, _WIDTH), weights | {"gain": 1 + normal(_WIDTH) / 8}


def measure() -> dict[str, Any]:
    """One compilation serves the runs with and without the hook, so both have the same tuning."""
    from torch._dynamo.utils import counters

    def compiled() -> Any:
        return torch.compile(block, options={"deterministic": True, "triton.autotune_pointwise": False})

    def launched(model: Any) -> list[Any]:
        """By the driver's account."""
        kernels = capture(model, *inputs, warmup=0).kernels
        return [(each.name, int(each.function)) for each in kernels if each.name.startswith("triton_")]

    def same_bits(output: Any) -> bool:
        return bool(torch.equal(output.view(torch.int16), original.view(torch.int16)))

    torch.manual_seed(0)
    inputs, model, start = random_inputs(), compiled(), time.perf_counter()
    with sass2mlir.hook_triton(passes=_PASSES) as hook:
        hooked = model(*inputs)
        seconds = time.perf_counter() - start
        print(f"{hook.report}\nafter {seconds:.1f} s", file=sys.stderr)
    original, expected = model(*inputs), block(*inputs).float()
    checks = {
        "the output is right": bool((original.float() - expected).norm() < 0.02 * expected.norm()),
        "the bits are the same": same_bits(hooked),
        "every kernel was rewritten": {each.status for each in hook.report} == {"rewritten"},
    }
    print(checks, file=sys.stderr)

    torch.compiler.reset()
    with sass2mlir.hook_triton(passes=_PASSES) as again:
        checks["so they are from Inductor's cache"] = same_bits((model := compiled())(*inputs))
        checks["Inductor's cache was hit"] = counters["inductor"]["fxgraph_cache_hit"] > 0
        checks["so was ours"] = {(each.status, each.cached) for each in again.report} == {("rewritten", True)}
        print(checks, file=sys.stderr)
    model(*inputs)
    before = launched(model)
    with sass2mlir.hook_triton(passes=_PASSES) as late:
        checks["so they are with kernels that were loaded before the hook"] = same_bits(model(*inputs))
        during = launched(model)
    checks["the driver was given other functions"] = len(during) == len(before) and not {*during} & {*before}
    checks["the report counts every launch"] = sum(each.launches for each in late.report) == 2 * len(before)
    checks["and the originals afterwards"] = launched(model) == before
    return {
        "gpu": torch.cuda.get_device_name(),
        "kernels": len(hook.report),
        "seconds": seconds,
        "checks": checks,
    }


def main() -> int:
    """All caches start empty."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        for variable in (FOLDER_VARIABLE, "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR"):
            os.environ[variable] = os.path.join(folder, variable.lower())
        results = measure()
    print(json.dumps(results, indent=1))
    return 0 if all(results["checks"].values()) else 1


if __name__ == "__main__":
    sys.exit(main())
