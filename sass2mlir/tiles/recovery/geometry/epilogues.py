"""A stored element of a GEMM, as a function of one sum and of elements that were loaded."""

import functools
from typing import NamedTuple

from sass2mlir.isa.meaning.formula import Expr, Primitive, join, make, nodes, number
from sass2mlir.launch.model import Element
from sass2mlir.launch.sidecar.model import Place
from sass2mlir.tiles.program import PRODUCT, input_leaf
from sass2mlir.tiles.recovery.data.exprs import HALF, canonical, reads_of, substituted
from sass2mlir.tiles.recovery.data.terms import Kind, Role, leaf
from sass2mlir.tiles.recovery.geometry.stores import element_of
from sass2mlir.tiles.scalars import HALVES, operand_format

_HALVES_OF_A_WORD = tuple(make(Primitive.READ, HALF, (), index) for index in (-1, -2))  # the low one first


class Epilogue(NamedTuple):
    """What the elements of one output share."""

    pointer: Place
    element: Element
    function: Expr
    product: Kind
    inputs: tuple[tuple[Place, Element], ...]


class Reading(NamedTuple):
    epilogue: Epilogue
    product: int  # among the atoms that the element reads
    inputs: tuple[tuple[int, int], ...]  # likewise, each with the byte of its word at which it starts


@functools.lru_cache(maxsize=1 << 10)
def reading_of(pointer: Place, expr: Expr, kinds: tuple[Kind, ...]) -> Reading | str:
    """Or else what is wrong with it."""
    products = [index for index, kind in enumerate(kinds) if kind.role is Role.DOT]
    if len(products) != 1:
        return "what is no function of one element of a product"
    if (element := element_of(expr)) is None:
        return "what is no f16, bf16 or f32"
    words, (product,) = [*map(leaf, reads_of(expr))], products
    loaded = sorted(set(range(len(kinds))) - {product}, key=lambda index: order_of(kinds[index].pointers[0]))
    leaves, inputs, places = {words[product]: PRODUCT}, [], []
    for count, index in enumerate(loaded):
        if (part := _part_read(expr, words[index])) is None:
            return "a function of memory that is no f16, bf16 or f32"
        byte, kind = part
        leaves[words[index]] = _word_with(input_leaf(count, kind), byte)
        inputs.append((kinds[index].pointers[0], kind))
        places.append((index, byte))
    function = canonical(substituted(expr, leaves))
    return Reading(
        Epilogue(pointer, element, function, kinds[product], tuple(inputs)), product, tuple(places)
    )


def order_of(pointer: Place) -> tuple[int, int]:
    return pointer.parameter, pointer.offset


def _part_read(expr: Expr, word: Expr) -> tuple[int, Element] | None:
    """Its first byte, and its type, which only its readers show."""
    parts = nodes([substituted(expr, {word: join(*reversed(_HALVES_OF_A_WORD))})])
    half, *others = (each for each in _HALVES_OF_A_WORD if each in parts)
    if others:
        return 0, Element.F32
    if join(half, number(0, HALF)) in parts:
        element: Element | None = Element.BF16
    else:
        element = next(
            filter(None, (HALVES.get(operand_format(n)) for n in parts if half in n.arguments)), None
        )
    return (_HALVES_OF_A_WORD.index(half) * HALF // 8, element) if element else None


def _word_with(value: Expr, byte: int) -> Expr:
    if value.width > HALF:
        return value
    return join(value, number(0, HALF)) if byte else join(number(0, HALF), value)
