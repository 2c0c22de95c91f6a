"""From a tile program to a fresh Hopper kernel and its launch. See docs/generation.md."""

from sass2mlir.tiles.generation.admission import alignments
from sass2mlir.tiles.generation.choice import choose_tiling, expected_loss
from sass2mlir.tiles.generation.kernel import Generated, bind, generate
from sass2mlir.tiles.generation.proof import prove_tiling
from sass2mlir.tiles.generation.tiling import Scheduler, Tiling

__all__ = [
    "Generated", "Scheduler", "Tiling", "alignments", "bind", "choose_tiling", "expected_loss",
    "generate", "prove_tiling",
]  # fmt: skip
