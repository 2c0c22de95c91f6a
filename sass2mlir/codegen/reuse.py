"""Which operands of a block the reuse cache could serve."""

from collections.abc import Iterator, Sequence

from sass2mlir.isa.control import Control
from sass2mlir.isa.operation import Operation
from sass2mlir.isa.timing.slots import Slot, slots_of


def next_readers(operations: Sequence[Operation], start: int) -> list[dict[int, int]]:
    """For each instruction: from each reuse flag that would pay, to the instruction that it would serve.

    The next read of that cache entry must want the same registers, unchanged. Indices begin at `start`.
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
                readers[first][slot.flag] = start + index
        cached = [
            (slot, first)
            for slot, first in cached
            if not (slot.entries & entries or slot.registers & written)
        ]
        cached += [(slot, index) for slot in slots if not slot.registers & written]
    return readers


def paying_flags(
    span: range, controls: Sequence[Control], readers: Sequence[dict[int, int]]
) -> Iterator[tuple[int, int]]:
    """Each instruction of a block that does not yield, with the flags whose readers come before any does."""
    next_yield = span.stop
    for index in reversed(span):
        if controls[index].yields:
            next_yield = index
        else:
            yield index, sum(flag for flag, at in readers[index - span.start].items() if at <= next_yield)
