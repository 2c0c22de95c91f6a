"""Kernels that compute C = f(A B) with mma.sync, from two compilers, each with its launch."""

from pathlib import Path
from typing import NamedTuple

from tools.retile.legacy_triton import POINTERS, Specialization
from tools.toolchain import KERNELS, compile_cubin

SCALE = 0.375
_CUDA_MACROS = {"none": (), "scale": (), "bias": ("BIAS",), "relu": ("BIAS", "RELU")}


class Shape(NamedTuple):
    m: int
    n: int
    k: int

    def __str__(self) -> str:
        return "x".join(map(str, self))


class Source(NamedTuple):
    """`layout` names the contiguous dimension of A and of B. C is row-major."""

    kind: str = "triton"  # "plain" has no options, and "cuda" fewer
    element: str = "f16"
    layout: str = "kk"
    is_masked: bool = False
    epilogue: str = "none"
    output: str = ""  # unless it is the element, or f16 for fp8
    tile: Shape = Shape(128, 128, 64)
    warps: int = 4
    stages: int = 3

    @property
    def result(self) -> str:
        return self.output or (self.element if "f" in self.element else "f16")

    @property
    def scale(self) -> float:
        return 1.0 if self.epilogue == "none" else SCALE

    def cubin(self) -> Path:
        if self.kind != "cuda":
            return self._specialization.cubin()
        macros = (
            f"WARPS={self.warps}",
            f"M_MAJOR={self.layout[0] == 'm':d}",
            f"N_MAJOR={self.layout[1] == 'n':d}",
            *["BF16"] * (self.element == "bf16"),
            *_CUDA_MACROS[self.epilogue],
        )
        return compile_cubin(KERNELS / "gemm.cu", *(f"-D{macro}" for macro in macros))

    def launch(self, shape: Shape) -> dict[str, object]:
        m, n, k = shape
        factor = (
            {"buffer": self.element, "fill": "normal"}
            if "f" in self.element
            else {"buffer": "u8", "fill": "uniform"}
        )
        known: dict[str, dict[str, object]] = {
            "a": {**factor, "count": m * k},
            "b": {**factor, "count": n * k},
            "c": {"buffer": self.result, "count": m * n, "fill": "poison"},
            "bias": {"buffer": "f32" if self.kind == "cuda" else self.result, "count": n, "fill": "normal"},
            "residual": {"buffer": self.result, "count": m * n, "fill": "normal"},
            "scale": {"scalar": "f32", "value": self.scale},
            **{name: {"scalar": "i32", "value": size} for name, size in shape._asdict().items()},
        }
        if self.kind == "cuda":
            arguments = [{"name": name, **known[name]} for name in ("a", "b", "c", "bias", *"mnk", "scale")]
            grid = [-(-m // (16 * self.warps)), -(-n // 32), 1]
            return {"kernel": "gemm", "grid": grid, "block": [32 * self.warps, 1, 1], "args": arguments}
        down, across = -(-m // self.tile.m), -(-n // self.tile.n)
        grid = [down, across, 1] if self.kind == "plain" else [down * across, 1, 1]
        return self._specialization.launch(
            grid, [{"name": n, **known[n]} for n in self._specialization.signature]
        )

    @property
    def _specialization(self) -> Specialization:
        factor, result = POINTERS[self.element], POINTERS[self.result]
        sizes = self.warps, self.stages, tuple("mnk")
        if self.kind == "plain":
            signature = {"a": factor, "b": factor, "c": result, "n": "i32", "k": "i32"}
            return Specialization(
                "matmul.py",
                "matmul",
                signature,
                dict(zip(("BM", "BN", "BK"), self.tile, strict=True)),
                *sizes,
            )
        signature = {"c": result, **dict.fromkeys("mnk", "i32"), "b": factor, "a": factor, "scale": "fp32"}
        constants = dict(zip(("ROWS", "COLUMNS", "DEPTH"), self.tile, strict=True))
        options = {"LAYOUT": tuple(self.layout), "MASKED": self.is_masked, "EPILOGUE": self.epilogue}
        return Specialization(
            "triton_gemm.py",
            "gemm",
            signature | dict.fromkeys(("bias", "residual"), result),
            constants | options,
            *sizes,
        )
