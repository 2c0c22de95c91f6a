"""Settles what a hand edit means, where the text now says one thing twice and in two ways.

An instruction's fields win over its raw word, and an edited instruction's registers over its SSA values.
An untouched instruction must still be given the values that it names, or one that an edit has put in
their register. Anything else is a contradiction, and is reported rather than resolved.
"""

from collections.abc import Callable
from dataclasses import replace

from sass2mlir.errors import BadInputError
from sass2mlir.ir import ssa
from sass2mlir.ir.signature import operand_registers
from sass2mlir.isa import codec
from sass2mlir.isa.control import control_of
from sass2mlir.isa.operation import Kind, Operation
from sass2mlir.isa.registers import NAME_OF, RZ, Register
from sass2mlir.kernel.intent import Intent, Step, Value


def reconcile(stated: Intent, place: Callable[[int], str]) -> Intent:
    """`place` says where a step stands in the text."""
    lifted = [None if step.word is None else codec.decode(step.word) for step in stated.steps]
    edited = {index for index, step in enumerate(stated.steps) if step.operation != lifted[index]}
    for index in sorted(edited):
        if fault := _position_fault(stated.steps[index], lifted[index]):
            raise BadInputError(f"{place(index)}: {fault}")

    spans = [
        ssa.Span(block.start, block.end, tuple(edge.block for edge in block.edges)) for block in stated.blocks
    ]
    wiring = ssa.connect([step.operation for step in stated.steps], spans)
    steps = tuple(
        Step(step.operation, step.control, _word(step, index in edited), step.origin, step.target, *wires)
        for index, (step, wires) in enumerate(zip(stated.steps, wiring.wires, strict=True))
    )
    settled = replace(stated, steps=steps, blocks=wiring.blocks, registers=wiring.registers)
    _Comparison(stated, settled, edited, place).check()
    return settled


def _word(step: Step, edited: bool) -> int | None:
    return None if edited or step.word is None or control_of(step.word) != step.control else step.word


def _position(operation: Operation) -> int | None:
    """As `codec.with_value` sets it: the OFFSET, or else the INTEGER."""
    kinds = (Kind.OFFSET, Kind.INTEGER)
    return next(
        (operand.value for kind in kinds for operand in operation.operands if operand.kind is kind), None
    )


def _position_fault(step: Step, lifted: Operation | None) -> str | None:
    """The number in an instruction that names a code position is ignored, so editing it must not pass."""
    if step.target is None:
        return None
    if _position(step.operation) is None:
        return f"{step.operation.opcode} cannot name a code position, but this op has a target"
    if lifted is not None and _position(step.operation) != _position(lifted):
        return "this number is a code position: change the op's first successor or its `target` instead"
    return None


class _Comparison:
    """Holds the values that untouched instructions name to those that their registers hold."""

    def __init__(
        self, stated: Intent, settled: Intent, edited: set[int], place: Callable[[int], str]
    ) -> None:
        self.stated, self.settled, self.edited, self.place = stated, settled, edited, place
        self.stated_sources, self.settled_sources = _sources(stated), _sources(settled)
        self.in_text = set(self.stated_sources.values())

    def check(self) -> None:
        for index, (stated, settled) in enumerate(zip(self.stated.steps, self.settled.steps, strict=True)):
            if index in self.edited:
                continue
            if [len(values) for values in stated[-3:]] != [len(values) for values in settled[-3:]]:
                raise BadInputError(f"{self.place(index)}: the op's values do not match its registers")
            registers = operand_registers(stated.operation.effects)
            for use in zip(
                registers, stated.inputs + stated.olds, settled.inputs + settled.olds, strict=True
            ):
                self._check_use(index, "the op reads", *use)
        for stated_block, settled_block in zip(self.stated.blocks, self.settled.blocks, strict=True):
            for stated_edge, settled_edge in zip(stated_block.edges, settled_block.edges, strict=False):
                held = {self.settled.registers[value]: value for value in settled_edge.values}
                arguments = self.stated.blocks[stated_edge.block].arguments
                for argument, value in zip(arguments, stated_edge.values, strict=True):
                    if (register := self.stated.registers[argument]) in held:
                        last = max(stated_block.end - 1, 0)
                        self._check_use(
                            last, "the edge after this op passes", register, value, held[register]
                        )

    def _check_use(self, index: int, use: str, register: Register, named: Value, held: Value) -> None:
        kind, number, _ = source = self.settled_sources[held]
        if source == self.stated_sources[named] or (kind == "result" and number in self.edited):
            return
        subject = f"{self.place(index)}: {use} {NAME_OF[register]}"
        if self.stated.registers[named] == RZ:
            raise BadInputError(f"{subject}, but the value that it names is no longer written")
        if self.stated.registers[named] != register:
            other = NAME_OF[self.stated.registers[named]]
            raise BadInputError(
                f"{subject}, but the value that it names is in {other}: change both or neither"
            )
        if source in self.in_text:
            writer = f"the result of {self.place(number)}" if kind == "result" else "a block argument"
            raise BadInputError(f"{subject}, which holds {writer} and not the value that it names")


def _sources(intent: Intent) -> dict[Value, tuple[str, int, Register]]:
    """Where each value is defined, in terms that two numberings of one text share."""
    definitions = [("result", index, step.results) for index, step in enumerate(intent.steps)]
    definitions += [("argument", number, block.arguments) for number, block in enumerate(intent.blocks)]
    return {
        value: (kind, at, intent.registers[value]) for kind, at, values in definitions for value in values
    }
