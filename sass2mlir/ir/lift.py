"""From a decoded kernel to a `sass.kernel` in SSA form."""

from torch_mlir import ir

from sass2mlir.binary.attributes import pinned_offsets
from sass2mlir.errors import RefusalError
from sass2mlir.ir import ssa
from sass2mlir.ir.builder import Attributes, Handle, shared_builder
from sass2mlir.ir.dialect import FORMAT_VERSION
from sass2mlir.ir.grouping import grouping_of
from sass2mlir.ir.routine import Routine, digest_of
from sass2mlir.isa.operation import WORD_BYTES
from sass2mlir.kernel.flow import Block, control_flow
from sass2mlir.kernel.model import Kernel
from sass2mlir.kernel.references import references

_LEAVING = {"EXIT": "sass.exit", "KILL": "sass.exit", "RET": "sass.return"}


def lift(kernel: Kernel) -> Routine:
    """Raises RefusalError where control flow is not understood."""
    return _Lifter(kernel).run()


def _label(index: int) -> str:
    return f"L{index * WORD_BYTES:04x}"


class _Lifter:
    """The root comes before the kernel's own blocks, so block n of the flow is block n + 1 here."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self.flow = kernel.analysis(control_flow)
        self.references = kernel.analysis(references)
        self.pinned = {offset // WORD_BYTES for offset in pinned_offsets(kernel.function)}
        spans = [ssa.Span(0, 0, tuple(entry + 1 for entry in self.flow.entries))]
        spans += [self._span(number, block) for number, block in enumerate(self.flow.blocks)]
        self.wiring = ssa.connect([instruction.operation for instruction in kernel.instructions], spans)
        self.builder = shared_builder()
        self.blocks: list[Handle] = []
        self.values: list[Handle] = []

    @staticmethod
    def _span(number: int, block: Block) -> ssa.Span:
        successors = (*dict.fromkeys(block.jumps), *[number + 1] * block.falls_through)
        return ssa.Span(block.start, block.end, tuple(successor + 1 for successor in successors))

    def run(self) -> Routine:
        builder = self.builder
        handle = builder.kernel(
            {
                "symbol": builder.string(self.kernel.name),
                "version": builder.integer(FORMAT_VERSION),
                "sha256": builder.string(digest_of(self.kernel.function)),
                "size": builder.integer(len(self.kernel.function.text)),
            }
        )
        for number in range(len(self.wiring.blocks)):
            self._open(handle, number)
        reachable = {0, *(number + 1 for number in self.flow.order)}
        for number in self.wiring.order:
            self._fill(number, number in reachable)
        return Routine(builder, handle, self.kernel)

    def _open(self, kernel: Handle, number: int) -> None:
        start, _, arguments, _ = self.wiring.blocks[number]
        label = {"id": self.builder.string(_label(start) if number else "entry")}
        if number:
            label["at"] = self.builder.integer(start * WORD_BYTES)
        block = self.builder.block(kernel, [self.wiring.registers[value] for value in arguments], label)
        self.blocks.append(block)
        self.values.extend(block.arguments)

    def _fill(self, number: int, reachable: bool) -> None:
        start, end, _, edges = self.wiring.blocks[number]
        place = ir.InsertionPoint(self.blocks[number])
        jump = self._jump(self.flow.blocks[number - 1]) if number and reachable else None
        for index in range(start, end - bool(jump)):
            operation = self.kernel.instructions[index].operation
            op = self.builder.instruction(operation, self._operands(index), self._attributes(index), place)
            if len(writes := operation.effects.writes) == 1:
                self.values.append(op.result)
            elif writes:
                self.values.extend(grouping_of(writes).ungroup(op.results))

        successors = [self.blocks[edge.block] for edge in edges]
        passed = [
            (self.wiring.registers[value], self.values[value]) for edge in edges for value in edge.values
        ]
        if jump is None:
            name = "sass.next" if number else "sass.entry"
            self.builder.terminator(name, None, (), successors, passed, {}, place)
        else:
            operation, attributes = self.kernel.instructions[end - 1].operation, self._attributes(end - 1)
            attributes.pop("target", None)  # it is the first successor
            operands = self._operands(end - 1)
            self.builder.terminator(jump, operation, operands, successors, passed, attributes, place)

    def _jump(self, block: Block) -> str | None:
        """The terminator that the block's last instruction is, if it is one."""
        last = block.end - 1
        operation = self.kernel.instructions[last].operation
        if operation.opcode in _LEAVING:
            return _LEAVING[operation.opcode]
        if not block.jumps:
            return None
        if operation.effects.writes:
            raise RefusalError(f"{operation.opcode} both jumps and writes a register", last * WORD_BYTES)
        if last in self.references.tables:
            return "sass.switch"
        if last not in self.references.targets:
            return "sass.call_indirect"
        return "sass.call" if operation.opcode == "CALL" else "sass.branch"

    def _operands(self, index: int) -> list[Handle]:
        inputs, olds, _ = self.wiring.wires[index]
        return list(map(self.values.__getitem__, inputs + olds))

    def _attributes(self, index: int) -> Attributes:
        builder, (_, control, word) = self.builder, self.kernel.instructions[index]
        attributes = {
            "control": builder.control(control),
            "at": builder.integer(index * WORD_BYTES),
            "word": builder.string(f"{word:032x}"),
        }
        if index in self.references.targets:
            attributes["target"] = builder.string(_label(self.references.targets[index]))
        if index in self.references.tables:
            attributes["table"] = builder.strings([_label(entry) for entry in self.references.tables[index]])
        if index in self.pinned:
            attributes["pinned"] = builder.unit
        return attributes
