"""Compare what two cubins computed."""

import enum
import math
from dataclasses import dataclass

import numpy as np

from sass2mlir.launch.arrays import Array, bits, values
from sass2mlir.launch.model import Buffer
from sass2mlir.launch.sidecar.values import Address
from sass2mlir.runtime.execute import Outcome

_CHUNK = 1 << 20  # elements widened to float64 at a time


class Agreement(enum.StrEnum):
    IDENTICAL = "identical"
    CLOSE = "close"  # within the tolerance
    DIFFERENT = "different"


@dataclass(frozen=True, slots=True)
class Difference:
    buffer: Buffer
    count: int  # of elements whose bits differ
    first: int
    largest: float  # max |b - a|
    error: float  # the larger of |b - a| / |a| in the 2-norm and in the maximum norm

    def is_within(self, tolerance: float) -> bool:
        """Only rounding can be: never an integer, a NaN or an infinity."""
        return self.buffer.element.is_float and math.isfinite(self.error) and self.error <= tolerance


@dataclass(frozen=True, slots=True)
class Comparison:
    differences: tuple[Difference, ...]
    prints_the_same: bool
    dead: tuple[str, ...] = ()  # the buffers of which some or all was not compared

    def agreement(self, tolerance: float | None = None) -> Agreement:
        if not self.prints_the_same:
            return Agreement.DIFFERENT
        if not self.differences:
            return Agreement.IDENTICAL
        if tolerance is not None and all(each.is_within(tolerance) for each in self.differences):
            return Agreement.CLOSE
        return Agreement.DIFFERENT

    @property
    def needed_tolerance(self) -> float | None:
        """The smallest one that would accept the outputs, if any would."""
        if self.agreement(math.inf) is Agreement.CLOSE:
            return max(difference.error for difference in self.differences)
        return None


def compare(a: Outcome, b: Outcome) -> Comparison:
    dead = a.dead + b.dead
    differences = (
        _difference(buffer, _living(buffer, array, dead), _living(buffer, b.buffers[buffer], dead))
        for buffer, array in a.buffers.items()
    )
    # Warps print in no fixed order.
    prints_the_same = sorted(a.printed.splitlines(True)) == sorted(b.printed.splitlines(True))
    names = tuple(dict.fromkeys(address.buffer.name for address, _ in dead))
    return Comparison(tuple(filter(None, differences)), prints_the_same, names)


def _living(buffer: Buffer, array: Array, dead: tuple[tuple[Address, int], ...]) -> Array:
    for (own, start), size in dead:
        if own.name == buffer.name:
            array = array.copy()
            array.view(np.uint8)[start : start + size] = 0
    return array


def _difference(buffer: Buffer, a: Array, b: Array) -> Difference | None:
    differs = bits(a) != bits(b)
    count = int(np.count_nonzero(differs))
    if not count:
        return None
    gap, size = _Norms(), _Norms()
    for start in range(0, buffer.count, _CHUNK):
        part = slice(start, start + _CHUNK)
        x, y = (values(buffer.element, array[part]) for array in (a, b))
        gap.add(_distances(x[differs[part]], y[differs[part]]))
        size.add(x[np.isfinite(x)].astype(np.float64))
    error = max(_ratio(gap.euclidean, size.euclidean), _ratio(gap.maximum, size.maximum))
    return Difference(buffer, count, int(differs.argmax()), gap.maximum, error)


def _distances(x: Array, y: Array) -> Array:
    """A NaN or an infinity is infinitely far from anything that has other bits."""
    if x.dtype.kind != "f":
        return np.asarray(bits(np.maximum(x, y) - np.minimum(x, y)), np.float64)  # exact, even if it wraps
    with np.errstate(all="ignore"):
        return np.nan_to_num(np.abs(x.astype(np.float64) - y), nan=math.inf, posinf=math.inf)


@dataclass(slots=True)
class _Norms:
    maximum: float = 0.0
    euclidean: float = 0.0

    def add(self, numbers: Array) -> None:
        top = float(np.abs(numbers).max(initial=0))
        # Scaled, because the squares of doubles can overflow or vanish.
        length = top * math.sqrt(np.square(numbers / top).sum()) if 0 < top < math.inf else top
        self.maximum, self.euclidean = max(self.maximum, top), math.hypot(self.euclidean, length)


def _ratio(gap: float, size: float) -> float:
    if gap == 0:  # only the signs of zeros differ
        return 0.0
    return gap / size if size and math.isfinite(gap) else math.inf
