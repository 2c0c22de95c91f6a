"""What one request costs the memory system. Addresses are by warp and lane, and ABSENT for an idle lane."""

import numpy as np

from sass2mlir.launch.arrays import Array
from sass2mlir.machine.memory import WORD
from sass2mlir.machine.threads import WARP
from sass2mlir.profile.model import Traffic

ABSENT = -1
_ROW = 128  # bytes: one word of each of the 32 banks
_SECTOR = 32


def wavefronts(addresses: Array, size: int, *, pairs: bool = False, broadcasts: bool = True) -> Traffic:
    """A warp is served in phases, of as many lanes as fill a row. Each takes as long as its fullest bank.

    With `pairs`, two phases become one if their lanes agree two by two. With `broadcasts`, lanes that name
    one word share its turn.
    """
    width = max(size, WORD)
    lanes = _ROW // width
    elements = (addresses // width).reshape(-1, min(2 * lanes, WARP))
    paired = _are_paired(elements) if pairs and lanes < WARP else np.zeros(len(elements), bool)
    actual = ideal = 0
    for chosen, phase in ((elements[~paired], lanes), (elements[paired], 2 * lanes)):
        if chosen.size:
            turns = _turns(chosen.reshape(-1, phase), lanes, broadcasts)
            actual, ideal = actual + int(turns.sum()), ideal + int(np.count_nonzero(turns))
    return Traffic(len(addresses), actual, ideal)


def copy_wavefronts(targets: Array, sources: Array, size: int) -> Traffic:
    """At least these: a copy's sources lie in the banks of the cache, which do not broadcast."""
    lanes = _ROW // size
    turns = np.maximum(
        _turns((targets // size).reshape(-1, lanes), lanes, broadcasts=True),
        _turns((sources // size).reshape(-1, lanes), lanes, broadcasts=False),
    )
    return Traffic(len(targets), int(turns.sum()), int(np.count_nonzero(turns)))


def sectors(addresses: Array, size: int) -> Traffic:
    """Ideally, the distinct bytes of a request lie together."""
    ordered = np.sort(addresses)
    ideal = -(-_firsts(ordered).sum(axis=1) * size // _SECTOR)
    return Traffic(len(addresses), int(_firsts(ordered // _SECTOR).sum()), int(ideal.sum()))


def _are_paired(elements: Array) -> Array:
    """Whether each lane agrees with the next, or each with the next but one. An idle lane agrees with any."""
    paired = np.zeros(len(elements), bool)
    for distance in (1, 2):
        partners = elements[:, np.arange(elements.shape[1]) ^ distance]
        paired |= ((elements == partners) | (elements == ABSENT) | (partners == ABSENT)).all(axis=1)
    return paired


def _turns(phases: Array, banks: int, broadcasts: bool) -> Array:
    """For each phase. A bank here is as wide as an element."""
    ordered = np.sort(phases)
    counted = _firsts(ordered) if broadcasts else ordered != ABSENT
    places = np.arange(len(phases))[:, None] * banks + ordered % banks
    turns: Array = np.bincount(places[counted], minlength=len(phases) * banks).reshape(-1, banks).max(axis=1)
    return turns


def _firsts(ordered: Array) -> Array:
    """Marks one of each value in a sorted row, but for ABSENT."""
    firsts: Array = ordered != ABSENT
    firsts[:, 1:] &= ordered[:, 1:] != ordered[:, :-1]
    return firsts
