"""Cheap bounds on a term, which spare z3 most questions about addresses."""

import functools
import math
from typing import NamedTuple

from sass2mlir.contracts.concurrency.symbolic.remainders import linear_bounds
from sass2mlir.contracts.concurrency.symbolic.terms import LOAD, TERM, Symbol, Terms
from sass2mlir.isa.meaning.formula import Expr, Primitive, nodes


class Span(NamedTuple):
    """The numbers from `least` to `most` in steps of `stride`, which is 0 for a single one."""

    least: int
    most: int
    stride: int

    def plus(self, other: "Span") -> "Span":
        return Span(self.least + other.least, self.most + other.most, math.gcd(self.stride, other.stride))

    def times(self, factor: int) -> "Span":
        least, most = sorted((self.least * factor, self.most * factor))
        return Span(least, most, self.stride * abs(factor))

    def shifted_right(self, count: int) -> "Span":
        stride = 1 if self.stride % (1 << count) else self.stride >> count
        return Span(self.least >> count, self.most >> count, stride)

    def wrapped(self, width: int) -> "Span":
        size = 1 << width
        if self.least >> width == self.most >> width:
            return Span(self.least % size, self.most % size, self.stride)
        stride = math.gcd(self.stride, size)
        return Span(self.least % stride, self.least % stride + size - stride, stride)


class Spans:
    def __init__(self, terms: Terms) -> None:
        self._terms = terms
        self._known: dict[int, Span] = {}

    def of(self, value: int) -> Span:
        if value < TERM:
            return Span(value, value, 0)
        for term in self._terms.parts([value], self._known):
            if isinstance(head := self._terms.head(term), Symbol):
                self._known[term] = Span(head.least, head.most, 1)
            else:
                operands = (self._known.get(each) or self.of(each) for each in self._terms.operands(term))
                self._known[term] = _any(32) if head is LOAD else span_of(head, tuple(operands))
                if self._known[term].most - self._known[term].least >= TERM // 2 and _multiplies(head):
                    self._narrow(term)
        return self._known[value]

    def _narrow(self, term: int) -> None:
        least, most = linear_bounds(self._terms, term, lambda each: self._known[each][:2])
        if most - least < TERM // 2:
            self._known[term] = Span(least, most, int(least < most))


@functools.lru_cache(maxsize=1 << 14)
def _multiplies(head: Expr) -> bool:
    return any(node.primitive is Primitive.MULTIPLY for node in nodes([head]))


@functools.lru_cache(maxsize=1 << 16)
def span_of(head: Expr, operands: tuple[Span, ...]) -> Span:
    spans: dict[Expr, Span] = {}
    for node in nodes([head]):
        is_read = node.primitive is Primitive.READ
        found = operands[node.detail] if is_read else _step(node, *(spans[each] for each in node.arguments))
        spans[node] = (found or _any(node.width)).wrapped(node.width)
    return spans[head]


def _any(width: int) -> Span:
    return Span(0, (1 << width) - 1, 1)


def _step(node: Expr, *arguments: Span) -> Span | None:
    match node.primitive, arguments:
        case Primitive.NUMBER, _:
            return Span(node.detail, node.detail, 0)
        case Primitive.ADD, (a, b):
            return a.plus(b)
        case Primitive.SUBTRACT, (a, b):
            return a.plus(b.times(-1))
        case (Primitive.MULTIPLY, (a, b)) | (Primitive.MULTIPLY, (b, a)) if b.least == b.most:
            return a.times(b.least)
        case Primitive.SHIFT_LEFT, (a, b) if b.least == b.most < node.width:
            return a.times(1 << b.least)
        case Primitive.SHIFT_RIGHT, (a, b) if b.least == b.most < node.width:
            return a.shifted_right(b.least)
        case Primitive.EXTRACT, (a,):
            return a.shifted_right(node.detail)
        case Primitive.JOIN, (high, low):
            return high.times(1 << node.arguments[1].width).plus(low)
        case Primitive.SIGN_EXTEND, (a,) if a.most < 1 << node.arguments[0].width - 1:
            return a
        case Primitive.SELECT, (_, a, b):
            return Span(
                min(a.least, b.least), max(a.most, b.most), math.gcd(a.stride, b.stride, a.least - b.least)
            )
        case Primitive.AND, (a, b):
            return _masked(*((a, b) if b.least == b.most else (b, a)))
        case Primitive.OR | Primitive.XOR, (a, b):
            return _merged(a, b) or _merged(b, a) or _any(max(a.most, b.most).bit_length())
    return None


def _masked(value: Span, mask: Span) -> Span:
    if mask.least != mask.most or not mask.least:
        return Span(0, min(value.most, mask.most), 1)
    if not mask.least & mask.least + 1:
        return value.wrapped(mask.least.bit_length())
    stride = mask.least & -mask.least
    return Span(0, min(value.most, mask.most) // stride * stride, stride)


def _merged(high: Span, low: Span) -> Span | None:
    """Their sum, if no bit can be set in both."""
    return None if (high.least | high.stride) % (1 << low.most.bit_length()) else high.plus(low)
