"""Bit fields of a word, in the notation of the tables."""

import functools
from collections.abc import Iterable
from typing import NamedTuple

from sass2mlir.isa.operation import EncodingError


class Field(NamedTuple):
    """A number held in runs of bits, lowest first. `16-23,34-81<<2 signed` is a branch's displacement."""

    runs: tuple[tuple[int, int], ...]  # position and width
    shift: int = 0
    signed: bool = False
    inverted: bool = False  # so that all zeros mean PT

    @property
    def mask(self) -> int:
        return sum(((1 << width) - 1) << position for position, width in self.runs)

    @property
    def width(self) -> int:
        return sum(width for _, width in self.runs)

    def extract(self, word: int) -> int:
        value = filled = 0
        for position, width in self.runs:
            value |= (word >> position & ((1 << width) - 1)) << filled
            filled += width
        if self.inverted:
            value ^= (1 << filled) - 1
        if self.signed:
            sign = 1 << (filled - 1)
            value = (value ^ sign) - sign
        return value << self.shift

    def place(self, value: int) -> int:
        """The bits of a word that hold `value`."""
        bits, rest = 0, (~value if self.inverted else value) >> self.shift
        for position, width in self.runs:
            bits |= (rest & ((1 << width) - 1)) << position
            rest >>= width
        if self.extract(bits) != value:
            raise EncodingError(f"{value:#x} does not fit in bits {self}")
        return bits

    def __str__(self) -> str:
        runs = ",".join(f"{low}-{low + width - 1}" if width > 1 else str(low) for low, width in self.runs)
        return (
            runs
            + f"<<{self.shift}" * (self.shift > 0)
            + " signed" * self.signed
            + " inverted" * self.inverted
        )


def field_over(positions: Iterable[int]) -> Field:
    runs: list[tuple[int, int]] = []
    for position in positions:
        if runs and sum(runs[-1]) == position:
            runs[-1] = (runs[-1][0], runs[-1][1] + 1)
        else:
            runs.append((position, 1))
    return Field(tuple(runs))


@functools.cache
def parse_field(text: str) -> Field:
    runs, _, shift = text.partition(" ")[0].partition("<<")
    ends = [[int(end) for end in run.split("-")] for run in runs.split(",") if run]
    spans = tuple((run[0], run[-1] - run[0] + 1) for run in ends)
    return Field(spans, int(shift or 0), "signed" in text, "inverted" in text)


NO_FIELD = Field(())
