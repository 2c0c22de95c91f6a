"""Which operands of a block the reuse cache could serve."""

from collections.abc import Sequence

from sass2mlir.isa.operation import Operation
from sass2mlir.isa.timing.slots import Slot, slots_of


def next_readers(operations: Sequence[Operation]) -> list[dict[int, int]]:
    """For each instruction: from each reuse flag that would pay, to the instruction that it would serve.

    The next read of that entry of the cache must want the same registers, unchanged.
    """
    readers: list[dict[int, int]] = [{} for _ in operations]
    cached: list[tuple[Slot, int]] = []
    for index, operation in enumerate(operations):
        slots, written = slots_of(operation), operation.effects.write_mask
        entries = 0
        for slot in slots:
            entries |= slot.entries
        for slot, first in cached:
            if slot in slots:
                readers[first][slot.flag] = index
        cached = [
            (slot, first)
            for slot, first in cached
            if not (slot.entries & entries or slot.registers & written)
        ]
        cached += [(slot, index) for slot in slots if not slot.registers & written]
    return readers
