"""From a tile program to a fresh Hopper kernel and its launch. See docs/generation.md."""

from typing import Protocol, TypeAlias, cast

from sass2mlir.launch.sidecar.model import Aligned, Area, NewLaunch
from sass2mlir.tiles.generation import attention, gemm
from sass2mlir.tiles.generation.building import Generated
from sass2mlir.tiles.program import Gemm, Program

AnyTiling: TypeAlias = attention.Tiling | gemm.Tiling


class Generator(Protocol):
    """For one kind of program, with its own kind of tiling."""

    def generate(self, program: Program, tiling: AnyTiling) -> Generated:
        """The code is the same for all lengths, batches and strides."""

    def bind(
        self, program: Program, tiling: AnyTiling, most_blocks: int = 0
    ) -> tuple[NewLaunch, tuple[Area, ...]]:
        """The launch, and its workspace. A kernel that loops is right with any number of blocks."""

    def alignments(self, program: Program) -> tuple[Aligned, ...]:
        """The conditions on the source's pointers that the new launch needs."""

    def prove_tiling(self, program: Program, tiling: AnyTiling) -> str:
        """What was proved, in one line. Raises RefusalError if a claim fails."""

    def roundings(self, program: Program, tiling: AnyTiling) -> tuple[str, ...]:
        """Those that move, each with the grant that allows it."""

    def expected_loss(self, program: Program) -> str | None:
        """Why the new program would be slower than a source on `mma.sync`, if it would."""


def generator_of(program: Program) -> Generator:
    return cast(Generator, gemm if isinstance(program, Gemm) else attention)
