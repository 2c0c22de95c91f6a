"""The control code: the bits of a word that tell the warp scheduler what to wait for."""

import functools
from typing import NamedTuple

SCOREBOARDS = 6
MAX_STALL = 15
MAX_STALL_WITHOUT_YIELD = 11
CONTROL_SHIFT = 102
CONTROL_MASK = (1 << 126) - (1 << 105) | 0b11 << CONTROL_SHIFT
_NO_SCOREBOARD = 7


class Control(NamedTuple):
    stall: int = 1  # cycles before this warp issues again
    yields: bool = True
    write_scoreboard: int | None = None  # released when the result is written
    read_scoreboard: int | None = None  # released when the operands are read
    wait: int = 0  # mask of the scoreboards to wait for before issue
    reuse: int = 0  # a flag per source slot; under a yield these four bits are a group code instead
    monitor: int = 0  # the performance-monitor field

    def bits(self) -> int:
        """The control code in its place in a word."""
        write = _NO_SCOREBOARD if self.write_scoreboard is None else self.write_scoreboard
        read = _NO_SCOREBOARD if self.read_scoreboard is None else self.read_scoreboard
        fields = self.stall | (not self.yields) << 4 | write << 5 | read << 8 | self.wait << 11
        return (fields | self.reuse << 17) << 105 | self.monitor << CONTROL_SHIFT


def control_of(word: int) -> Control:
    return _unpack((word & CONTROL_MASK) >> CONTROL_SHIFT)


@functools.cache
def _unpack(bits: int) -> Control:
    write, read = (None if board == _NO_SCOREBOARD else board for board in (bits >> 8 & 7, bits >> 11 & 7))
    return Control(bits >> 3 & 15, not bits >> 7 & 1, write, read, bits >> 14 & 63, bits >> 20 & 15, bits & 3)
