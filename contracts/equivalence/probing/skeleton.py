"""With the probes taken away, the kernel is its source."""

from collections.abc import Iterator

from sass2mlir.contracts.verdict import Probing, Verdict, violated
from sass2mlir.isa.operation import WORD_BYTES, Operation
from sass2mlir.kernel.flow import control_flow
from sass2mlir.kernel.model import Kernel
from sass2mlir.kernel.references import references
from sass2mlir.kernel.transfers import ANCHORED_WAYS, goes_on, placeless, transfer_of


class Skeleton:
    """The pass claims a place for each instruction of the source. All others are probes."""

    def __init__(self, kernel: Kernel, probing: Probing) -> None:
        self.old, self.new, self._places = probing.original, kernel, probing.places
        self.origins = {place: index for index, place in enumerate(probing.places)}
        self.probes = [index for index in range(len(kernel.instructions)) if index not in self.origins]

    def path(self, start: int) -> list[int]:
        """The probes from here on, and last the source's next instruction, unless they never come to one."""
        path, targets = [start], self.new.analysis(references).targets
        while (
            (at := path[-1]) not in self.origins
            and path.count(at) == 1
            and at + 1 < len(self.new.instructions)
        ):
            path.append(targets[at] if self.new.instructions[at].operation.opcode == "BRA" else at + 1)
        return path

    def findings(self) -> Iterator[Verdict]:
        old, places = self.old.instructions, self._places
        flow = self.old.analysis(control_flow)
        if len(self.origins) != len(places) or not all(0 <= at < len(self.new.instructions) for at in places):
            yield violated("the source's instructions do not each have a place of their own")
        if len(places) > len(old) or any(flow.blocks[block].end > len(places) for block in flow.order):
            yield violated("the instructions that have places are not the source's")
        reached = set(flow.order)
        for index, at in enumerate(places):
            yield from self._instruction(index, at, flow.block_of[index] in reached)
        before, after = self.old.function, self.new.function
        entries = [(0, 0)]
        entries += ((a.offset, b.offset) for a, b in zip(before.symbols, after.symbols, strict=True))
        pointers = zip(before.pointers, after.pointers, strict=True)
        entries += ((a.offset, b.offset) for a, b in pointers if not a.is_debug)
        for was, now in entries:
            if not self._leads(now // WORD_BYTES, was // WORD_BYTES):
                yield violated(f"the entry at {was:#x} no longer leads to its code", now // WORD_BYTES)

    def _instruction(self, index: int, at: int, is_reached: bool) -> Iterator[Verdict]:
        (old, control, _), (new, new_control, _) = self.old.instructions[index], self.new.instructions[at]
        before, after = self.old.analysis(references), self.new.analysis(references)
        source = f"the {old.opcode} at {index * WORD_BYTES:#x}"
        if control != new_control:
            yield violated(f"this does not have the control code of {source}", at)
        if (
            is_reached
            and goes_on(old)
            and index + 1 < len(self._places)
            and not self._leads(at + 1, index + 1)
        ):
            yield violated(f"what follows this is not what followed {source}", at)
        if _unplaced(old, index in before.targets) != _unplaced(new, index in before.targets):
            yield violated(f"this is not {source}", at)
        was, now = (
            [*(own[n] for own in (each.targets, each.relocated) if n in own), *each.tables.get(n, ())]
            for each, n in ((before, index), (after, at))
        )
        if len(was) != len(now) or not all(map(self._leads, now, was)):
            yield violated(f"this does not lead where {source} did", at)

    def _leads(self, start: int, index: int) -> bool:
        return self.origins.get(self.path(start)[-1]) == index


def _unplaced(operation: Operation, names_a_position: bool) -> Operation:
    """That a return or an indirect branch still counts from the function's start is for `layout` to show."""
    transfer = transfer_of(operation)
    return placeless(operation, names_a_position or (transfer is not None and transfer.way in ANCHORED_WAYS))
