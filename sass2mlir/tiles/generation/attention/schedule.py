"""Which block takes which tile, which keys the tile visits, and which of those it masks."""

from dataclasses import dataclass
from typing import Generic

from sass2mlir.tiles.generation.integers import Divisor, T, V, coordinates, divided, divisor


@dataclass(frozen=True, slots=True)
class Sizes(Generic[T]):
    """What the kernel is told at its launch."""

    queries: T
    keys: T
    diagonal: T
    end: T  # tiles are counted back from this row, so that under a mask the shortest is the ragged one
    tiles: T
    blocks: T
    group: Divisor[T]  # so many problems go side by side, and share the L2 cache
    section: Divisor[T]  # the tiles of a group
    inner: Divisor[T]  # the first two extents of the batch
    middle: Divisor[T]


@dataclass(frozen=True, slots=True)
class Schedule(Generic[V]):
    sizes: Sizes[V]
    rows: int  # of a tile
    keys: int  # of a step
    is_causal: bool

    def first_stride(self, block: V) -> V:
        """A block starts at the tile of its own index. The static order then goes to and fro."""
        return (self.sizes.blocks - block) * 2 - 1

    def following(self, tile: V, stride: V) -> tuple[V, V]:
        return tile + stride, self.sizes.blocks * 2 - stride

    def drawn(self, count: V) -> V:
        """The tile of the block that finds this count in the dynamic scheduler's counter."""
        return count + self.sizes.blocks

    def exists(self, tile: V) -> V:
        return tile < self.sizes.tiles

    def place(self, tile: V) -> tuple[V, V]:
        """Its first row and its problem. In a group, the last rows come first: they see the most keys."""
        section, within = divided(tile, self.sizes.section)
        rank, member = divided(within, self.sizes.group)
        return self.sizes.end - (rank + 1) * self.rows, section * self.sizes.group.value + member

    def coordinates(self, problem: V) -> tuple[V, V, V]:
        return coordinates(problem, self.sizes.inner, self.sizes.middle)

    def is_stored(self, row: V) -> V:
        return (row > -1) & (row < self.sizes.queries)

    def last_seen(self, row: V) -> V:
        last = self.sizes.keys - 1
        return last.minimum(row + self.sizes.diagonal) if self.is_causal else last

    def first_step(self, first_row: V) -> V:
        """A step is named by its lowest key. They go downwards, so that the masked ones come first."""
        last_row = (first_row + self.rows).minimum(self.sizes.queries) - 1
        return divided(self.last_seen(last_row), divisor(self.keys))[0] * self.keys

    def has_next(self, step: V) -> V:
        return step > 0

    def next_step(self, step: V) -> V:
        return step - self.keys

    def may_mask(self, is_first_step: bool) -> bool:
        return is_first_step or self.is_causal

    def needs_mask(self, lowest_row: V, step: V) -> V:
        """For any of the rows from this one on."""
        return self.last_seen(lowest_row) < step + (self.keys - 1)

    def reach(self, row: V, key: V) -> V:
        """How far beyond this key the row sees."""
        return self.last_seen(row) - key

    def is_masked(self, reach: V, distance: V | int) -> V:
        return reach < distance
