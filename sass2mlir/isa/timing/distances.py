"""How many cycles each link needs. The figures are in data/distances.txt, from tools/mine_distances.py."""

import functools
from pathlib import Path
from typing import NamedTuple

from sass2mlir.isa.control import MAX_STALL, Control
from sass2mlir.isa.registers import File
from sass2mlir.isa.timing.links import SPEEDS, Link, links, stall_link
from sass2mlir.isa.timing.profile import Profile
from sass2mlir.isa.timing.units import Unit

TABLE = Path(__file__).parent.parent / "data/distances.txt"
# Beyond these, no fixed latency is outstanding. A test holds them above every distance that ptxas insists on.
HORIZON = 16
MATRIX_HORIZON = 40
_VARIABLE_WRITE = 2  # ptxas never lets a load or the like issue right after an arithmetic read of its result
# By register file, the port that reads soonest after issue.
_EARLIEST_READ = {"R": ("mma.R",), "UR": ("uldc.UR",), "P": ("guard.P",), "UP": ("guard.UP",)}
# Wherever both were seen, the first of these needs no more than the second.
_READS_NO_SOONER = {
    "branch.R": ("xu.R",),
    "xu.R": ("memory.R",),
    "wide.UR": ("fma.UR",),
    "wide.R.low": ("wide.R",),
    "wide.R.high": ("wide.R.low", "wide.R"),
    "r2ur.R": ("alu.R",),
}


class Distance(NamedTuple):
    cycles: int  # the least that ptxas was seen to leave, so this many are enough
    firm: bool  # ptxas was seen to idle for it alone, so fewer are a fault and not just unproved


@functools.cache
def distance_of(link: Link) -> Distance | None:
    """None for a link with no evidence, which is safe only at the horizon of its earlier instruction."""
    table = _table()
    kind, earlier, later = link
    own = table.get(link)
    keys = [(kind, earlier, port) for port in _stricter_than(kind, later)]
    floor = _VARIABLE_WRITE if later == "variable" else 0
    bound = min((max(table[key].cycles, floor) for key in keys if key in table), default=None)
    return own if bound is None or (own and own.cycles <= bound) else Distance(bound, False)


def _stricter_than(kind: str, port: str) -> tuple[str, ...]:
    """The later ports whose distance is enough for this one too."""
    if port in SPEEDS:
        # They overwrite the register sooner. Before a variable-latency write, an earlier one has landed.
        return SPEEDS[: SPEEDS.index(port)] + ("variable",) * (kind == "waw")
    if port == "variable":
        return SPEEDS if kind == "war" else ()
    unit, *files = port.split(".")
    if not files or unit in ("callee", "wgmma"):
        return ()
    return _READS_NO_SOONER.get(port, ()) + _EARLIEST_READ.get(files[0], ())


@functools.cache
def _table() -> dict[Link, Distance]:
    rows = (line.split() for line in TABLE.read_text().splitlines() if not line.startswith("#"))
    return {(row[0], row[1], row[2]): Distance(int(row[3]), row[4] == "firm") for row in rows if row}


def horizon_of(unit: Unit) -> int:
    return MATRIX_HORIZON if unit.matrix else HORIZON


def cycles_of(control: Control) -> int:
    """The least time from this issue to the next. A stall of 0 waits for the pipelines to drain."""
    return control.stall or MATRIX_HORIZON


def least_distance(first: Profile, second: Profile, among: int = -1) -> int:
    """The cycles from the issue of `first` to that of `second` that are known to be enough."""
    needs = map(distance_of, links(first, second, among))
    return max((need.cycles if need else horizon_of(first.unit) for need in needs), default=0)


def greatest_distance(first: Profile, second: Profile) -> int:
    """The most that two instructions of these shapes need, whatever registers they name."""
    return least_distance(_blurred(first), _blurred(second))


def _blurred(profile: Profile) -> Profile:
    def blur(mask: int) -> int:
        return sum(file.mask for file in File if file.mask & mask)

    return profile._replace(
        sources=tuple((port, blur(mask)) for port, mask in profile.sources),
        results=tuple((port, blur(mask)) for port, mask in profile.results),
        reads=blur(profile.reads),
        writes=blur(profile.writes),
        timed_reads=blur(profile.timed_reads),
        timed_writes=blur(profile.timed_writes),
    )


def least_stall(profile: Profile) -> int:
    known = distance_of(stall_link(profile))
    return min(known.cycles, MAX_STALL) if known else MAX_STALL
