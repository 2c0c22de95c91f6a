"""The dependencies between two instructions that stalls must cover, named as in the table of distances."""

from typing import TypeAlias

from sass2mlir.isa.timing.profile import STATE, Ports, Profile

Link: TypeAlias = tuple[str, str, str]  # a kind of dependency, the earlier port and the later one
SCOREBOARD_LINK: Link = ("scoreboard", "set", "wait")

# All that matters of an instruction that overwrites a register is how soon it does.
SPEEDS = ("early", "quick", "medium", "slow", "late")
_SPEEDS = {
    **dict.fromkeys(("uldc", "umov", "voteu"), "early"),
    **dict.fromkeys(("half", "pair", "widen"), "medium"),
    **dict.fromkeys(("double", "halfmma", "r2ur"), "slow"),
}


def links(first: Profile, second: Profile, among: int = -1) -> list[Link]:
    """The dependencies of `second` on `first` through the registers `among`."""
    found = []
    written = first.timed_writes & among
    if shared := written & second.reads:
        if shared & STATE:
            found.append(("order", first.pool, "effect"))
        sources = _matrix_sources(second) if second.unit.matrix else second.sources
        for result, mask in first.results:
            for source, other in sources:
                if mask & other & shared:
                    found.append(("raw", result if source == "alu.P" else _pooled(result), source))
    if shared := written & second.writes:
        for result, mask in first.results:
            earlier = _pooled(result)
            for port, other in second.results:
                if mask & other & shared and _pooled(port) != earlier:  # one port writes in order
                    # The low word of a wide product overtakes an earlier write, though no earlier read.
                    found.append(("waw", earlier, "early" if port == "wide.R.low" else _speed(second)))
    if shared := first.timed_reads & among & second.writes:
        for source, mask in first.sources if second.results else ():
            if mask & shared:
                found.append(("war", source, _speed(second)))
    return found


def stall_link(profile: Profile) -> Link:
    """The dependency of whatever issues next."""
    return "stall", profile.pool, "next"


def _pooled(result: str) -> str:
    """R2P's predicates reach the ALU a cycle later than a comparison's, and are like them otherwise."""
    return "alu.P" if result == "r2p.P" else result


def _speed(writer: Profile) -> str:
    unit = writer.unit
    return "variable" if unit.variable else "late" if unit.matrix else _SPEEDS.get(unit.name, "quick")


def _matrix_sources(reader: Profile) -> Ports:
    """Matrix instructions of all shapes begin to read at the same time, and only finish at different ones."""
    return tuple((port.replace(reader.unit.name, "mma"), mask) for port, mask in reader.sources)
