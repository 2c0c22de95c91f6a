"""Symbols: the function itself, and the callees that live inside its section."""

import bisect

from sass2mlir.binary.function import Symbol
from sass2mlir.emit.placement import Placement
from sass2mlir.errors import RefusalError
from sass2mlir.isa.operation import WORD_BYTES


def fix_symbols(placement: Placement) -> tuple[Symbol, ...]:
    _require_separate_routines(placement)
    symbols = []
    for name, offset, size in placement.source.function.symbols:
        start = placement.boundary(offset)
        symbols.append(Symbol(name, start, placement.boundary(offset + size) - start))
    return tuple(symbols)


def _require_separate_routines(placement: Placement) -> None:
    """A symbol is one range of code, so what it covered must still be all that it covers."""
    old = sorted({symbol.offset for symbol in placement.source.function.symbols} - {0})
    new = [placement.boundary(offset) for offset in old]
    if new != sorted(new):
        raise RefusalError("the callees inside this function have changed their order")
    for index, origin in enumerate(placement.origins if old else ()):
        if origin is None:
            continue
        offset = origin * WORD_BYTES
        if bisect.bisect(new, index * WORD_BYTES) != bisect.bisect(old, offset):
            raise RefusalError("this instruction has left the routine that its symbol covers", offset)
