"""Matrix products: data-parallel, persistent, or by Stream-K (Osama et al., 2023)."""

from sass2mlir.tiles.generation.gemm.admission import alignments
from sass2mlir.tiles.generation.gemm.choice import expected_loss, ranked_tilings
from sass2mlir.tiles.generation.gemm.kernel import bind, generate, roundings
from sass2mlir.tiles.generation.gemm.proof import prove_tiling
from sass2mlir.tiles.generation.gemm.splits import splits_of
from sass2mlir.tiles.generation.gemm.tiling import Reduction, Scheduler, Tiling

__all__ = [
    "Reduction", "Scheduler", "Tiling", "alignments", "bind", "expected_loss", "generate",
    "prove_tiling", "ranked_tilings", "roundings", "splits_of",
]  # fmt: skip
