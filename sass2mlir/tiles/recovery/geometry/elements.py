"""The stores of one cohort, gathered into the rows of attention's outputs."""

import functools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from sass2mlir.errors import RefusalError
from sass2mlir.isa.meaning.formula import Expr
from sass2mlir.launch.model import Element
from sass2mlir.launch.sidecar.model import Place
from sass2mlir.tiles.program import MASS, TOP, TOTAL
from sass2mlir.tiles.recovery.data.exprs import canonical, reads_of, substituted
from sass2mlir.tiles.recovery.data.terms import Atom, Kind, Role, leaf
from sass2mlir.tiles.recovery.geometry.stores import element_of, elements_in
from sass2mlir.tiles.recovery.positions.cohort import Cohort
from sass2mlir.tiles.recovery.positions.forms import Integer
from sass2mlir.tiles.recovery.running.state import Store

_LEAVES = {Role.TOP: TOP, Role.MASS: MASS, Role.TOTAL: TOTAL}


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
    column: Integer  # the first, as `AttentionMultiplier` names it, if the function reads TOTAL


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
    for place, expr, atoms in elements_in(store):
        target = _target(store.pointer, expr, tuple(atom.kind for atom in atoms))
        if isinstance(target, str):
            raise RefusalError(f"it stores {target}", store.offset)
        main = next(atom for atom in atoms if atom.kind is target.kind)
        for atom in atoms:
            if (atom.row, atom.top, atom.keys or atom.top) != (main.row, main.top, main.top):
                raise RefusalError("it stores what mixes rows, or sums over different keys", store.offset)
        yield target, place, main


@functools.lru_cache(maxsize=1 << 8)
def _target(pointer: Place, expr: Expr, kinds: tuple[Kind, ...]) -> Target | str:
    """Or else what is wrong with it."""
    roles = [kind.role for kind in kinds]
    if not roles or not _LEAVES.keys() >= set(roles):
        return "what is no function of a row's maximum, its sum of weights and its weighted values"
    fullest = max(kinds, key=lambda kind: list(_LEAVES).index(kind.role))
    if any(kind is not narrowed(fullest, kind.role) for kind in kinds):
        return "what mixes weights that were made in different ways"
    if (element := element_of(expr)) is None:
        return "what is no f16, bf16 or f32"
    leaves = {leaf(index): _LEAVES[role] for index, role in zip(reads_of(expr), roles, strict=True)}
    return Target(pointer, element, canonical(substituted(expr, leaves)), fullest)


def narrowed(kind: Kind, role: Role) -> Kind:
    """The kind of the sum or the maximum that goes with it."""
    if role is kind.role:
        return kind
    return kind.but(role=role, pointers=kind.pointers[:2], rate=kind.rate if role is Role.MASS else None)
