"""The intent's origin map and block starts: checked first, and then asked where a position may now be."""

import functools
from collections.abc import Iterator

from sass2mlir.contracts.layout.soundness import LINE_BYTES, doubts
from sass2mlir.contracts.verdict import Edit, Verdict, unknown, violated
from sass2mlir.isa.operation import WORD_BYTES
from sass2mlir.kernel.flow import control_flow
from sass2mlir.kernel.model import Kernel
from sass2mlir.kernel.references import references


class Origins:
    def __init__(self, kernel: Kernel, edit: Edit) -> None:
        self.old, self.new, self.intent, self.by_hand = edit.original, kernel, edit.intent, edit.by_hand
        self.of = [step.origin for step in edit.intent.steps]  # by new instruction
        self.moved = self.of != list(range(len(self.old.instructions)))

    def findings(self) -> Iterator[Verdict]:
        yield from self._extent()
        if self.moved:
            yield from self._hidden_positions()
        if not self.by_hand:
            yield from self._block_starts()

    def now_at(self, offset: int) -> list[int]:
        """The offsets of an instruction's copies."""
        return self._places.get(offset, [])

    def destination(self, offset: int) -> int | None:
        """Where a jump to this offset must now go."""
        if offset == 0 or not self.moved:
            return offset
        start = None if offset % WORD_BYTES else self.intent.block_starts.get(offset // WORD_BYTES)
        return None if start is None else start * WORD_BYTES

    def edges(self, offset: int) -> list[int | None]:
        """Where a range of code that began or ended at this offset may now do so."""
        size = len(self.old.function.text)
        for at in range(offset, size, WORD_BYTES):
            if at in self._routine_starts:
                return [self.destination(at)]
            if at in self._places:
                return [*self._places[at]]
        return [len(self.new.function.text)] if offset <= size else []

    @functools.cached_property
    def _places(self) -> dict[int, list[int]]:
        places: dict[int, list[int]] = {}
        for index, origin in enumerate(self.of):
            if origin is not None:
                places.setdefault(WORD_BYTES * origin, []).append(WORD_BYTES * index)
        return places

    @functools.cached_property
    def _routine_starts(self) -> set[int]:
        return {0, *(symbol.offset for symbol in self.old.function.symbols)}

    def _extent(self) -> Iterator[Verdict]:
        instructions = self.new.instructions
        if len(instructions) < len(self.of):
            yield violated(f"the text has {len(instructions)} instructions for {len(self.of)} steps")
        if self.moved and len(self.new.function.text) % LINE_BYTES:
            yield violated(f"the text is not padded to {LINE_BYTES} bytes", len(instructions) - 1)
        for index in range(len(self.of), len(instructions)):
            if instructions[index].operation.opcode != "NOP":
                yield violated("the padding after the last step is not a NOP", index)
        count = len(self.old.instructions)
        for index, origin in enumerate(self.of):
            if origin is not None and not 0 <= origin < count:
                yield violated("this instruction claims an origin that the source does not have", index)

    def _hidden_positions(self) -> Iterator[Verdict]:
        yield from doubts(self.old)
        reasons = (*self.old.function.obstacles, *(pin.reason for pin in self.old.analysis(references).pins))
        for reason in reasons:
            yield unknown(f"code has moved, and {reason}")

    def _block_starts(self) -> Iterator[Verdict]:
        """A block's start is right if its instructions, and no others, lie between it and the next."""
        flow = self.old.analysis(control_flow)
        claimed = [self.intent.block_starts.get(block.start) for block in flow.blocks]
        starts = set(claimed)
        at_home: set[int] = set()
        strays = []
        current = None
        for index, origin in enumerate(self.of):
            if index in starts:
                current = index
            if origin is None:
                continue
            if claimed[flow.block_of[origin]] == current:
                at_home.add(origin)
            else:
                strays.append(index)
        for index in strays:
            if self.of[index] not in at_home:
                yield unknown(
                    "this instruction has left its block, so the block's start cannot be told", index
                )
                return
