"""The keys that a block has met, numbered in that order, so that a set of them is a bit mask.

In a GEMM, a key is a position along K, named by its distance in A from where its sum began.
Induction over a loop adds no bits: the keys of one period come to stand for those of all its repetitions.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import NamedTuple

from sass2mlir.launch.sidecar.model import Place
from sass2mlir.tiles.recovery.data.terms import UnexplainedError
from sass2mlir.tiles.recovery.positions.forms import Integer


class Repetition(NamedTuple):
    """Each of these bits also stands for `times` more keys, each `step` bytes beyond the one before."""

    bits: range
    step: int
    times: Integer

    @property
    def mask(self) -> int:
        return (1 << self.bits.stop) - (1 << self.bits.start)


@dataclass
class Keys:
    places: list[Integer] = field(default_factory=list)  # of their rows of k
    repetitions: tuple[Repetition, ...] = ()
    pointer: Place | None = None  # to k
    pace: Fraction | None = None  # the bytes between two rows of v, over those in k; or of B over A

    def __post_init__(self) -> None:
        self._repeated = sum(each.mask for each in self.repetitions)
        self._bits = {place: 1 << n for n, place in enumerate(self.places) if not self._repeated >> n & 1}

    def copy(self) -> "Keys":
        return replace(self, places=self.places.copy())

    def mapped(self, function: Callable[[Integer], Integer]) -> "Keys":
        repetitions = tuple(each._replace(times=function(each.times)) for each in self.repetitions)
        kept = tuple(each for each in repetitions if each.times != 0)
        return replace(self, places=[*map(function, self.places)], repetitions=kept)

    def bit_of(self, place: Integer) -> int:
        if (bit := self._bits.get(place)) is None:
            bit = self._bits[place] = 1 << len(self.places)
            self.places.append(place)
        return bit

    def place_of(self, keys: int) -> Integer:
        if keys.bit_count() != 1 or keys & self._repeated:
            raise UnexplainedError("multiplies a value by the sum of several weights")
        return self.places[keys.bit_length() - 1]
