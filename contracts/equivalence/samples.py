"""Each term's value on a fixed set of inputs. Terms that differ here differ; the others may be equal."""

import functools
import zlib

import numpy as np

from sass2mlir.contracts.equivalence.meanings import Meanings
from sass2mlir.contracts.equivalence.terms import Term
from sass2mlir.isa.meaning.formula import Expr, Primitive
from sass2mlir.machine.lanes.steps import Step, step_of
from sass2mlir.machine.lanes.storage import Array, stored

# Words at which integers, floats, pairs of halves and the high words of doubles change their behaviour.
EDGES = np.array(
    [
        *(0, 0, 1, 2, 31, 32, 0xFF, 0x7FFFFFFF, 0x80000000, 0x80000001, 0xFFFFFFFF),
        *(0x007FFFFF, 0x00800000, 0x3F800000, 0xBF800000, 0x3F000000, 0xC2FE0000, 0x4F000000, 0x7F000000),
        *(0x7F7FFFFF, 0x7F800000, 0xFF800000, 0x7FC00001, 0x3C007C00, 0x3FF00000, 0x7FF00000, 0x7FF80001),
    ],
    np.uint64,
)
_FEW, _MANY = np.arange(160, dtype=np.uint64), np.arange(8000, dtype=np.uint64)
_STYLES = 4  # and a fifth part of the lanes mixes them


class Samples:
    def __init__(self, meanings: Meanings) -> None:
        self._meanings = meanings
        self._values: dict[Term, Array] = {}

    def of(self, term: Term) -> Array:
        values, pending = self._values, [term]
        with np.errstate(all="ignore"):
            while pending:
                if pending[-1] in values:
                    pending.pop()
                    continue
                expr, operands = self._meanings.of(pending[-1])
                if missing := [operand for operand in operands if operand not in values]:
                    pending += missing
                    continue
                known = [values[operand] for operand in operands]
                values[pending[-1]] = (
                    evaluate(expr, known, _FEW) if expr else self._arbitrary(pending[-1], known)
                )
        return values[term]

    def _arbitrary(self, term: Term, operands: list[Array]) -> Array:
        word = _draw(_FEW, self._meanings.terms.head_number(term), *operands)
        return word & 1 if self._meanings.width(term) == 1 else word


def search(old: Expr, new: Expr, premise: Expr, count: int) -> tuple[list[int], int, int] | None:
    """Values of so many READs for which the premise holds and the two differ, with the values of the two."""
    operands = [_draw(_MANY, 2 * index) | _draw(_MANY, 2 * index + 1) << 32 for index in range(count)]
    with np.errstate(all="ignore"):
        before, after, holds = (evaluate(expr, operands, _MANY) for expr in (old, new, premise))
    for lane in np.flatnonzero((before != after) & (holds == 1))[:1]:
        return [int(operand[lane]) for operand in operands], int(before[lane]), int(after[lane])
    return None


def evaluate(expr: Expr, operands: list[Array], lanes: Array) -> Array:
    values: list[Array] = []
    for node, step, slots in _steps(expr):
        arguments = [values[slot] for slot in slots]
        if node.primitive is Primitive.READ:
            values.append(stored(operands[node.detail], node.width))
        else:
            values.append(step(*arguments) if step else stored(_outside(node, arguments, lanes), node.width))
    return np.broadcast_to(values[-1], lanes.shape).astype(np.uint64)


@functools.lru_cache(maxsize=1 << 12)
def _steps(expr: Expr) -> list[tuple[Expr, Step | None, list[int]]]:
    slots = {node: slot for slot, node in enumerate(_in_order(expr))}
    return [
        (node, None if _is_outside(node) else step_of(node), [slots[argument] for argument in node.arguments])
        for node in slots
    ]


def _in_order(root: Expr) -> dict[Expr, None]:
    """Each part after its arguments. A question may be deeper than Python's stack."""
    found: dict[Expr, None] = {}
    pending = [root]
    while pending:
        if missing := [argument for argument in pending[-1].arguments if argument not in found]:
            pending += missing
        else:
            found[pending.pop()] = None
    return found


def _is_outside(node: Expr) -> bool:
    unnamed = node.primitive is Primitive.APPROXIMATE and isinstance(node.detail[0], int)
    return unnamed or node.primitive in (Primitive.READ, Primitive.CONSTANT, Primitive.SPECIAL)


def _outside(node: Expr, arguments: list[Array], lanes: Array) -> Array:
    """A special register, a function with no meaning, or some bytes of a constant bank."""
    name = zlib.crc32(str(node.detail).encode())
    if node.primitive is not Primitive.CONSTANT:
        return _draw(lanes, name, *arguments)
    value = np.zeros_like(lanes)
    for byte in range(node.width // 8):
        at = (arguments[0] + byte).astype(np.uint64)
        value |= (_draw(lanes, name, at >> 2) >> 8 * (at & 3) & 0xFF) << 8 * byte
    return value


def _draw(lanes: Array, name: int, *operands: Array) -> Array:
    """Some function of the operands, for each lane. The early lanes hold what is easiest to read."""
    noise = _mixed(lanes + (name << 16))
    for operand in operands:
        noise = _mixed(noise + operand)
    word, other = noise & 0xFFFFFFFF, noise >> 32
    small, moderate = word % 11 - 2 & 0xFFFFFFFF, (word & 0x81FFFFFF) + 0x3E800000
    style = lanes * (_STYLES + 1) // len(lanes)
    style = np.where(style < _STYLES, style, other % _STYLES).astype(np.intp)
    drawn: Array = np.choose(style, (small, moderate, EDGES[word % len(EDGES)], word))
    return drawn


def _mixed(value: Array) -> Array:
    for factor in (0x9E3779B97F4A7C15, 0xD6E8FEB86659FD93):
        value = (value ^ value >> 29) * np.uint64(factor)
    mixed: Array = value ^ value >> 32
    return mixed
