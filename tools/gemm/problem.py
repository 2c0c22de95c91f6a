"""One case's tensors on the GPU, and what a kernel should make of them. No part of recovery is used."""

import math
from typing import Any

import numpy as np
import torch

from sass2mlir.isa.meaning import ieee
from sass2mlir.isa.meaning.formula import F32, Primitive, Rounding, make, number
from sass2mlir.launch.model import Element
from sass2mlir.launch.sidecar.model import Place
from sass2mlir.tiles.estimates import Estimate
from sass2mlir.tiles.program import PRODUCT, Factor, Fp8, Gemm, Output, View
from sass2mlir.tiles.reference.gemm import Split, of_tile
from sass2mlir.tiles.reference.memory import FORMAT_OF
from tools.gemm.cases import Case
from tools.retile.rig import TYPES

_ACTIVATIONS = {"relu": torch.relu, "silu": torch.nn.functional.silu, "gelu": torch.nn.functional.gelu}


class Problem:
    def __init__(self, case: Case) -> None:
        self._source, (m, n, k) = case.source, case.shape
        factor, result = TYPES[case.source.element], TYPES[case.source.result]
        shapes = {
            "a": ((m, k) if case.source.layout[0] == "k" else (k, m), factor),
            "b": ((n, k) if case.source.layout[1] == "k" else (k, n), factor),
            "bias": ((n,), torch.float32 if case.source.kind == "cuda" else result),
            **dict.fromkeys(("residual", "c"), ((m, n), result)),
        }
        self.tensors = {
            name: torch.empty(shape, dtype=kind, device="cuda") for name, (shape, kind) in shapes.items()
        }
        # As [lines, K], whatever their layout.
        self.a, self.b = (
            self.tensors[name] if order == "k" else self.tensors[name].T
            for name, order in zip("ab", case.source.layout, strict=True)
        )
        self.c = self.tensors["c"]
        self.refill()

    @property
    def is_linear(self) -> bool:
        return self._source.epilogue in ("none", "scale")

    def refill(self) -> None:
        for tensor in self.tensors.values():
            tensor.copy_(torch.randn(tensor.shape, device="cuda"))

    def result_of(self, call: Any) -> Any:
        """It starts as NaNs."""
        self.c.fill_(math.nan)
        call()
        return self.c.double()

    def expected(self) -> Any:
        epilogue, total = self._source.epilogue, self._source.scale * (self.a.double() @ self.b.double().T)
        if not self.is_linear:
            total += self.tensors["bias"]
        return (
            _ACTIVATIONS[epilogue](total)
            if epilogue in _ACTIVATIONS
            else total + (epilogue == "residual") * self.tensors["residual"]
        )

    def estimate(self, rows: slice, columns: slice, cuts: list[int], is_atomic: bool) -> Estimate:
        """Of one tile under a linear epilogue, with the tolerance that knows its split."""
        a, b = (each.double()[lines].cpu().numpy() for each, lines in ((self.a, rows), (self.b, columns)))
        element = Element(self._source.element) if "f" in self._source.element else Fp8(self._source.element)
        result = Element(self._source.result)
        scale = number(int(np.float32(self._source.scale).view(np.uint32)))
        scaled = make(Primitive.FLOAT_MULTIPLY, 32, (PRODUCT, scale), (F32, Rounding.RN))
        function = scaled if result is Element.F32 else ieee.converted(scaled, F32, FORMAT_OF[result])
        left, right = (Factor(View(Place(0), element, len(each), each.shape[1], 0), True) for each in (a, b))
        program = Gemm((), left, right, (), (Output(View(Place(0), result, len(a), len(b), 0), function),))
        return of_tile(program, [a, b], Split((), slice(None), slice(None), tuple(cuts), is_atomic))[0]
