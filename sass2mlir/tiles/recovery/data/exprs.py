"""Rewriting formulas, with their values kept bit for bit."""

import functools
import hashlib
from collections.abc import Mapping

import numpy as np

from sass2mlir.isa.meaning.formula import FALSE, TRUE, Expr, Primitive, make, nodes, number, select
from sass2mlir.machine.lanes.steps import FLOAT_STEPS, step_of
from sass2mlir.machine.lanes.storage import storage

_COMMUTING = {
    Primitive[name]
    for names in ("ADD MULTIPLY AND OR XOR EQUAL", "FLUSHED_MULTIPLY FLUSHED_FUSED")
    for name in names.split()
} | {Primitive[f"FLOAT_{name}"] for name in ("ADD", "MULTIPLY", "FUSED", "EQUAL", "MINIMUM", "MAXIMUM")}


def substituted(expr: Expr, values: Mapping[Expr, Expr]) -> Expr:
    """With all that then depends on numbers alone worked out."""
    made = dict(values)
    for node in nodes([expr]):
        if node not in made:
            made[node] = _folded(node, tuple(made[argument] for argument in node.arguments))
    return made[expr]


def _folded(node: Expr, arguments: tuple[Expr, ...]) -> Expr:
    if node.primitive in FLOAT_STEPS and all(argument.value is not None for argument in arguments):
        with np.errstate(all="ignore"):
            lanes = step_of(node)(*(np.array([a.value], storage(a.width)) for a in arguments))
        return number(int(lanes[0]), node.width)
    return make(node.primitive, node.width, arguments, node.detail)


def given(expr: Expr, truth: Expr, holds: bool) -> Expr:
    """What it comes to where the truth holds, or where it does not."""
    if truth.primitive is Primitive.NOT:
        return given(expr, truth.arguments[0], not holds)
    return substituted(expr, {truth: TRUE if holds else FALSE})


@functools.lru_cache(maxsize=1 << 14)
def reads_of(expr: Expr) -> tuple[int, ...]:
    return tuple(sorted({node.detail for node in nodes([expr]) if node.primitive is Primitive.READ}))


def canonical(expr: Expr) -> Expr:
    """One spelling for the copies of an unrolled loop, in which ptxas swaps operands as it likes."""
    made: dict[Expr, Expr] = {}
    for node in nodes([expr]):
        arguments = [made[argument] for argument in node.arguments]
        if node.primitive in _COMMUTING:
            arguments[:2] = sorted(arguments[:2], key=_rank)
        if node.primitive is Primitive.SELECT and arguments[0].primitive is Primitive.NOT:
            made[node] = select(~arguments[0], arguments[2], arguments[1])
        else:
            made[node] = make(node.primitive, node.width, tuple(arguments), node.detail)
    return made[expr]


@functools.lru_cache(maxsize=1 << 12)
def _rank(expr: Expr) -> tuple[bool, bytes]:
    """The same in every process. Numbers come last."""
    text = repr((expr.primitive.name, expr.width, expr.detail, [*map(_rank, expr.arguments)]))
    return expr.value is not None, hashlib.sha256(text.encode()).digest()
