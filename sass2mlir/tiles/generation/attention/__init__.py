"""Attention, in the manner of FlashAttention-3."""

from sass2mlir.tiles.generation.attention.admission import alignments
from sass2mlir.tiles.generation.attention.choice import choose_tiling, expected_loss
from sass2mlir.tiles.generation.attention.kernel import bind, generate, roundings
from sass2mlir.tiles.generation.attention.proof import prove_tiling
from sass2mlir.tiles.generation.attention.tiling import Scheduler, Tiling

__all__ = [
    "Scheduler",
    "Tiling",
    "alignments",
    "bind",
    "choose_tiling",
    "expected_loss",
    "generate",
    "prove_tiling",
    "roundings",
]
