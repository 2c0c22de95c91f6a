"""Which block takes which steps of which tile, and whose sums it adds to its own.

A unit is one step of one tile, and they are numbered tile by tile. A segment is a block's units in one tile.
A tile's team is the blocks that have a segment of it, and they are ranked from zero in their order.
"""

from dataclasses import dataclass
from typing import Generic, NamedTuple

from sass2mlir.tiles.generation.integers import Divisor, T, V, coordinates, divided


@dataclass(frozen=True, slots=True)
class Sizes(Generic[T]):
    """What the kernel is told at its launch."""

    rows: T
    columns: T
    tiles: T
    blocks: Divisor[T]
    units: Divisor[T]
    steps: Divisor[T]  # of a tile
    # Of a band, in tiles. They go down it first, so that the L2 cache holds what they share.
    height: Divisor[T]
    band: Divisor[T]  # its tiles
    problem: Divisor[T]  # likewise
    inner: Divisor[T]  # the first two extents of the batch
    middle: Divisor[T]


class Segment(NamedTuple, Generic[V]):
    tile: V
    first_step: V
    end_step: V


@dataclass(frozen=True, slots=True)
class Partition(Generic[V]):
    sizes: Sizes[V]
    rows: int  # of a tile
    columns: int

    def place(self, tile: V) -> tuple[V, V, V]:
        """Its problem, its first row and its first column."""
        problem, rest = divided(tile, self.sizes.problem)
        band, within = divided(rest, self.sizes.band)
        across, down = divided(within, self.sizes.height)
        return problem, (band * self.sizes.height.value + down) * self.rows, across * self.columns

    def coordinates(self, problem: V) -> tuple[V, V, V]:
        return coordinates(problem, self.sizes.inner, self.sizes.middle)

    def following(self, tile: V) -> V:
        """For a persistent block, which starts at the tile of its own index."""
        return tile + self.sizes.blocks.value

    def exists(self, tile: V) -> V:
        return tile < self.sizes.tiles

    def first_unit(self, block: V) -> V:
        """Under Stream-K. Its units end where those of the next block begin.

        The odd units are spread out, so if the tiles divide the blocks, all are cut at the same steps.
        """
        return divided(block * self.sizes.units.value, self.sizes.blocks)[0]

    def segment(self, unit: V, end: V) -> Segment[V]:
        """From this unit on."""
        tile, step = divided(unit, self.sizes.steps)
        return Segment(tile, step, self.sizes.steps.value.minimum(step + end - unit))

    def after(self, unit: V, segment: Segment[V]) -> V:
        return unit + segment.end_step - segment.first_step

    def holder(self, unit: V) -> V:
        return divided((unit + 1) * self.sizes.blocks.value - 1, self.sizes.units)[0]

    def standing(self, block: V, tile: V) -> tuple[V, V]:
        """The block's rank in the tile's team, and the size of that."""
        first = self.holder(tile * self.sizes.steps.value)
        return block - first, self.holder((tile + 1) * self.sizes.steps.value - 1) - first + 1


def gathers(rank: V, distance: V, size: V, is_tree: bool) -> V:
    """Whether a block adds the sums of the one so far above it. It starts at 1, and stops at the first no."""
    return ((rank & distance * 2 - 1 if is_tree else rank) < 1) & (rank + distance < size)


def peer(block: V, distance: V) -> V:
    """Whose sums it then waits for."""
    return block + distance


def next_distance(distance: V, is_tree: bool) -> V:
    return distance * 2 if is_tree else distance + 1


def hands_over(rank: V) -> V:
    """Once it has gathered. The one block that does not stores the tile."""
    return rank > 0
