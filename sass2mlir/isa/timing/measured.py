"""What instructions cost on an H100, from data/h100_instructions.txt and h100_patterns.txt (docs/timing.md).

These figures decide speed alone. No contract reads them, and a wrong one cannot make a kernel wrong.
"""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from sass2mlir.isa.operation import Operation
from sass2mlir.isa.timing.units import Unit, unit_of

DATA = Path(__file__).parent.parent / "data"
BANKS = 2  # of even and of odd registers. Each serves one read a cycle
_LOAD = "LDG", ("E",)  # the guess for a variable latency like none that was measured


class Pipe(NamedTuple):
    """`fp32` has two halves, which take turns. `imad` is one of them, and `half` takes both.

    `issue` is no pipe at all: the instruction costs its issue slot.
    """

    name: str
    interval: int  # cycles until this pipe takes the scheduler's next instruction


class Latency(NamedTuple):
    """The cycles from issue until an instruction that waits on the scoreboard can issue, with no queue."""

    read: int
    write: int


class _Row(NamedTuple):
    opcode: str
    modifiers: frozenset[str]
    unit: Unit | None
    pipe: Pipe
    latency: Latency


def pipe_of(operation: Operation) -> Pipe:
    if row := _nearest(operation.opcode, operation.modifiers):
        return row.pipe
    unit = unit_of(operation.opcode, operation.modifiers) or Unit("unknown")
    return Pipe("tensor" if unit.matrix else unit.name, unit.interval)


def typical_latency(operation: Operation) -> Latency:
    """A load is taken to hit in L1, with no bank conflict. A fixed-latency instruction gets zeros."""
    unit = unit_of(operation.opcode, operation.modifiers)
    row = _nearest(operation.opcode, operation.modifiers) or _nearest(*_LOAD)
    return row.latency if row and unit and unit.variable else Latency(0, 0)


def read_banks(ready: int, free: Sequence[int], reads: Sequence[int]) -> tuple[int, list[int]]:
    """When an instruction that is `ready` can issue, and when each bank is free after it.

    `reads` counts, by bank, its distinct source registers that miss the reuse cache. A bank's only read may
    come a cycle late, so an excess cancels against the next instruction's, and no farther.
    """
    banks = list(zip(free, reads, strict=True))
    cycle = max([ready, *(until - (count == 1) for until, count in banks if count)])
    return cycle, [max(until, cycle) + count if count else until for until, count in banks]


def table_rows(name: str) -> list[str]:
    """Those of data/h100_<name>.txt."""
    return [row for row in (DATA / f"h100_{name}.txt").read_text().splitlines() if not row.startswith("#")]


@functools.cache
def _nearest(opcode: str, modifiers: tuple[str, ...]) -> _Row | None:
    """The first row of its unit that has its opcode and the most alike modifiers, or else the first."""
    unit = unit_of(opcode, modifiers)

    def likeness(row: _Row) -> tuple[bool, int]:
        shared = len(row.modifiers.intersection(modifiers))
        return (True, 2 * shared - len(row.modifiers)) if row.opcode == opcode else (False, 0)

    return max((row for row in _rows() if row.unit == unit), key=likeness, default=None)


@functools.cache
def _rows() -> list[_Row]:
    rows = []
    for row in table_rows("instructions"):
        figures, instruction = row.split(" | ")
        pipe, interval, *cycles = figures.split()[:4]
        opcode, *modifiers = instruction.split()[0].split(".")
        # A store is over when it has read, and S2R has nothing to read.
        measured = [int(number) for number in cycles if number != "-"] or [0]
        latency = Latency(measured[0], measured[-1])
        unit = unit_of(opcode, tuple(modifiers))
        rows.append(_Row(opcode, frozenset(modifiers), unit, Pipe(pipe, int(interval)), latency))
    return rows
