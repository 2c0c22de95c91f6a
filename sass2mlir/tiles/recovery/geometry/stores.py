"""What a store holds, element by element."""

from collections.abc import Iterable, Iterator

from sass2mlir.errors import RefusalError
from sass2mlir.isa.meaning.formula import F32, Expr, Primitive
from sass2mlir.launch.model import Element
from sass2mlir.tiles.recovery.data.elementwise import is_pair
from sass2mlir.tiles.recovery.data.exprs import HALF, reads_of
from sass2mlir.tiles.recovery.data.terms import Atom, Term
from sass2mlir.tiles.recovery.positions.forms import Integer
from sass2mlir.tiles.recovery.running.state import Store
from sass2mlir.tiles.scalars import HALVES, result_format

_ARITHMETIC = (
    *(Primitive.FLOAT_ADD, Primitive.FLOAT_MULTIPLY, Primitive.FLOAT_FUSED),
    *(Primitive.FLOAT_MINIMUM, Primitive.FLOAT_MAXIMUM),
)


def require_explained(stores: Iterable[Store]) -> None:
    for store in stores:
        if isinstance(value := store.value, Term):
            kinds = (value.atoms[index].kind for index in reads_of(value.expr[: 8 * store.size]))
            if cause := next((kind.cause for kind in kinds if kind.cause), None):
                offset = store.offset if cause.offset is None else cause.offset
                raise RefusalError(f"an instruction is unexplained: {cause.reason}", offset)


def elements_in(store: Store) -> Iterator[tuple[Integer, Expr, list[Atom]]]:
    """The place of each, its formula, and the atoms that this reads, in order."""
    value = store.value
    if not isinstance(value, Term):
        raise RefusalError("it stores a number that depends on no operand", store.offset)
    word = value.expr[: 8 * store.size]
    for index, expr in enumerate(word.parts(HALF) if is_pair(word) else [word]):
        yield store.place + index * HALF // 8, expr, [value.atoms[each] for each in reads_of(expr)]


def element_of(expr: Expr) -> Element | None:
    if expr.width == F32.width:
        return Element.F32
    if expr.primitive is Primitive.SELECT:
        return element_of(expr.arguments[1]) or element_of(expr.arguments[2])
    is_float = expr.primitive in (Primitive.FLOAT_TO_FLOAT, *_ARITHMETIC)
    return HALVES.get(result_format(expr)) if is_float else None
