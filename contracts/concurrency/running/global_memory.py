"""Global memory holds unknown words. After a store, its whole buffer holds other ones."""

from collections.abc import Hashable

import numpy as np

from sass2mlir.binary.function import PARAMETERS
from sass2mlir.contracts.concurrency.findings import GiveUpError, Rule, Wish, index_of
from sass2mlir.contracts.concurrency.running.formulas import part_of
from sass2mlir.contracts.concurrency.running.state import Run
from sass2mlir.contracts.concurrency.summary import Summary
from sass2mlir.contracts.concurrency.symbolic.models import Model
from sass2mlir.contracts.concurrency.symbolic.terms import is_open
from sass2mlir.contracts.equivalence.meanings import read
from sass2mlir.launch.arrays import Array
from sass2mlir.machine.memory import WORD
from sass2mlir.machine.spaces import ZONE_SHIFT


class Versions:
    """A loose symbol for each buffer that was written. Added to an address, it names an unrelated word."""

    def __init__(self, run: Run) -> None:
        self._run, self._symbols = run, dict[Hashable, int]()

    def write(self, highs: Array) -> None:
        buffers = {buffer for high in np.unique(highs).tolist() for buffer in self._buffers(high)}
        self._symbols |= dict.fromkeys(sorted(buffers), self._run.fresh())

    def moved(self, highs: Array) -> Array:
        if not self._symbols:
            return highs
        distinct, places = np.unique(highs, return_inverse=True)
        latest = [
            max(self._symbols.get(each, 0) for each in self._buffers(high)) for high in distinct.tolist()
        ]
        return self._run.terms.apply(read(0) + read(1), highs, np.array(latest)[places])

    def summarize(self, summary: Summary) -> None:
        buffers = [*self._symbols]
        summary.add(*buffers)
        summary.hold(
            np.array([*self._symbols.values()], np.int64),
            lambda symbols: self._symbols.update(zip(buffers, symbols.tolist(), strict=True)),
        )

    def _buffers(self, high: int) -> list[tuple[str, int]]:
        """The unknown parameters that may be the high word of its pointer, or else its zone."""
        terms = self._run.terms
        if is_open(np.array(high)):
            self._run.trusted.add(Rule.POINTERS)
        offsets = (symbol.key for symbol in terms.symbols([high]).values())
        pointers = [at for at in offsets if isinstance(at, int) and at >= PARAMETERS and at % (2 * WORD)]
        zone = Model(terms).value(high) >> ZONE_SHIFT - 32
        return [("parameter", at) for at in pointers] or [("zone", zone)]


def global_words(run: Run, low: Array, high: Array, size: int) -> list[Array]:
    """What `size` bytes at each address hold. They are aligned, so no word's address has a carry."""
    site = run.machine.site
    if stores := run.plan.stores_before(index_of(site)):
        if wishes := {Wish(store) for store in stores if not run.plan.slice.is_tracked(store)}:
            raise GiveUpError(f"{site} may read what the kernel has stored", site, wishes=wishes)
        high = run.unit(Versions).moved(high)
    if size >= WORD:
        return [run.inputs.loaded(run.terms.apply(read(0) + at, low), high) for at in range(0, size, WORD)]
    words = run.inputs.loaded(run.terms.apply(read(0) & -WORD, low), high)
    return [run.terms.apply(part_of(read(0), read(1), 8 * size).zero_extended(32), words, low)]
