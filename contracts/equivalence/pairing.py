"""Lines the candidate up with the original: each block's instructions, and what they name."""

from bisect import bisect_left
from collections.abc import Callable, Hashable, Mapping
from typing import NamedTuple

from sass2mlir.binary.attributes import marks
from sass2mlir.isa.operation import WORD_BYTES, Kind, Operand
from sass2mlir.kernel.flow import Block, control_flow
from sass2mlir.kernel.model import Kernel
from sass2mlir.kernel.outline import Outline
from sass2mlir.kernel.references import references
from sass2mlir.kernel.transfers import Way, refusal

_POSITION_KINDS = (Kind.OFFSET, Kind.INTEGER, Kind.F16)
_ENTRY_BYTES = 4


class Symbolic(NamedTuple):
    """What an instruction stands for, where its word alone does not say."""

    operands: tuple[Operand, ...]  # with a code position blanked
    symbols: tuple[Hashable, ...]  # code positions, as the candidate numbers them; relocations; marks


class Side:
    """One of the two kernels. `spans` holds its instructions for each reachable block of the original."""

    def __init__(self, kernel: Kernel, spans: dict[int, range], place: Callable[[int], int | None]) -> None:
        self.kernel = kernel
        self.spans = spans
        self.operations = kernel.analysis(Outline).operations
        self.symbolic: dict[int, Symbolic] = {}
        named = kernel.analysis(references)
        for index, target in named.targets.items():
            self._name(index, place(target), blank=True)
        for index in named.anchored:
            entries = tuple(map(place, named.tables.get(index, ())))
            self._name(index, (named.table_offsets.get(index), entries), blank=True)
        for offset, kind, symbol, addend in sorted(kernel.function.relocations):
            index, within = divmod(offset, WORD_BYTES)
            self._name(
                index,
                (within, kind, symbol, place(named.relocated[index]) if index in named.relocated else addend),
            )
        for id, offset in sorted(set(marks(kernel.function))):
            index = offset // WORD_BYTES
            if index < len(self.operations) and self.operations[index].opcode == "NOP":
                self._name(index, id)

    def working(self, block: int) -> list[int]:
        """The block's instructions, less the NOPs that nothing names."""
        operations, symbolic = self.operations, self.symbolic
        return [
            index for index in self.spans[block] if operations[index].opcode != "NOP" or index in symbolic
        ]

    def listing(self, block: int) -> list[object]:
        """Equal on the two sides if the block was not edited."""
        operations, symbolic = self.operations, self.symbolic
        return [
            self._identity(index) if index in symbolic else operations[index] for index in self.working(block)
        ]

    def _identity(self, index: int) -> object:
        operation = self.operations[index]
        return operation.opcode, operation.modifiers, operation.guard, operation.spare, self.symbolic[index]

    def _name(self, index: int, symbol: Hashable, blank: bool = False) -> None:
        if index >= len(self.operations):
            raise refusal("a relocation lies past the end of the function")
        operands, symbols = self.symbolic.get(index, (self.operations[index].operands, ()))
        if blank:
            operands = tuple(o._replace(value=0) if o.kind in _POSITION_KINDS else o for o in operands)
        self.symbolic[index] = Symbolic(operands, (*symbols, symbol))


def pair(original: Kernel, candidate: Kernel, starts: Mapping[int, int]) -> tuple[Side, Side]:
    """`starts` is only a claim. It is borne out when every branch of the two names the same position."""
    flow = original.analysis(control_flow)
    outline = candidate.analysis(Outline)
    if any(target != source for source, target in starts.items()):
        for reason, _ in original.analysis(references).pins + candidate.analysis(references).pins:
            raise refusal(f"code has moved, and {reason}")
    entries = [starts.get(flow.blocks[entry].start) for entry in flow.entries]
    candidate_flow = candidate.analysis(control_flow)
    if entries != [candidate_flow.blocks[entry].start for entry in candidate_flow.entries]:
        raise refusal("the candidate is not entered where the intent says that it is")
    ends = [index + 1 for index, transfer in outline.transfers.items() if transfer.way is not Way.NAMES]
    ends.append(len(candidate.instructions))
    before = {number: range(flow.blocks[number].start, flow.blocks[number].end) for number in flow.order}
    after = {number: _span(flow.blocks[number], starts, ends) for number in flow.order}
    return Side(original, before, starts.get), Side(candidate, after, lambda index: index)


def data_constants(kernel: Kernel) -> bytes:
    """The function's constant bank, with its jump tables blanked: their entries are compared as positions."""
    named = kernel.analysis(references)
    bank = bytearray(kernel.function.constants)
    for branch, offset in named.table_offsets.items():
        size = _ENTRY_BYTES * len(named.tables[branch])
        bank[offset : offset + size] = bytes(size)
    return bytes(bank)


def _span(block: Block, starts: Mapping[int, int], ends: list[int]) -> range:
    start = starts.get(block.start, -1)
    if 0 <= start < ends[-1]:
        end = starts.get(block.end, -1) if block.falls_through else ends[bisect_left(ends, start + 1)]
        if start <= end < ends[-1] + (not block.falls_through):
            return range(start, end)
    raise refusal(
        f"the intent does not say where the block at {block.start * WORD_BYTES:#x} of the original went"
    )
