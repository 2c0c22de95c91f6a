"""The expressions at the heads of terms. Each reads its operands by their places."""

import functools
from collections.abc import Hashable

import numpy as np

from sass2mlir.contracts.equivalence.meanings import read
from sass2mlir.isa.meaning.formula import Expr, Formula, Primitive, nodes, number, substituted
from sass2mlir.launch.arrays import Array
from sass2mlir.machine.plain import evaluate

_LARGEST_COMMUTING = 24
_COMMUTATIVE = frozenset(
    Primitive[name]
    for name in (
        "ADD",
        "MULTIPLY",
        "AND",
        "OR",
        "XOR",
        "FLOAT_ADD",
        "FLOAT_MULTIPLY",
        "FLOAT_MINIMUM",
        "FLOAT_MAXIMUM",
    )
)


def computed(expr: Expr, columns: Array) -> Array:
    if expr.value is not None:
        return np.full(columns.shape[1], expr.value)
    return evaluate(Formula((expr,)), list(columns.astype(np.uint32)))[0].astype(np.int64)


@functools.lru_cache(maxsize=1 << 14)
def leaves_of(expr: Expr) -> list[Expr]:
    return sorted(
        (node for node in nodes([expr]) if node.primitive is Primitive.READ), key=lambda n: n.detail
    )


@functools.lru_cache(maxsize=1 << 14)
def reads_of(expr: Expr) -> tuple[Array, Array]:
    """The places of the operands that it reads, and which of them are truths."""
    leaves = leaves_of(expr)
    return np.array([node.detail for node in leaves], int), np.array(
        [node.width == 1 for node in leaves], bool
    )


@functools.lru_cache(maxsize=1 << 14)
def specialized(expr: Expr, pattern: int) -> tuple[Expr, list[int]]:
    """With the operands that it still reads. A digit is 1 for an operand that is 0, and 2 for a true one."""
    digits = {node: pattern // 3**place % 3 for place, node in enumerate(leaves_of(expr))}
    simpler = substituted(
        expr, {node: number(digit - 1, node.width) for node, digit in digits.items() if digit}
    )
    left = leaves_of(simpler)
    renamed = {node: read(place, node.width) for place, node in enumerate(left)}
    return substituted(simpler, renamed), [node.detail for node in left]


@functools.lru_cache(maxsize=1 << 14)
def commutes(head: Expr) -> bool:
    """The lanes of a butterfly reduction then end with one term."""

    def form(swaps: bool) -> Hashable:
        forms: dict[Expr, Hashable] = {}
        for node in nodes([head]):
            arguments = [forms[argument] for argument in node.arguments]
            detail = 1 - node.detail if swaps and node.primitive is Primitive.READ else node.detail
            collect = frozenset if node.primitive in _COMMUTATIVE else tuple
            forms[node] = node.primitive, node.width, detail, collect(arguments)
        return forms[head]

    return len(leaves_of(head)) == 2 and len(nodes([head])) < _LARGEST_COMMUTING and form(False) == form(True)
