"""From a `sass.kernel` to the plain data that the emitter and the contracts take. It reads nothing else."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from sass2mlir.errors import BadInputError
from sass2mlir.ir.attributes import parse_control
from sass2mlir.ir.builder import Handle
from sass2mlir.ir.reading import held_by, split_operands
from sass2mlir.ir.reconcile import reconcile
from sass2mlir.ir.signature import Signature, parse_signature
from sass2mlir.isa.operation import WORD_BYTES
from sass2mlir.isa.registers import RZ, Register
from sass2mlir.kernel.intent import Edge, Intent, IntentBlock, Step, Value

if TYPE_CHECKING:
    from sass2mlir.ir.routine import Routine

_AIMED_AT_FIRST_SUCCESSOR = ("sass.branch", "sass.call")


def lower(routine: "Routine", by_hand: bool = False) -> Intent:
    """Raw words and SSA operands pass through as they stand, for the contracts to judge.

    With `by_hand`, an op whose fields disagree with its raw word loses the word, and reads and writes
    what its registers say. Raises BadInputError for text that says two things at once.
    """
    lowering = Lowering(routine.handle)
    intent = lowering.intent()
    return reconcile(intent, lambda index: line_of(lowering.ops[index])) if by_hand else intent


def line_of(subject: Handle) -> str:
    """Where a parsed op, or the cause of a diagnostic, stands in its file."""
    place = re.search(r'":(\d+):', str(subject.location))
    return f"line {place[1]}" if place else "an unknown line"


class Lowering:
    """For this package alone. It numbers every value and position first, since a use may come before them."""

    def __init__(self, kernel: Handle) -> None:
        self.size = kernel.attributes["size"].value
        self.register_count = (
            kernel.attributes["registers"].value if "registers" in kernel.attributes else None
        )
        self.blocks = {block: number for number, block in enumerate(kernel.regions[0].blocks)}
        self.held = {block: held_by(block) for block in self.blocks}
        self.values: dict[Handle, Value] = {}
        self.registers: list[Register] = []
        self.ops: list[Handle] = []  # by step
        self.parts: list[tuple[Handle, Signature, tuple[Value, ...]]] = []  # its attributes, and its results
        self.starts: list[int] = []  # by block
        self.arguments: list[tuple[Value, ...]] = []
        self.terminators: list[Handle] = []
        self.labels: dict[str, int] = {}
        self.block_starts: dict[int, int] = {}
        self.tables: dict[int, tuple[int, ...]] = {}
        for block in self.blocks:
            self._number(block)

    def _number(self, block: Handle) -> None:
        start = len(self.ops)
        self.starts.append(start)
        self.arguments.append(self._define(block.arguments, self.held[block]))
        op, *ops = block
        self.terminators.append(ops[-1])
        try:
            label = op.attributes
            self.labels[label["id"].value] = start
            if (origin := self._origin(label)) is not None:
                self.block_starts[origin] = start
            for op in ops:
                attributes = op.attributes
                if (asm := attributes.get("asm")) is not None:
                    signature = parse_signature(asm.value)
                    self.ops.append(op)
                    self.parts.append((attributes, signature, self._number_results(op.results, signature)))
        except BadInputError as error:
            raise BadInputError(f"{line_of(op)}: {error}") from None

    def _number_results(self, results: Sequence[Handle], signature: Signature) -> tuple[Value, ...]:
        writes, count = signature.operation.effects.writes, len(results)
        if count == len(writes) == 1:  # the common case; indexing is five times faster than iterating
            value = self.values[results[0]] = len(self.registers)
            self.registers.append(writes[0])
            return (value,)
        if count == len(writes):
            return self._define(signature.defs.ungroup(results), writes) if writes else ()
        # The fields were edited: a result that they do not write is in no register.
        return self._define(results, (*writes, *[RZ] * count)[:count])

    def _define(self, handles: Sequence[Handle], registers: Sequence[Register]) -> tuple[Value, ...]:
        first = len(self.registers)
        self.registers += registers
        values = tuple(range(first, len(self.registers)))
        self.values.update(zip(handles, values, strict=True))
        return values

    def intent(self) -> Intent:
        steps: list[Step] = []
        blocks = []
        for number, end in enumerate([*self.starts[1:], len(self.ops)]):
            terminator = self.terminators[number]
            successors = list(terminator.successors)
            own, passed = split_operands(self._operands(terminator), successors, self.held.__getitem__)
            edges = tuple(
                Edge(self.blocks[to], tuple(values)) for to, values in zip(successors, passed, strict=True)
            )
            jumps = "asm" in terminator.attributes
            for index in range(len(steps), end - jumps):
                steps.append(self._step(index, self._operands(self.ops[index]), None))
            if jumps:
                aimed = terminator.operation.name in _AIMED_AT_FIRST_SUCCESSOR
                steps.append(self._step(end - 1, own, self.starts[edges[0].block] if aimed else None))
            blocks.append(IntentBlock(self.starts[number], end, self.arguments[number], edges))
        parts = tuple(steps), tuple(blocks), tuple(self.registers)
        return Intent(*parts, self.tables, self.block_starts, self.register_count)

    def _operands(self, op: Handle) -> list[Value]:
        return list(map(self.values.__getitem__, op.operands))

    def _step(self, index: int, operands: Sequence[Value], target: int | None) -> Step:
        attributes, (operation, _, uses, _), results = self.parts[index]
        values, reads = tuple(uses.ungroup(operands)), len(operation.effects.reads)
        try:
            if (control := attributes.get("control")) is not None:
                control = parse_control(control.value)
            if (word := attributes.get("word")) is not None:
                word = int(word.value, 16)
            if "target" in attributes:
                target = self._position(attributes["target"])
            if "table" in attributes:
                self.tables[index] = tuple(map(self._position, attributes["table"]))
            origin = self._origin(attributes)
        except BadInputError as error:
            raise BadInputError(f"{line_of(self.ops[index])}: {error}") from None
        return Step(operation, control, word, origin, target, values[:reads], values[reads:], results)

    def _origin(self, attributes: Handle) -> int | None:
        if (at := attributes.get("at")) is None:
            return None
        offset: int = at.value
        if offset % WORD_BYTES or not 0 <= offset < self.size:
            raise BadInputError(f"no instruction was lifted from {offset:#x}: leave `at` out of a new op")
        return offset // WORD_BYTES

    def _position(self, label: Handle) -> int:
        if label.value not in self.labels:
            raise BadInputError(f"no label has the id {label.value}")
        if self.labels[label.value] == len(self.ops):
            raise BadInputError(f"no instruction follows the label {label.value}")
        return self.labels[label.value]
