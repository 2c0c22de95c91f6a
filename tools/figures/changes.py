"""How much of a kernel moved or was renamed, from its bytes before and after. No pass's word is taken."""

import struct
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence

from sass2mlir.isa.codec import decode
from sass2mlir.isa.variants import BODY_MASK

# Their words change whenever code moves, so they are known by their opcode alone.
_NAMING_POSITIONS = frozenset(("BRA", "BRX", "BSSY", "CALL", "LEPC", "RET", "WARPSYNC"))


def moved_share(before: bytes, after: bytes) -> float:
    """The instructions that are still there, but outside a longest common subsequence."""
    old, new = _instructions(before), _instructions(after)
    return (_in_both(old, new) - longest_common_subsequence(old, new)) / len(old)


def altered_share(before: bytes, after: bytes) -> float:
    """The instructions whose word, control code aside, is gone."""
    old, new = _instructions(before), _instructions(after)
    return 1 - _in_both(old, new) / len(old)


def longest_common_subsequence(a: Sequence[Hashable], b: Sequence[Hashable]) -> int:
    """Its length. A row of the usual table is one integer, with a zero bit wherever the row steps up."""
    places: defaultdict[Hashable, int] = defaultdict(int)
    for index, item in enumerate(a):
        places[item] |= 1 << index
    row = ones = (1 << len(a)) - 1
    for item in b:
        matches = row & places[item]
        row = (row + matches | row - matches) & ones
    return len(a) - row.bit_count()


def _instructions(text: bytes) -> list[Hashable]:
    bodies = [(low | high << 64) & BODY_MASK for low, high in struct.iter_unpack("<QQ", text)]
    named = ((decode(body).opcode, body) for body in bodies)
    return [opcode if opcode in _NAMING_POSITIONS else body for opcode, body in named if opcode != "NOP"]


def _in_both(a: Sequence[Hashable], b: Sequence[Hashable]) -> int:
    return (Counter(a) & Counter(b)).total()
