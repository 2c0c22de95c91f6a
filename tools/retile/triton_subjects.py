"""Triton's attention with mma.sync, in several forms, compiled without a GPU."""

import hashlib
import importlib.metadata
import multiprocessing
import os
import runpy
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

from tools.toolchain import CACHE, KERNELS

_SOURCE = KERNELS / "triton_attention.py"


class Form(NamedTuple):
    """The fields in capitals are the kernel's constants."""

    element: str = "f16"
    warps: int = 4
    stages: int = 2
    ROWS: int = 64
    KEYS: int = 64
    DEPTH: int = 64
    CAUSAL: bool = False
    RAGGED: bool = False
    CAP: float = 0.0
    FINITE_MASK: bool = False
    NATURAL: bool = False
    SLOPE: float = 0.0
    SCALES_QUERIES: bool = False

    def cubin(self) -> Path:
        inputs = repr((importlib.metadata.version("triton"), _SOURCE.read_text(), self))
        path = (
            CACHE / "compiled" / f"triton-attention-{hashlib.sha256(inputs.encode()).hexdigest()[:12]}.cubin"
        )
        if not path.with_suffix(".shared").exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            # Apart, since Triton and MLIR each bring their own LLVM.
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                pool.submit(_compile, self, path).result()
        return path

    def launch(self, problems: int, length: int) -> dict[str, object]:
        tensor = {"buffer": self.element, "count": problems * length * self.DEPTH}
        return {
            "kernel": "attention",
            "grid": [problems, -(-length // self.ROWS), 1],
            "block": [32 * self.warps, 1, 1],
            "dynamic_shared": int(self.cubin().with_suffix(".shared").read_text()),
            "args": [
                {"name": "o", **tensor, "fill": "poison"},
                {"name": "lse", "buffer": "f32", "count": problems * length, "fill": "poison"},
                {"name": "scale", "scalar": "f32", "value": self.DEPTH**-0.5},
                {"name": "length", "scalar": "i32", "value": length},
                *({"name": name, **tensor, "fill": "normal"} for name in "vkq"),
                *({"name": f"{name}_scratch", "scalar": "u64", "value": 0} for name in ("global", "profile")),
            ],
        }


FORMS = {
    "plain": Form(ROWS=128, stages=3),
    "causal": Form(CAUSAL=True),
    "soft-cap": Form(CAP=3.0),
    "finite-mask": Form(ROWS=128, KEYS=32, CAUSAL=True, FINITE_MASK=True),
    "ragged": Form(RAGGED=True, CAUSAL=True),
    "scaled-queries": Form("bf16", stages=1, SCALES_QUERIES=True, NATURAL=True),
    "d128": Form("bf16", warps=8, stages=3, ROWS=128, DEPTH=128),
    "d32": Form(DEPTH=32, CAUSAL=True),
    "d256": Form(DEPTH=256, KEYS=32, warps=4),
}


def _compile(form: Form, path: Path) -> None:
    os.environ["DISABLE_MMA_V3"] = "1"
    import triton
    from triton.backends.compiler import GPUTarget
    from triton.compiler import ASTSource

    tensor = "*fp16" if form.element == "f16" else "*bf16"
    constants = {name: value for name, value in form._asdict().items() if name.isupper()}
    signature = {"o": tensor, "lse": "*fp32", "scale": "fp32", "length": "i32"} | dict.fromkeys("vkq", tensor)
    # What Triton's launcher would tell the compiler. Without it, loads are neither wide nor pipelined.
    hints = {(n,): [["tt.divisibility", 16]] for n, kind in enumerate(signature.values()) if "*" in kind}
    signature |= dict.fromkeys(constants, "constexpr")
    source = ASTSource(runpy.run_path(str(_SOURCE))["attention"], signature, constants, hints)
    options = {"num_warps": form.warps, "num_stages": form.stages}
    kernel = triton.compile(source, GPUTarget("cuda", 90, 32), options)
    path.write_bytes(kernel.asm["cubin"])
    path.with_suffix(".shared").write_text(str(kernel.metadata.shared))
