"""The kernel that finds what the reuse cache holds, by making it stale.

A keeper flags R16, which is then overwritten. If a reader still gets the old value, it came from the cache,
and the instruction between them did not empty the entry.
"""

import itertools
from collections.abc import Iterator

from tools.timing.comparisons import CHANGED, comparison_of
from tools.timing.listing import Line, lines_of, profile

# {0} is the result, and {1} the operand in question.
_SINGLE = lines_of("""
    FFMA {0}, {1}, R9, R10; FFMA {0}, R9, R10, {1}; IADD3 {0}, {1}, R9, RZ; IMAD {0}, {1}, R9, R10
    HMNMX2 {0}, {1}, R9, PT; HFMA2 {0}, {1}, R9, R10; HADD2.F32 {0}, -RZ, {1}.H0_H0; FMUL {0}, R9, {1}
    HFMA2.MMA {0}, {1}, R9, R10
""")
_WIDE = lines_of("""
    IMAD.WIDE.U32 {0}, R9, R10, {1}; DFMA {0}, {1}, R10, R12; DFMA {0}, R10, R12, {1}
    HMMA.16816.F32 {0}, {1}, R12, RZ; HMMA.16816.F32 {0}, R12, {1}, RZ
""")
# By bit of the mask, from 1.
BETWEEN = [
    *("NOP /8", "NOP /8y", "MUFU.EX2 R28, R8 /8 w0", "LDS R28, [R6] /8 w0"),
    *(f"{user.format('R28', 'R8')} /8" for user in _SINGLE + _WIDE),
    *(f"{user.format('R28', 'R11')} /8" for user in _SINGLE),
]
_OVERWRITE = [f"MOV R{number}, {0x3FF53B00 + 0x10011 * number:#x} /2" for number in range(16, 20)]


def keepers_and_readers() -> Iterator[tuple[str, str]]:
    keepers = [user.format("R24", "R16.reuse") for user in _SINGLE + _WIDE]
    readers = [user.format("R20", "R16") for user in _SINGLE + _WIDE]
    yield from itertools.product(keepers, readers)
    # The odd half of a pair.
    yield from itertools.product(keepers[len(_SINGLE) :], (user.format("R20", "R17") for user in _SINGLE))


def stale_read(keeper: str, between: str, reader: str) -> list[str]:
    return [f"{keeper} /8", *_OVERWRITE, between, reader]


def cache_probe_of(keeper: str, reader: str) -> list[Line]:
    trials = {bit: stale_read(keeper, between, reader) for bit, between in enumerate(BETWEEN, 1)}
    reference = stale_read(keeper.replace(".reuse", ""), BETWEEN[0], reader)
    return comparison_of(reference, trials | {CHANGED: [reader]}, profile(reader).writes)
