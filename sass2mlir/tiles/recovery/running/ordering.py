"""Whether the one schedule that is followed gives what every schedule would.

A word of shared memory may pass between warps only across a barrier of the whole block, and out of an
asynchronous copy only after the wait for its group. The lanes of a warp are taken in program order.
"""

from dataclasses import dataclass

import numpy as np

from sass2mlir.launch.arrays import Array
from sass2mlir.machine.errors import NoMeaningError


@dataclass
class Ordering:
    """By word. Warps are given as bit masks."""

    writers: Array  # since the last barrier, or of a copy that is under way
    readers: Array
    ages: Array  # of a copy that is under way: one, and the groups that its warp has closed since
    board: int | None = None  # the scoreboard that counts the groups

    @staticmethod
    def blank(words: int) -> "Ordering":
        return Ordering(*np.zeros((3, words), np.int64))

    def copy(self) -> "Ordering":
        return Ordering(self.writers.copy(), self.readers.copy(), self.ages.copy(), self.board)

    def is_like(self, other: "Ordering") -> bool:
        return all(np.array_equal(getattr(self, name), getattr(other, name)) for name in vars(self))

    def read(self, words: Array, warps: Array) -> Array:
        """Whether each may not be there yet."""
        np.bitwise_or.at(self.readers, words, warps)
        writers = self.writers[words]
        is_early: Array = (self.ages[words] > 0) | ((writers != 0) & (writers & warps == 0))
        return is_early

    def write(self, words: Array, warps: Array, changes: Array, is_copy: bool) -> bool:
        """Whether that is in order. Several warps may write one value."""
        others = (self.readers[words] | self.writers[words]) & ~warps
        is_ordered = not ((others != 0) & (changes | is_copy)).any() and not self.ages[words].any()
        self.writers[words[changes]] = 0
        np.bitwise_or.at(self.writers, words, warps)
        self.ages[words] = is_copy
        return is_ordered

    def commit(self, warps: int, board: int | None) -> None:
        if board != self.board and (self.ages > 1).any():
            raise NoMeaningError("groups of copies on two scoreboards")
        self.board = board
        self.ages[(self.ages > 0) & (self.writers & warps != 0)] += 1

    def wait(self, warps: int, board: int, kept: int) -> None:
        if board == self.board:
            self.ages[(self.ages > kept + 1) & (self.writers & ~warps == 0)] = 0

    def pass_barrier(self) -> None:
        self.readers[:] = 0
        self.writers[self.ages == 0] = 0
