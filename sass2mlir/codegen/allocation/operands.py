"""What an instruction asks of the registers of its operands, and the same instruction in other registers."""

import functools
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from sass2mlir.isa import codec
from sass2mlir.isa.operation import GUARD, IMPLICIT, Access, Kind, Operation
from sass2mlir.isa.registers import CONSTANT_REGISTERS, FILE_OF, Register
from sass2mlir.isa.timing.units import WGMMA, unit_of
from sass2mlir.isa.traits import may_write_first


class Run(NamedTuple):
    """An access, as a slice of an instruction's reads followed by its writes."""

    access: Access
    start: int
    stop: int

    @property
    def is_rigid(self) -> bool:
        """No field names it, or it runs off the end of its file."""
        return self.access.operand == IMPLICIT or self.stop - self.start != self.access.width


class Demands(NamedTuple):
    runs: tuple[Run, ...]
    tuples: tuple[tuple[Run, int], ...]  # each with its alignment
    ties: tuple[tuple[int, int], ...]  # a read and a write that must be one register
    rigid: tuple[int, ...]  # the reads and writes that cannot be renamed
    clobbered: tuple[int, ...]  # the reads whose registers no result may take


@functools.lru_cache(maxsize=1 << 16)
def demands_of(operation: Operation) -> Demands:
    effects = operation.effects
    runs = tuple(_runs(effects.uses + effects.defs))
    uses, defs = runs[: len(effects.uses)], runs[len(effects.uses) :]
    return Demands(
        runs,
        tuple((run, _alignment(operation, run.access)) for run in runs if run.access.width > 1),
        tuple(
            (use.start, result.start)
            for use, result in product(uses, defs)
            if _is_tied(operation, use, result)
        ),
        tuple(place for run in runs if run.is_rigid for place in range(run.start, run.stop)),
        tuple(
            place
            for place, register in enumerate(effects.reads if may_write_first(operation) else ())
            if not effects.write_mask >> register & 1
        ),
    )


def _runs(accesses: tuple[Access, ...]) -> Iterator[Run]:
    start = 0
    for access in accesses:
        file = FILE_OF[access.first]
        span = range(access.first, min(access.first + access.width, file.first + file.size))
        stop = start + len(span) - (span[-1] in CONSTANT_REGISTERS)
        yield Run(access, start, stop)
        start = stop


def _alignment(operation: Operation, access: Access) -> int:
    """As ptxas aligns them: a span of more than four registers starts at a multiple of eight."""
    if access.operand >= 0 and operation.operands[access.operand].kind is Kind.MATRICES:
        return 4
    if access.width == 2 or operation.opcode == "DMMA":  # which traps on anything less
        return access.width
    return 4 if access.width <= 4 else 8


def _is_tied(operation: Operation, use: Run, result: Run) -> bool:
    """One field names both, or a wgmma accumulates in place, as it must while another is in flight."""
    read, written = use.access, result.access
    if read.first != written.first or min(read.operand, written.operand) < 0 or operation.form is None:
        return False
    layouts = operation.form.operands
    shares_a_field = bool(layouts[read.operand].mask & layouts[written.operand].mask)
    return shares_a_field or unit_of(operation.opcode, operation.modifiers) is WGMMA


@functools.lru_cache(maxsize=1 << 16)
def renamed(operation: Operation, registers: tuple[Register, ...]) -> Operation:
    """`registers` holds a new one for each of the reads, and then for each of the writes."""
    operands, guard = list(operation.operands), operation.guard
    for (first, _, place), start, _ in demands_of(operation).runs:
        shift = registers[start] - first
        if shift and place == GUARD:
            guard = guard._replace(registers=(registers[start],))
        elif shift and place != IMPLICIT:
            # An operand names at most one register of each file, which may lie below the first that is read.
            pairs = zip(operation.operands[place].registers, operands[place].registers, strict=True)
            named = tuple([old + shift if FILE_OF[old] is FILE_OF[first] else new for old, new in pairs])
            operands[place] = operands[place]._replace(registers=named)
    return codec.rebuild(operation, operands=operands, guard=guard)
