"""An instruction as the timing model sees it: when it touches which registers, and through which ports."""

import functools
from typing import NamedTuple, TypeAlias

from sass2mlir.errors import RefusalError
from sass2mlir.isa.operation import GUARD, IMPLICIT, WORD_BYTES, Access, Operation
from sass2mlir.isa.registers import FILE_OF, UNIFORM_REGISTERS, File
from sass2mlir.isa.timing.units import BRANCH, BULK, WGMMA, Unit, unit_of
from sass2mlir.isa.traits import Trait, given_up, traits_of

Ports: TypeAlias = tuple[tuple[str, int], ...]  # each port's name, with a mask of registers

# One bit past the registers stands for the machine's own state. A barrier, fence or the like writes it, and
# every instruction with an effect reads it.
STATE = 1 << len(FILE_OF)
# Results that are there once the operands are read, so that a read scoreboard covers them: which memory the
# address of a generic atomic names, and a restored convergence barrier.
PROMPT_RESULTS = {"ATOM": File.P.mask, "BMOV": File.B.mask}
_NAMED_WITH_MODIFIER = ("BAR", "SYNCS", "WARPGROUP")
_EFFECTS = Trait.LOADS | Trait.STORES | Trait.SYNCHRONIZES | Trait.VOLATILE


class Profile(NamedTuple):
    unit: Unit
    name: str  # the opcode, with the modifier that makes it another instruction
    pool: str  # the name under which the table knows its own stall
    has_effect: bool  # it touches memory, other threads or the machine's state
    orders: bool  # it is a barrier, a fence or the like
    guarded: bool
    # The guard's predicate, as a register, or its negative for `@!`. It is zero where there is none, and
    # where a thread that the guard stops is involved all the same.
    guard: int
    sources: Ports
    results: Ports
    shape: str  # the names of those ports, for use as a key
    reads: int
    writes: int
    timed_reads: int  # those of `reads` that happen a fixed time after issue
    timed_writes: int
    held_reads: int  # the others, which are over only when a scoreboard says so
    held_writes: int


class _Family(NamedTuple):
    """What an opcode, its modifiers and its traits decide."""

    common: tuple[Unit, str, str, bool, bool]  # the first fields of a Profile
    is_collective: bool
    late_reads: int  # the register files that it reads only when its turn comes
    late_writes: int


_FAMILIES: dict[object, _Family | None] = {}  # by variant


@functools.lru_cache(maxsize=1 << 17)
def profile_of(operation: Operation) -> Profile | None:
    """None for an instruction whose timing is not modelled."""
    if operation.variant not in _FAMILIES:
        _FAMILIES[operation.variant] = _family(operation.opcode, operation.modifiers, traits_of(operation))
    family = _FAMILIES[operation.variant]
    if family is None:
        return None
    unit, name, _, has_effect, orders = family.common
    uses, defs, _, _, reads, writes, _ = operation.effects
    held_reads, held_writes = reads & family.late_reads, writes & family.late_writes
    timed_writes = writes ^ held_writes | STATE if orders else writes ^ held_writes
    timed_reads, guarded = reads ^ held_reads, operation.guarded
    if name == "CALL":  # a callee finishes its own writes
        defs, timed_writes = (), 0
        if "ABS" in operation.modifiers and not guarded:  # and one out of view has returned before we go on
            timed_reads = 0
    sources, source_names = _ports(unit.name, uses)
    results, result_names = _ports("r2p" if name == "R2P" else unit.name, defs)
    return Profile(
        *family.common,
        guarded,
        _guard_of(operation, family.is_collective or bool(writes & UNIFORM_REGISTERS)) if guarded else 0,
        sources,
        results,
        f"{source_names}>{result_names}",
        reads | STATE if has_effect else reads,
        writes | given_up(operation),
        timed_reads,
        timed_writes,
        held_reads,
        held_writes,
    )


def profiles_of(operations: list[Operation]) -> list[Profile]:
    """Refuses the first instruction whose timing is not modelled."""
    profiles = [profile for profile in map(profile_of, operations) if profile]
    if len(profiles) < len(operations):
        index = next(index for index, operation in enumerate(operations) if not profile_of(operation))
        name = operations[index].opcode or "an undecoded word"
        raise RefusalError(f"the timing of {name} is not modelled", index * WORD_BYTES)
    return profiles


def _family(opcode: str, modifiers: tuple[str, ...], traits: Trait) -> _Family | None:
    unit = unit_of(opcode, modifiers)
    if unit is None:
        return None
    name = ".".join((opcode, *modifiers[:1])) if opcode in _NAMED_WITH_MODIFIER else opcode
    orders = Trait.SYNCHRONIZES in traits and opcode != "CALL" and unit is not WGMMA
    pool = name if unit is BRANCH or (orders and unit.name != BULK.name) else unit.name
    # Predicates and uniform registers are read at issue, but for the operands of a copy or an exchange.
    late_reads = File.R.mask | (File.UR.mask if unit is BULK or name == "SYNCS.EXCH" else 0)
    # A convergence barrier that is saved is cleared at once.
    late_writes = ~File.B.mask if "CLEAR" in modifiers else -1
    common = unit, name, pool, bool(traits & _EFFECTS), orders
    return _Family(
        common, Trait.COLLECTIVE in traits, late_reads * unit.variable, late_writes * unit.variable
    )


def _guard_of(operation: Operation, spans_the_warp: bool) -> int:
    predicate = operation.guard.registers[0]
    if spans_the_warp and FILE_OF[predicate] is File.P:
        return 0
    return -predicate if operation.guard.marks else predicate


@functools.lru_cache(maxsize=1 << 16)
def _ports(unit: str, accesses: tuple[Access, ...]) -> tuple[Ports, str]:
    ports: Ports = ()
    names = ""
    for access in accesses:
        some = _ports_of_access(unit, access)
        ports += some
        names += some[0][0]
    return ports, names


@functools.lru_cache(maxsize=1 << 16)
def _ports_of_access(unit: str, access: Access) -> Ports:
    first, width, operand = access
    file = FILE_OF[first]
    if operand == GUARD:
        unit = "guard"
    elif operand == IMPLICIT and unit == BRANCH.name and file is not File.B:
        unit = "callee"
    elif unit in ("wide", "pair") and file is File.R and width == 2:  # a low word, and then a high word
        return (f"{unit}.R.low", 1 << first), (f"{unit}.R.high", 2 << first)
    return ((f"{unit}.{file.name}", ((1 << width) - 1) << first),)
