"""Instructions in which the active lanes of a warp exchange or combine their values."""

from collections.abc import Callable

import numpy as np

from sass2mlir.isa.operation import Operation
from sass2mlir.isa.registers import CONSTANT_REGISTERS, RZ, Register
from sass2mlir.launch.arrays import Array
from sass2mlir.machine.errors import NoMeaningError
from sass2mlir.machine.instructions.operands import is_predicate, is_true, modifiers_of, register_of
from sass2mlir.machine.memory import WORD, Cells
from sass2mlir.machine.site import Handler, Preparer, Site
from sass2mlir.machine.state import Machine
from sass2mlir.machine.threads import WARP, Threads

# From a thread's lane, the operand, and the bits that stay within its segment.
_SOURCE_LANES: dict[str, Callable[[Array, Array, Array], Array]] = {
    "IDX": lambda lane, operand, segment: lane & segment | operand & ~segment,
    "UP": lambda lane, operand, _: lane - operand,
    "DOWN": lambda lane, operand, _: lane + operand,
    "BFLY": lambda lane, operand, _: lane ^ operand,
}
_REDUCTIONS: dict[str, np.ufunc] = {
    "": np.bitwise_and,
    "OR": np.bitwise_or,
    "XOR": np.bitwise_xor,
    "SUM": np.add,
    "MIN": np.minimum,
    "MAX": np.maximum,
}


def _across_warps(reduction: np.ufunc, threads: Threads, values: Array) -> Array:
    """For each thread, the reduction of its warp's values."""
    reduced: Array = reduction.reduceat(values, threads.warp_starts)[threads.warp_ranks]
    return reduced


def _leaders(threads: Threads) -> Array:
    """For each thread, the row of the first thread of its warp."""
    rows: Array = threads.warp_starts[threads.warp_ranks]
    return rows


def shuffle_givers(machine: Machine, operation: Operation, threads: Threads) -> tuple[Array, Array]:
    """For each thread, the one whose value it gets, and whether that is the one that it asked for."""
    (mode,), (operand, bounds) = operation.modifiers, operation.operands[3:]
    lanes, packed = threads.ids % WARP, machine.operand(bounds, threads)
    segment = (packed >> 8) % WARP
    limit = lanes & segment | packed % WARP & ~segment
    wanted = _SOURCE_LANES[mode](lanes, machine.operand(operand, threads) % WARP, segment)
    valid = wanted >= limit if mode == "UP" else wanted <= limit
    return threads.ids + (wanted - lanes) * valid, valid


def _shuffle(site: Site) -> Handler:
    in_range, target, source = map(register_of, site.operation.operands[:3])

    def shuffle(machine: Machine, threads: Threads) -> None:
        givers, valid = shuffle_givers(machine, site.operation, threads)
        if target != RZ:
            present = threads.flags.ravel()[givers]  # a lane that is not there gives zero
            offsets = (np.where(present, source, RZ) * machine.registers.threads + givers) * WORD
            theirs = Cells(machine.registers, offsets[:, None])
            machine.move(threads, theirs, machine.registers.cells(target, threads))
        machine.assign(in_range, threads, valid)

    return shuffle


def _vote(site: Site) -> Handler:
    (mode,) = site.operation.modifiers
    ballot, verdict, source = map(register_of, site.operation.operands)
    negated = int("!" in site.operation.operands[2].marks)

    def vote(machine: Machine, threads: Threads) -> None:
        truths = machine.registers.read(source, threads) ^ negated
        ayes = threads.where(truths).lanes_beside(threads)
        everyone, nobody = ayes == threads.lanes_beside(threads), ayes == 0
        outcome = {"ALL": everyone, "ANY": ~nobody, "EQ": everyone | nobody}[mode]
        machine.combine(threads, machine.registers.cells(source, threads), {ballot: ayes, verdict: outcome})

    return vote


def _match(site: Site) -> Handler:
    mode, *wide = modifiers_of(site.operation, "ANY ALL U64")
    *verdict, target, source = map(register_of, site.operation.operands)

    def match(machine: Machine, threads: Threads) -> None:
        cells = machine.registers.cells(source, threads, 2 if wide else 1)
        keys = np.column_stack((threads.ids // WARP, cells.read()))
        groups = np.unique(keys, axis=0, return_inverse=True)[1].ravel()
        alike = np.bincount(groups, 1 << threads.ids % WARP).astype(np.uint32)[groups]
        unanimous = alike == threads.lanes_beside(threads)
        results = {target: alike if mode == "ANY" else alike * unanimous}
        machine.combine(threads, cells, results | dict.fromkeys(verdict, unanimous))

    return match


def _reduce(site: Site) -> Handler:
    reduction = _REDUCTIONS["".join(modifiers_of(site.operation, " ".join(_REDUCTIONS), "S32"))]
    kind = np.int32 if "S32" in site.operation.modifiers else np.uint32
    target, source = map(register_of, site.operation.operands)

    def reduce(machine: Machine, threads: Threads) -> None:
        reduced = _across_warps(reduction, threads, machine.registers.read(source, threads).view(kind))
        machine.combine(threads, machine.registers.cells(source, threads), {target: reduced})

    return reduce


def _elect(site: Site) -> Handler:
    """The first active lane wins."""
    modifiers_of(site.operation, "", "IGNOREKILL")
    chosen, lane, candidates = site.operation.operands
    if not is_predicate(candidates) or not is_true(candidates):
        raise NoMeaningError

    def elect(machine: Machine, threads: Threads) -> None:
        winners = threads.ids[_leaders(threads)]
        machine.assign(register_of(chosen), threads, threads.ids == winners)
        machine.assign(register_of(lane), threads, winners % WARP)

    return elect


def _make_uniform(site: Site) -> Handler:
    """The first active lane gives the value. The predicate marks those that hold another."""
    accumulates = bool(modifiers_of(site.operation, "OR"))
    differs, target, source = map(register_of, site.operation.operands)

    def make_uniform(machine: Machine, threads: Threads) -> None:
        if differs not in CONSTANT_REGISTERS:
            values = machine.steering(source, threads)
            earlier = machine.steering(differs, threads) if accumulates else 0
            machine.assign(differs, threads, (values != values[_leaders(threads)]) | earlier)
        if target not in CONSTANT_REGISTERS:
            warps = threads.whole_warps
            machine.move(warps, _of_leaders(machine, source, threads), machine.registers.cells(target, warps))

    return make_uniform


def _of_leaders(machine: Machine, register: Register, threads: Threads) -> Cells:
    return machine.registers.cells(register, threads).at(threads.warp_starts.repeat(WARP))


PREPARERS: dict[str, Preparer] = {
    "SHFL": _shuffle,
    "VOTE": _vote,
    "VOTEU": _vote,
    "MATCH": _match,
    "REDUX": _reduce,
    "ELECT": _elect,
    "R2UR": _make_uniform,
}
