"""An mbarrier's 64 bits. Each count is stored negated, so that it rises to zero."""

from typing import NamedTuple

MAX_COUNT = (1 << 20) - 1  # of arrivals, and of bytes either way
_EXPECTED, _BYTES, _PENDING, _PHASE = 1, 21, 43, 63


class BarrierWord(NamedTuple):
    phase: int
    pending: int  # arrivals
    bytes: int  # announced and not yet delivered; negative if they came first
    expected: int  # arrivals of each later phase

    @classmethod
    def of(cls, word: int) -> "BarrierWord":
        owed = (MAX_COUNT - (word >> _BYTES) & 2 * MAX_COUNT + 1) - MAX_COUNT
        return cls(
            word >> _PHASE & 1, -(word >> _PENDING) & MAX_COUNT, owed, -(word >> _EXPECTED) & MAX_COUNT
        )

    def __int__(self) -> int:
        counts = (-self.pending & MAX_COUNT) << _PENDING | (-self.expected & MAX_COUNT) << _EXPECTED
        return self.phase << _PHASE | counts | (-self.bytes & 2 * MAX_COUNT + 1) << _BYTES

    def after(self, arrivals: int, announced: int, drops: bool = False) -> "BarrierWord":
        """Bytes that are delivered are negative ones announced. Raises ValueError if a count overflows."""
        pending, owed, expected = (
            self.pending - arrivals,
            self.bytes + announced,
            self.expected - drops * arrivals,
        )
        if pending < 0:
            raise ValueError(f"gets {arrivals} arrivals, but waits for only {self.pending}")
        if abs(owed) > MAX_COUNT:
            raise ValueError(f"would wait for {owed} bytes, and the limit is {MAX_COUNT}")
        if pending or owed:
            return BarrierWord(self.phase, pending, owed, expected)
        return BarrierWord(self.phase ^ 1, expected, 0, expected)

    def __str__(self) -> str:
        return (
            f"{self.pending} arrivals and {self.bytes} bytes short of ending a phase of parity {self.phase}"
        )
