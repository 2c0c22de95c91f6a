"""Which outputs of one run a numerical policy could have changed.

No grant changes a step that is exact and stays among the normal numbers. An output that only such steps
lead to, in both kernels, must have the same bits whatever is granted.
"""

import functools
import operator
from collections.abc import Iterator, Sequence

import numpy as np

from sass2mlir.equiv.ledger import DERIVED, INPUT, Forgetful
from sass2mlir.equiv.shadow import Shadow
from sass2mlir.isa.meaning import formula_of, ieee
from sass2mlir.isa.meaning.formula import FALSE, Expr, Format, Formula, Primitive, Rounding, make, nodes
from sass2mlir.kernel.numerics import Grant, Numerics
from sass2mlir.launch.arrays import Array
from sass2mlir.launch.model import Buffer
from sass2mlir.machine.memory import Cells, is_uniform
from sass2mlir.machine.module import region_of
from sass2mlir.machine.observer import Product
from sass2mlir.machine.site import Site
from sass2mlir.machine.threads import Threads

_FUSED = (Primitive.FLOAT_FUSED, Primitive.FLUSHED_FUSED)
_PRODUCTS = (Primitive.FLOAT_MULTIPLY, Primitive.FLUSHED_MULTIPLY, *_FUSED)


class Leeway(Shadow):
    """A value is symbolic here if the policy could have changed it. If such a value steers, this gives up."""

    def __init__(self, numerics: Numerics) -> None:
        super().__init__(Forgetful(), has_inputs=False)
        self._numerics = numerics

    def loose(self, buffer: Buffer) -> Array:
        """By element."""
        memory = self.machine.memory
        words = memory.regions[region_of(buffer)].offset // 4 + np.arange(-(-buffer.size // 4))
        flags = (self.shade(memory).read_words(words) >= INPUT).repeat(4)[: buffer.size]
        return np.asarray(flags.reshape(buffer.count, -1).any(axis=1))

    def step(self, site: Site, reached: Threads, threads: Threads) -> None:
        super().step(site, reached, threads)
        formula, writes = formula_of(site.operation), site.operation.effects.writes
        if threads and formula and writes and (test := _test(formula, self._numerics)):
            threads = threads.whole_warps if is_uniform(writes[0]) else threads
            loose = threads.where(self.evaluate(site, test, threads)[0])
            self.registers[np.array(writes)[:, None], loose.ids] = DERIVED

    def update(
        self, threads: Threads, formula: Formula, reads: Sequence[Cells], writes: Sequence[Cells]
    ) -> None:
        super().update(threads, formula, reads, writes)
        for cells in writes if _test(formula, self._numerics) else ():
            self._loosen(cells)

    def multiply(self, threads: Threads, product: Product) -> None:
        super().multiply(threads, product)
        if self._numerics != {Grant.CONTRACT}:
            self._loosen(product.d)

    def _loosen(self, cells: Cells) -> None:
        self.shade(cells.memory).write(cells, np.full(cells.offsets.shape, DERIVED))


@functools.lru_cache(maxsize=1 << 12)
def _test(formula: Formula, numerics: Numerics) -> Formula | None:
    reasons = (reason for node in nodes(formula.results) for reason in _reasons(node, numerics))
    test = functools.reduce(operator.or_, reasons, FALSE)
    return None if test is FALSE else Formula((test,))


def _reasons(node: Expr, numerics: Numerics) -> Iterator[Expr]:
    primitive, arguments, regroups = node.primitive, node.arguments, Grant.REASSOCIATE in numerics
    formats = [
        each
        for each in (node.detail if type(node.detail) is tuple else [node.detail])
        if isinstance(each, Format)
    ]
    if not formats:
        return
    floats = [
        (each, format) for each in (node, *arguments) for format in formats if format.width == each.width
    ]
    is_arithmetic = primitive in (Primitive.FLOAT_ADD, *_PRODUCTS)
    if Grant.FTZ in numerics:
        yield from (_is_subnormal(*each) for each in floats)
    if is_arithmetic:  # the order of the operands decides which NaN a double becomes
        yield ~ieee.magnitude(node, formats[0]).below(formats[0].infinity)
    if primitive in _PRODUCTS and (regroups or Grant.CONTRACT in numerics):
        product = make(Primitive.FLOAT_MULTIPLY, node.width, arguments[:2], (formats[0], Rounding.RN))
        yield from (_is_inexact(product), _is_subnormal(product, formats[0]))
    if regroups and (is_arithmetic or primitive is Primitive.FLOAT_TO_FLOAT):
        yield from (_is_inexact(node), ieee.is_zero(node, formats[-1]))  # the order decides a zero's sign
    if regroups and primitive is Primitive.APPROXIMATE:
        yield ~FALSE


def _is_inexact(node: Expr) -> Expr:
    down, up = (
        make(node.primitive, node.width, node.arguments, (*node.detail[:-1], rounding))
        for rounding in (Rounding.RM, Rounding.RP)
    )
    return ~down.equals(up)


def _is_subnormal(value: Expr, format: Format) -> Expr:
    return ~ieee.flushed(value, format).equals(value)
