"""Where each position of the source lies in the new text. Everything here is in byte offsets."""

import functools

from sass2mlir.errors import RefusalError
from sass2mlir.isa.operation import WORD_BYTES, Operation
from sass2mlir.kernel.intent import Intent
from sass2mlir.kernel.model import Kernel

# ptxas ends a function with at least eight NOPs, for the prefetcher to run into, and on a 128-byte line.
_TAIL_WORDS = _LINE_WORDS = 8


class Placement:
    """Step i becomes instruction i. NOPs follow the last one, up to `size`."""

    def __init__(self, source: Kernel, intent: Intent) -> None:
        self.source = source
        self.intent = intent
        self.old_size = len(source.function.text)
        self.origins = [step.origin for step in intent.steps]
        self.moves = self.origins != list(range(len(source.instructions)))
        self.size = _padded_words(intent) * WORD_BYTES if self.moves else self.old_size
        self._copies: dict[int, list[int]] = {}
        for index, origin in enumerate(self.origins):
            if origin is not None:
                self._copies.setdefault(origin * WORD_BYTES, []).append(index * WORD_BYTES)

    def copies(self, offset: int) -> list[int]:
        """Where an instruction is now: nowhere if it was deleted, and in several places if it was cloned."""
        self._require_instruction(offset)
        return self._copies.get(offset, [])

    def label(self, offset: int) -> int:
        """Where control goes that went to this offset: to the block's start, whatever stands there now."""
        if not self.moves or not offset:
            return offset
        self._require_instruction(offset)
        start = self.intent.block_starts.get(offset // WORD_BYTES)
        if start is None:
            raise RefusalError("metadata names a destination at which no block starts", offset)
        return start * WORD_BYTES

    def boundary(self, offset: int) -> int:
        """Where a range of code begins or ends: with its function, or else at the instruction there."""
        if offset in self._function_edges:
            return self._function_edges[offset]
        self._require_instruction(offset)
        return self._survivors[offset // WORD_BYTES]

    def old_operation(self, offset: int) -> Operation:
        return self.source.instructions[offset // WORD_BYTES].operation

    def new_operation(self, offset: int) -> Operation:
        return self.intent.steps[offset // WORD_BYTES].operation

    @functools.cached_property
    def _function_edges(self) -> dict[int, int]:
        starts = {symbol.offset: self.label(symbol.offset) for symbol in self.source.function.symbols}
        return starts | {0: 0, self.old_size: self.size}

    @functools.cached_property
    def _survivors(self) -> list[int]:
        """By source instruction, its first copy. A deleted one yields to the next in its routine."""
        survivors = []
        following = self.size
        for offset in range(self.old_size - WORD_BYTES, -1, -WORD_BYTES):
            if offset in self._copies:
                following = self._copies[offset][0]
            survivors.append(following)
            following = self._function_edges.get(offset, following)
        return survivors[::-1]

    def _require_instruction(self, offset: int) -> None:
        if offset % WORD_BYTES or not 0 <= offset < self.old_size:
            raise RefusalError(f"metadata names the offset {offset:#x}, where no instruction begins")


def _padded_words(intent: Intent) -> int:
    code = len(intent.steps)
    while code and intent.steps[code - 1].operation.opcode == "NOP":
        code -= 1
    words = max(len(intent.steps), code + _TAIL_WORDS)
    return words + -words % _LINE_WORDS
