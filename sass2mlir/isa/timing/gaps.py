"""Order, waits and distances that an edit must keep, because the model does not know what they protect."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

from sass2mlir.isa.control import MAX_STALL, Control
from sass2mlir.isa.operation import Operation
from sass2mlir.isa.timing.distances import cycles_of
from sass2mlir.isa.timing.profile import Profile
from sass2mlir.isa.timing.units import BRANCH
from sass2mlir.isa.traits import is_ordered

# ptxas puts no wait between two of these but for a register: they go through one queue, in order.
_PLAIN = frozenset(
    ("BRA", "LD", "LDG", "LDL", "LDS", "LDSM", "MOVM", "SHFL", "ST", "STG", "STL", "STS", "STSM")
)


def is_plain(operation: Operation) -> bool:
    """Whether it is a weak access, a shuffle or a branch. Any other landmark may need a wait to order it."""
    return operation.opcode in _PLAIN and not is_ordered(operation) and not operation.spare


def only_reads(operation: Operation) -> bool:
    """Whether it is a weak load or a shuffle. LDS and LD are not, since `volatile` leaves no mark on them."""
    return operation.opcode in ("LDG", "LDL", "LDSM", "SHFL") and is_plain(operation)


def may_overtake(operation: Operation) -> bool:
    """Whether it may change places with one that `only_reads`: no other's result hangs on its scoreboard."""
    return operation.opcode in ("LDG", "LDL") and is_plain(operation)


def is_landmark(profile: Profile) -> bool:
    """Whether the instruction has an effect, may jump, or can signal for the memory accesses before it."""
    unit = profile.unit
    return profile.has_effect or unit.read_queue == "memory" or (unit is BRANCH and profile.name != "NOP")


def kept_gaps(
    profiles: Sequence[Profile], origins: Sequence[int | None], source: Sequence[Control]
) -> Iterator[tuple[int, int, int]]:
    """Yield (earlier, later, cycles) around each barrier, fence or the like of an edited kernel.

    It keeps the source's own stall, and the source's distance from the landmarks on both sides.
    """
    clock = [0, *accumulate(map(cycles_of, source))]
    retained = enumerate(zip(profiles, origins, strict=False))
    marks = [
        (index, origin)
        for index, (profile, origin) in retained
        if origin is not None and is_landmark(profile)
    ]
    for index, origin in marks:
        if profiles[index].orders:
            yield index, index + 1, source[origin].stall
    for (first, start), (second, end) in pairwise(marks):
        if profiles[first].orders or profiles[second].orders:
            yield first, second, min(clock[end] - clock[start], MAX_STALL)
