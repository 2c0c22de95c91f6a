"""Attention, in the manner of FlashAttention-3."""

from sass2mlir.tiles.generation.attention.admission import alignments
from sass2mlir.tiles.generation.attention.choice import expected_loss, ranked_tilings
from sass2mlir.tiles.generation.attention.kernel import bind, generate, roundings
from sass2mlir.tiles.generation.attention.proof import prove_tiling
from sass2mlir.tiles.generation.attention.tiling import Scheduler, Tiling

__all__ = [
    "Scheduler",
    "Tiling",
    "alignments",
    "bind",
    "expected_loss",
    "generate",
    "prove_tiling",
    "ranked_tilings",
    "roundings",
]
