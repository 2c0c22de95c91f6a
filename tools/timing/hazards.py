"""The kernel that tries two dependent instructions at every distance. Bit d of its mask is distance d."""

from collections.abc import Iterator

from sass2mlir.isa.control import MAX_STALL, MAX_STALL_WITHOUT_YIELD
from tools.timing.comparisons import CHANGED, REPEATED, comparison_of
from tools.timing.listing import Line, profile

_FAR = 45


def hazard_of(first: str, second: str) -> list[Line]:
    distances = range(1, REPEATED if profile(first).unit.matrix else 18)
    trials = {cycles: spaced(first, second, cycles) for cycles in distances}
    trials[CHANGED] = spaced(second, first, _FAR)
    return comparison_of(spaced(first, second, _FAR), trials, profile(first).writes | profile(second).writes)


def least_distance_in(mask: int) -> int:
    """From which on every distance was right."""
    return (mask & ~(1 << REPEATED)).bit_length()


def spaced(first: str, second: str, cycles: int) -> list[str]:
    return [*_followed_by_gap(first, cycles), *_followed_by_gap(second, 2)]


def _followed_by_gap(instruction: str, cycles: int) -> Iterator[str]:
    timing = profile(instruction)
    boards = "" if not timing.unit.variable else " w0" if timing.writes else " r0"
    while cycles:
        stall = min(cycles, MAX_STALL)
        yield f"{instruction} /{stall}{'y' * (stall > MAX_STALL_WITHOUT_YIELD)}{boards}"
        instruction, boards, cycles = "NOP", " [0]" if boards else "", cycles - stall
