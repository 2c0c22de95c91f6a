"""An instruction as the timing model sees it: registers grouped into ports, and the links between ports."""

import functools
from typing import NamedTuple, TypeAlias

from sass2mlir.errors import RefusalError
from sass2mlir.isa.operation import GUARD, IMPLICIT, WORD_BYTES, Access, Operation
from sass2mlir.isa.registers import FILE_OF, UNIFORM_REGISTERS, File
from sass2mlir.isa.timing.units import BRANCH, BULK, WGMMA, Unit, unit_of
from sass2mlir.isa.traits import Trait, traits_of

Ports: TypeAlias = tuple[tuple[str, int], ...]  # each port's name, with the mask of its registers
Link: TypeAlias = tuple[str, str, str]  # a kind of dependency, the earlier port and the later one
SCOREBOARD_LINK: Link = ("scoreboard", "set", "wait")

# One bit past the registers stands for the machine's own state. A barrier, fence or the like writes it, and
# every instruction with an effect reads it.
STATE = 1 << len(FILE_OF)
_NAMED_WITH_MODIFIER = ("BAR", "SYNCS", "WARPGROUP", "WARPSYNC")
SPEEDS = ("early", "quick", "medium", "slow", "late")  # how soon after issue a fixed-latency unit writes
_SPEEDS = {
    **dict.fromkeys(("uldc", "umov", "voteu"), "early"),
    **dict.fromkeys(("half", "widen"), "medium"),
    **dict.fromkeys(("double", "halfmma", "r2ur"), "slow"),
}
_ORDERING = Trait.SYNCHRONIZES | Trait.VOLATILE


class Profile(NamedTuple):
    unit: Unit
    name: str  # the opcode, with the modifier that makes it another instruction
    guarded: bool
    # The guard's predicate, as a register, or its negative for `@!`. It is zero where there is none, and where
    # a thread that the guard stops is involved all the same.
    guard: int
    sources: Ports
    results: Ports
    reads: int
    writes: int
    timed_reads: int  # those of `reads` that happen a fixed time after issue
    timed_writes: int
    held_reads: int  # the others, which are over only when a scoreboard says so
    held_writes: int
    has_effect: bool  # it touches memory, other threads or the machine's state
    orders: bool  # it is a barrier, a fence or the like


@functools.lru_cache(maxsize=1 << 17)
def profile_of(operation: Operation) -> Profile | None:
    """None for an instruction whose timing is not modelled."""
    unit = unit_of(operation)
    if unit is None:
        return None
    effects, name = operation.effects, operation.opcode
    if name in _NAMED_WITH_MODIFIER:
        name = ".".join((name, *operation.modifiers[:1]))
    has_effect, orders, is_collective = _roles(traits_of(operation))
    orders = orders and name != "CALL" and unit is not WGMMA
    reads, writes = effects.read_mask, effects.write_mask
    held_reads = reads & _read_late(unit, name) if unit.variable else 0
    held_writes = writes if unit.variable else 0
    return Profile(
        unit,
        name,
        operation.guarded,
        _guard_of(operation, is_collective or bool(writes & UNIFORM_REGISTERS)),
        _ports(unit, effects.uses),
        _ports(unit, effects.defs) if name != "CALL" else (),
        reads | STATE * has_effect,
        writes,
        reads ^ held_reads,
        0 if name == "CALL" else writes ^ held_writes | STATE * orders,  # a callee finishes its own writes
        held_reads,
        held_writes,
        has_effect,
        orders,
    )


def profiles_of(operations: list[Operation]) -> list[Profile]:
    """Refuses the first instruction whose timing is not modelled."""
    profiles = [profile for profile in map(profile_of, operations) if profile]
    if len(profiles) < len(operations):
        index = next(index for index, operation in enumerate(operations) if not profile_of(operation))
        name = operations[index].opcode or "an undecoded word"
        raise RefusalError(f"the timing of {name} is not modelled", index * WORD_BYTES)
    return profiles


def links(first: Profile, second: Profile, among: int = -1) -> list[Link]:
    """The dependencies of `second` on `first`, through the registers `among`, that stalls must cover."""
    found = []
    written = first.timed_writes & among
    if shared := written & second.reads:
        if shared & STATE:
            found.append(("order", _pooled_name(first), "effect"))
        found += _links("raw", first.results, _by_need(second), shared)
    if shared := written & second.writes:
        found += _links("waw", first.results, _by_speed(second.unit, second.results), shared)
    if shared := first.timed_reads & among & second.writes:
        found += _links("war", first.sources, _by_speed(second.unit, second.results), shared)
    return found


def stall_link(profile: Profile) -> Link:
    """The dependency of whatever issues next."""
    return "stall", _pooled_name(profile), "next"


def _pooled_name(profile: Profile) -> str:
    is_special = profile.unit is BRANCH or (profile.orders and profile.unit is not BULK)
    return profile.name if is_special else profile.unit.name


def _by_need(reader: Profile) -> Ports:
    """Matrix instructions of all shapes begin to read at the same time, and only finish at different ones."""
    if not reader.unit.matrix:
        return reader.sources
    return tuple((port.replace(reader.unit.name, "mma"), mask) for port, mask in reader.sources)


def _links(kind: str, earlier: Ports, later: Ports, shared: int) -> list[Link]:
    return [(kind, one, other) for one, mask in earlier for other, bits in later if mask & bits & shared]


def _by_speed(unit: Unit, results: Ports) -> Ports:
    """All that matters of an instruction that overwrites a register is how soon it does."""
    speed = "variable" if unit.variable else "late" if unit.matrix else _SPEEDS.get(unit.name, "quick")
    return tuple(("early" if port == "wide.R.low" else speed, mask) for port, mask in results)


@functools.cache
def _roles(traits: Trait) -> tuple[bool, bool, bool]:
    effect = Trait.LOADS | Trait.STORES | _ORDERING
    return bool(traits & effect), Trait.SYNCHRONIZES in traits, Trait.COLLECTIVE in traits


def _guard_of(operation: Operation, spans_the_warp: bool) -> int:
    predicate = operation.guard.registers[0]
    if not operation.guarded or (spans_the_warp and FILE_OF[predicate] is File.P):
        return 0
    return -predicate if operation.guard.marks else predicate


def _read_late(unit: Unit, name: str) -> int:
    """The register files that a variable-latency instruction reads only when its turn comes."""
    uniform = unit is BULK or name == "SYNCS.EXCH"
    return File.R.mask | File.B.mask | File.UR.mask * uniform


def _ports(unit: Unit, accesses: tuple[Access, ...]) -> Ports:
    ports: dict[str, int] = {}
    for first, width, operand in accesses:
        file = FILE_OF[first]
        port = f"{unit.name}.{file.name}"
        if operand == GUARD:
            port = f"guard.{file.name}"
        elif operand == IMPLICIT and unit is BRANCH and file is not File.B:
            port = f"callee.{file.name}"
        elif unit.name in ("wide", "pair") and file is File.R and width == 2:
            # These units handle a low word before a high word.
            ports[port + ".high"] = ports.get(port + ".high", 0) | 2 << first
            port, width = port + ".low", 1
        ports[port] = ports.get(port, 0) | ((1 << width) - 1) << first
    return tuple(ports.items())
