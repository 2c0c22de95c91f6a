"""What a pass means to emit, as plain data. Contracts verify all of it and trust none of it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from sass2mlir.isa.control import Control
from sass2mlir.isa.operation import Operation
from sass2mlir.isa.registers import Register

Value: TypeAlias = int  # an SSA value: an index into `Intent.registers`


class Step(NamedTuple):
    """One instruction to emit. A code position in `operation` is stale: `target` says what it names."""

    operation: Operation
    control: Control | None  # None until control codes are assigned
    word: int | None  # the source's raw word, until an edit drops it
    origin: int | None  # the index of the source instruction; None for an inserted one
    target: int | None  # the index of the step whose position this one names
    inputs: tuple[Value, ...]  # one for each of `effects.reads`
    olds: tuple[Value, ...]  # one for each of `effects.writes` if `effects.keeps_old`, else none
    results: tuple[Value, ...]  # one for each of `effects.writes`

    @staticmethod
    def inserted(
        operation: Operation, inputs: tuple[Value, ...] = (), results: tuple[Value, ...] = ()
    ) -> "Step":
        return Step(operation, None, None, None, None, inputs, (), results)

    def with_control(self, control: Control) -> "Step":
        """It loses its raw word if the control is new."""
        return self if control == self.control else self._replace(control=control, word=None)


class Edge(NamedTuple):
    block: int
    values: tuple[Value, ...]  # one for each argument of that block


class IntentBlock(NamedTuple):
    """Steps `start` to `end`, in layout order. A block that nothing reaches has no edge into it."""

    start: int
    end: int
    arguments: tuple[Value, ...]  # in a block with no edge into it: what the registers hold at first
    edges: tuple[Edge, ...]


@dataclass(frozen=True, slots=True)
class Intent:
    steps: tuple[Step, ...]
    blocks: tuple[IntentBlock, ...]
    registers: tuple[Register, ...]  # the physical register of each value
    tables: Mapping[int, tuple[int, ...]]  # as `References.tables`, between steps
    # Where each block of the source begins now: the index of its first instruction, to a step's index.
    block_starts: Mapping[int, int]
    register_count: int | None = None  # what the function is to declare; None keeps the source's
