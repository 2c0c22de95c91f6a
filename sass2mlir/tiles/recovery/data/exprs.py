"""Rewriting formulas, with their values kept bit for bit."""

import functools
import hashlib
from collections.abc import Mapping

import numpy as np

from sass2mlir.isa.meaning import formula
from sass2mlir.isa.meaning.formula import FALSE, TRUE, Expr, Primitive, join, make, nodes, number, select
from sass2mlir.machine.lanes.steps import FLOAT_STEPS, step_of
from sass2mlir.machine.lanes.storage import storage

HALF = 16
# The ways to widen a bfloat16, each with the half that it takes. The other half may hold anything.
_MOVED_HALVES: dict[tuple[Primitive, int | None], int] = {
    (Primitive.SHIFT_LEFT, HALF): 0,
    (Primitive.MULTIPLY, 1 << HALF): 0,
    (Primitive.AND, 0xFFFF0000): HALF,
}
_MOVED_BYTES: dict[tuple[Primitive, int | None], int] = {
    way: count
    for count in (1, 2, 3)
    for way in ((Primitive.SHIFT_LEFT, 8 * count), (Primitive.MULTIPLY, 1 << 8 * count))
}
_COMMUTING = {
    Primitive[name]
    for names in ("ADD MULTIPLY AND OR XOR EQUAL", "FLUSHED_MULTIPLY FLUSHED_FUSED")
    for name in names.split()
} | {Primitive[f"FLOAT_{name}"] for name in ("ADD", "MULTIPLY", "FUSED", "EQUAL", "MINIMUM", "MAXIMUM")}


def substituted(expr: Expr, values: Mapping[Expr, Expr]) -> Expr:
    """With all that then depends on numbers alone worked out, floats too."""
    return formula.substituted(expr, values, _folded)


def _folded(primitive: Primitive, width: int, arguments: tuple[Expr, ...], detail: object) -> Expr:
    node = make(primitive, width, arguments, detail)
    if primitive in FLOAT_STEPS and all(argument.value is not None for argument in arguments):
        with np.errstate(all="ignore"):
            lanes = step_of(node)(*(np.array([a.value], storage(a.width)) for a in arguments))
        return number(int(lanes[0]), width)
    if (
        width == 32
        and arguments[1:]
        and (bit := _MOVED_HALVES.get((primitive, arguments[1].value))) is not None
    ):
        return join(arguments[0][bit:][:HALF], number(0, HALF))
    if width == 32 and primitive is Primitive.SHIFT_RIGHT and arguments[1].value == HALF:
        return join(number(0, HALF), arguments[0][HALF:])
    if width == 32 and node.primitive in (Primitive.ADD, Primitive.OR) and node.arguments[1].value is None:
        pairs = list(zip(*map(_bytes_of, node.arguments), strict=True))
        if all(a.value == 0 or b.value == 0 for a, b in pairs):  # it only packs them
            return join(*(b if a.value == 0 else a for a, b in reversed(pairs)))
    if node.primitive is Primitive.AND and sets_bits(node) and sets_bits(node.arguments[0]):
        return _masked(*node.arguments)
    return node


def _bytes_of(word: Expr) -> list[Expr]:
    """The lowest first."""
    if count := word.arguments[1:] and _MOVED_BYTES.get((word.primitive, word.arguments[1].value)):
        return [*[number(0, 8)] * count, *_bytes_of(word.arguments[0])[:-count]]
    return list(word.parts(8))


def sets_bits(expr: Expr) -> bool:
    """To ones or to zeros. ptxas parks predicates so, in a register whose other bits are stale."""
    return expr.primitive in (Primitive.AND, Primitive.OR) and expr.arguments[1].value is not None


def _masked(value: Expr, mask: Expr) -> Expr:
    if not sets_bits(value):
        return value & mask
    inner, bits = value.arguments
    if value.primitive is Primitive.AND:
        return _masked(inner, bits & mask)
    return _masked(inner, ~bits & mask) | bits & mask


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
