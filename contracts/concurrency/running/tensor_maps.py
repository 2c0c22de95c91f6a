"""The tensor map that a copy names: a parameter, or one that the kernel has built and stored itself."""

import numpy as np

from sass2mlir.contracts.concurrency.findings import GiveUpError
from sass2mlir.contracts.concurrency.running.state import Run
from sass2mlir.contracts.concurrency.summary import Summary
from sass2mlir.contracts.concurrency.symbolic.terms import TERM
from sass2mlir.contracts.equivalence.meanings import read
from sass2mlir.isa.meaning.formula import join, select
from sass2mlir.launch.arrays import Array
from sass2mlir.launch.tensor_encoding import BOX_WORDS, decode
from sass2mlir.launch.tensor_map import TENSOR_MAP_SIZE, TensorMap
from sass2mlir.machine.memory import WORD
from sass2mlir.machine.module import BANK_ZERO

_WORDS = TENSOR_MAP_SIZE // WORD
_APART = join(read(1), read(0)) - join(read(3), read(2))
_DISTANCE = select(_APART.below(TENSOR_MAP_SIZE), _APART[:32], TENSOR_MAP_SIZE)


class TensorMaps:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._published = np.zeros((0, 3), np.int64)  # an address in two halves, and the word there

    def publish(self, low: Array, high: Array, words: Array) -> None:
        self._published = np.concatenate([np.column_stack([low, high, words]), self._published])

    def at(self, low: int, high: int) -> tuple[TensorMap, Array]:
        """It is right only in its box and its swizzle. With the halves of the tensor's address."""
        run, site = self._run, self._run.machine.site
        if (words := self._parameter(low, high)) is None and (words := self._built(low, high)) is None:
            raise GiveUpError(f"the tensor map of {site} is not known: give --launch", site)
        kept = np.zeros(_WORDS, np.uint32)
        kept[BOX_WORDS] = run.path.choose(site, words[BOX_WORDS])
        try:
            return decode(kept.tobytes())[0], words[:2]
        except ValueError as error:
            raise GiveUpError(f"the tensor map of {site} is not understood: {error}", site) from None

    def summarize(self, summary: Summary) -> None:
        summary.hold(self._published)

    def _parameter(self, low: int, high: int) -> Array | None:
        bank = self._run.machine.memory.regions[BANK_ZERO]
        if max(low, high) >= TERM or not 0 <= (offset := (high << 32 | low) - bank.address) < bank.size:
            return None
        words = np.array([self._run.inputs.word(0, offset + word * WORD) for word in range(_WORDS)])
        return words if words[BOX_WORDS].max() < TERM else None

    def _built(self, low: int, high: int) -> Array | None:
        """The latest word at each place. The places are choices, since they depend on the block."""
        run, (lows, highs, stored) = self._run, self._published.T
        offsets = run.path.choose(run.machine.site, run.terms.apply(_DISTANCE, lows, highs, low, high))
        found = dict(zip(offsets[::-1].tolist(), stored[::-1].tolist(), strict=True))
        words = [found.get(word * WORD) for word in range(_WORDS)]
        return None if None in words else np.array(words)
