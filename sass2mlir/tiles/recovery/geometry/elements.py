"""The stores of one cohort, gathered into rows of outputs."""

import functools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from sass2mlir.errors import RefusalError
from sass2mlir.isa.meaning.formula import BF16, F16, F32, Expr, Primitive
from sass2mlir.launch.model import Element
from sass2mlir.launch.sidecar.model import Place
from sass2mlir.tiles.program import MASS, TOP, TOTAL
from sass2mlir.tiles.recovery.data.elementwise import is_pair
from sass2mlir.tiles.recovery.data.exprs import HALF, canonical, reads_of, substituted
from sass2mlir.tiles.recovery.data.terms import Atom, Kind, Role, Term, leaf
from sass2mlir.tiles.recovery.positions.cohort import Cohort
from sass2mlir.tiles.recovery.positions.forms import Integer
from sass2mlir.tiles.recovery.running.state import Store

_LEAVES = {Role.TOP: TOP, Role.MASS: MASS, Role.TOTAL: TOTAL}
_HALVES = {F16: Element.F16, BF16: Element.BF16}
_ARITHMETIC = (Primitive.FLOAT_ADD, Primitive.FLOAT_MULTIPLY, Primitive.FLOAT_FUSED)


class Target(NamedTuple):
    """What the rows of one output share."""

    pointer: Place
    element: Element
    function: Expr
    kind: Kind  # of the atom that says most


class Row(NamedTuple):
    target: Target
    place: Integer
    columns: int
    query: Integer
    keys: int
    column: Integer  # the first, as `Multiplier` names it, if the function reads TOTAL


def require_explained(stores: Iterable[Store]) -> None:
    for store in stores:
        if isinstance(value := store.value, Term):
            kinds = (value.atoms[index].kind for index in reads_of(value.expr[: 8 * store.size]))
            if cause := next((kind.cause for kind in kinds if kind.cause), None):
                offset = store.offset if cause.offset is None else cause.offset
                raise RefusalError(f"an instruction is unexplained: {cause.reason}", offset)


def rows_of(stores: Iterable[Store], cohort: Cohort, column_step: int) -> Iterator[Row]:
    """Two neighbouring columns of v have names that are `column_step` apart."""
    rows: dict[tuple[Target, Integer, int], dict[Integer, Integer]] = {}
    for store in stores:
        for target, place, atom in _elements(store):
            columns = rows.setdefault((target, atom.row, atom.top), {})
            if not cohort.are_equal(columns.setdefault(place, atom.place), atom.place):
                raise RefusalError("an output is written twice, with different values", store.offset)
    for (target, query, keys), columns in rows.items():
        origin, step = next(iter(columns)), column_step * (target.kind.role is Role.TOTAL)
        distances = {cohort.number(place - origin): place for place in columns}
        first = min(filter(None, distances), default=0)
        start = distances[min(first, 0)]
        for index in range(len(columns)):
            at = distances.get(min(first, 0) + index * target.element.size)
            if at is None or not cohort.are_equal(columns[at] - columns[start], index * step):
                raise RefusalError("a row of an output is not one function of consecutive columns of v")
        yield Row(target, start, len(columns), query, keys, columns[start])


def _elements(store: Store) -> Iterator[tuple[Target, Integer, Atom]]:
    value = store.value
    if not isinstance(value, Term):
        raise RefusalError("it stores a number that depends on no operand", store.offset)
    word = value.expr[: 8 * store.size]
    for index, expr in enumerate(word.parts(HALF) if is_pair(word) else [word]):
        atoms = [value.atoms[each] for each in reads_of(expr)]
        target = _target(store.pointer, expr, tuple(atom.kind for atom in atoms))
        if isinstance(target, str):
            raise RefusalError(f"it stores {target}", store.offset)
        main = next(atom for atom in atoms if atom.kind is target.kind)
        for atom in atoms:
            if (atom.row, atom.top, atom.keys or atom.top) != (main.row, main.top, main.top):
                raise RefusalError("it stores what mixes rows, or sums over different keys", store.offset)
        yield target, store.place + index * HALF // 8, main


@functools.lru_cache(maxsize=1 << 8)
def _target(pointer: Place, expr: Expr, kinds: tuple[Kind, ...]) -> Target | str:
    """Or else what is wrong with it."""
    roles = [kind.role for kind in kinds]
    if not roles or not _LEAVES.keys() >= set(roles):
        return "what is no function of a row's maximum, its sum of weights and its weighted values"
    fullest = max(kinds, key=lambda kind: list(_LEAVES).index(kind.role))
    if any(kind is not narrowed(fullest, kind.role) for kind in kinds):
        return "what mixes weights that were made in different ways"
    if (element := _element_of(expr)) is None:
        return "what is no f16, bf16 or f32"
    leaves = {leaf(index): _LEAVES[role] for index, role in zip(reads_of(expr), roles, strict=True)}
    return Target(pointer, element, canonical(substituted(expr, leaves)), fullest)


def narrowed(kind: Kind, role: Role) -> Kind:
    """The kind of the sum or the maximum that goes with it."""
    if role is kind.role:
        return kind
    return kind.but(role=role, pointers=kind.pointers[:2], rate=kind.rate if role is Role.MASS else None)


def _element_of(expr: Expr) -> Element | None:
    if expr.width == F32.width:
        return Element.F32
    if expr.primitive is Primitive.SELECT:
        return _element_of(expr.arguments[1]) or _element_of(expr.arguments[2])
    if expr.primitive is Primitive.FLOAT_TO_FLOAT:
        return _HALVES.get(expr.detail[1])
    return _HALVES.get(expr.detail[0]) if expr.primitive in _ARITHMETIC else None
