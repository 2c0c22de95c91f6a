"""Triton's attention with mma.sync, in several forms."""

from pathlib import Path
from typing import NamedTuple

from tools.retile.legacy_triton import POINTERS, Specialization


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
        return self._specialization.cubin()

    def launch(self, problems: int, length: int) -> dict[str, object]:
        tensor = {"buffer": self.element, "count": problems * length * self.DEPTH}
        arguments = [
            {"name": "o", **tensor, "fill": "poison"},
            {"name": "lse", "buffer": "f32", "count": problems * length, "fill": "poison"},
            {"name": "scale", "scalar": "f32", "value": self.DEPTH**-0.5},
            {"name": "length", "scalar": "i32", "value": length},
            *({"name": name, **tensor, "fill": "normal"} for name in "vkq"),
        ]
        return self._specialization.launch([problems, -(-length // self.ROWS), 1], arguments)

    @property
    def _specialization(self) -> Specialization:
        tensor = POINTERS[self.element]
        constants = {name: value for name, value in self._asdict().items() if name.isupper()}
        signature = {
            "o": tensor,
            "lse": "*fp32",
            "scale": "fp32",
            "length": "i32",
            **dict.fromkeys("vkq", tensor),
        }
        return Specialization(
            "triton_attention.py", "attention", signature, constants, self.warps, self.stages
        )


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
