"""Every place where code may name an address, found without decoding it.

The search errs on one side only: bytes that merely look like a reference are found too.
"""

from collections.abc import Iterable, Iterator

import numpy as np
import numpy.typing as npt

from sass2mlir.host.image import Image, Region

Addresses = npt.NDArray[np.int64]
_CHUNK = 1 << 22
_FIELD = 4


class References:
    def __init__(self, image: Image, entries: Iterable[int]) -> None:
        """A jump or a call counts only if it leads to one of the entries."""
        entered = np.array(sorted({*entries, -1}), np.int64)
        found = [
            pair
            for region in image.regions
            if region.is_code and not region.is_linkage
            for at in range(0, len(region.data), _CHUNK)
            for pair in _scan(image, region, at, entered)
        ]
        places, targets = np.concatenate([np.zeros((2, 0), np.int64), *found], axis=1)
        order = np.argsort(places)
        self._places, self._their_targets = places[order], targets[order]
        order = np.argsort(self._their_targets, kind="stable")
        self._targets, self._their_places = self._their_targets[order], self._places[order]

    def to(self, target: int) -> list[int]:
        """The addresses of the fields that name it."""
        first, last = self._targets.searchsorted((target, target + 1))
        return list(self._their_places[first:last].tolist())

    def within(self, start: int, end: int) -> list[int]:
        """What the code in this range names, in order."""
        first, last = self._places.searchsorted((start, end))
        return list(self._their_targets[first:last].tolist())


def _scan(image: Image, region: Region, at: int, entries: Addresses) -> Iterator[Addresses]:
    # A field begins at each of `count` bytes, and the two bytes before it tell its kind.
    count = min(_CHUNK, len(region.data) - at)
    data = bytes(region.data[max(at - 2, 0) : at + count + _FIELD])
    data = (bytes(0 if at else 2) + data).ljust(2 + count + _FIELD, b"\0")
    octets = np.frombuffer(data, np.uint8)
    earlier, before = octets[:count], octets[1 : count + 1]
    fields = np.ndarray(count, "<i4", data, 2, (1,))
    start, low, high = region.start + at, image.regions[0].start, max(int(entries[-1]), image.end)

    def relative(where: npt.NDArray[np.bool_], values: npt.NDArray[np.int32 | np.int8]) -> Addresses:
        indices = np.flatnonzero(where)
        return np.stack((start + indices, start + indices + values.itemsize + values[indices]))

    operands = relative(before & 0xC7 == 0x05, fields)
    yield operands[:, (operands[1] >= low) & (operands[1] <= high)]
    far = relative((before & 0xFE == 0xE8) | (earlier == 0x0F) & (before & 0xF0 == 0x80), fields)
    near = relative((before == 0xEB) | (before & 0xF0 == 0x70), octets[2 : count + 2].view(np.int8))
    for jumps in (far, near):
        yield jumps[:, entries[entries.searchsorted(jumps[1], "right") - 1] == jumps[1]]
    if image.is_fixed:
        indices = np.flatnonzero((fields >= low) & (fields <= min(high, 0x7FFF_FFFF)))
        yield np.stack((start + indices, fields[indices]))
