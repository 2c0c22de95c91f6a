"""One shape on the GPU: its tensors, and the source, the rewrite and cuDNN on them."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from sass2mlir.runtime.adapter import Adapter
from sass2mlir.runtime.module import Module
from tools.retile import rig
from tools.retile.cases import Case, Shape

_ROUNDS = 7
_SAMPLE_MICROSECONDS, _MOST_CALLS = 2000, 100
_FLOPS_A_MICROSECOND = 4e8  # roughly, to size a sample


class Bench:
    def __init__(self, case: Case, shape: Shape, source: Module, adapter: Adapter) -> None:
        self.case, self.shape, launch = case, shape, case.launch(shape)
        sizes = shape.batch, shape.length, shape.heads, case.depth
        self.q, self.k, self.v, self.o = (
            torch.randn(sizes, dtype=rig.TYPES[case.element], device="cuda") for _ in "qkvo"
        )
        self.lse = torch.empty(shape.batch, shape.heads, shape.length, device="cuda")
        tensors = {name: getattr(self, name) for name in (*"qkvo", "lse")}
        self.source, self.retiled = (
            rig.of_source(source, launch, tensors),
            rig.of_rewrite(adapter, launch, tensors),
        )

    def cudnn(self) -> None:
        operands = (each.transpose(1, 2) for each in (self.q, self.k, self.v))
        with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
            torch.nn.functional.scaled_dot_product_attention(*operands, is_causal=self.case.is_causal)

    def outputs(self, call: Callable[[], object]) -> tuple[Any, Any]:
        """They start as NaNs."""
        self.o.fill_(math.nan)
        self.lse.fill_(math.nan)
        call()
        return self.o.clone(), self.lse.clone()

    def microseconds(self, calls: Mapping[str, Callable[[], object]]) -> dict[str, float]:
        flops = 4 * self.q.numel() * self.shape.length / (1 + self.case.is_causal)
        times = min(math.ceil(_SAMPLE_MICROSECONDS * _FLOPS_A_MICROSECOND / flops), _MOST_CALLS)
        graphs = {name: [rig.graph_of(call, times)] for name, call in calls.items()}
        return {name: each / times for name, each in rig.microseconds(graphs, _ROUNDS).items()}
