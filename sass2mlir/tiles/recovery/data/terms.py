"""Data. Each value is a formula over atoms, and an atom is a tile-level quantity at one position."""

import dataclasses
import functools
from dataclasses import dataclass
from enum import Enum, auto
from fractions import Fraction
from typing import Any, NamedTuple, TypeAlias

from sass2mlir.isa.meaning.formula import Expr, Format, Primitive, make
from sass2mlir.launch.sidecar.model import Place
from sass2mlir.tiles.program import Encoding
from sass2mlir.tiles.recovery.positions.forms import Integer


class Role(Enum):
    """With t[j] the score of the atom's row at key j, and m(S) the greatest t[j] for j in S."""

    LOST = auto()  # anything at all
    LOADED = auto()  # the word of global memory at `place`
    PRODUCT = auto()  # the row of q at `row`, times the row of k at `place`
    TOP = auto()  # m(top)
    FADE = auto()  # 2 ** (rate * (m(keys) - m(top)))
    MASS = auto()  # the sum of 2 ** (rate * (t[j] - m(top))) for j in `keys`
    TOTAL = auto()  # likewise, each times v[j] in the column `place`
    DOT = auto()  # of a GEMM: the sum of a[row + d] * b[place + d * pace] for the distances d in `keys`

    __hash__ = object.__hash__


class Cause(NamedTuple):
    reason: str
    offset: int | None = None


@dataclass(frozen=True, slots=True, eq=False)
class Kind:
    """What atoms at different positions share. Made by `kind_of`, so that equal kinds are one object."""

    role: Role
    pointers: tuple[Place, ...]  # to what is loaded; or to the operands that take part
    format: Format | None  # of the factors of the products
    depth: int  # a bit for each element of a row that the first product has taken in
    score: Expr | None
    rate: Fraction | None
    cause: Cause | None
    encodings: tuple[Encoding, ...]  # of a and b

    def but(self, **changes: Any) -> "Kind":
        return kind_of(**{f.name: getattr(self, f.name) for f in dataclasses.fields(self)} | changes)


_interned = functools.cache(Kind)


def kind_of(
    role: Role,
    pointers: tuple[Place, ...] = (),
    format: Format | None = None,
    depth: int = 0,
    score: Expr | None = None,
    rate: Fraction | None = None,
    cause: Cause | None = None,
    encodings: tuple[Encoding, ...] = (),
) -> Kind:
    return _interned(role, pointers, format, depth, score, rate, cause, encodings)


class Atom(NamedTuple):
    """Positions are in bytes from their pointers. A set of keys is a mask of the bits of `Keys`."""

    kind: Kind
    row: Integer = 0
    place: Integer = 0
    keys: int = 0
    top: int = 0


class Term(NamedTuple):
    expr: Expr  # its READs are the atoms
    atoms: tuple[Atom, ...]


Value: TypeAlias = Integer | Term


class UnexplainedError(Exception):
    """These operands make no step of the program. The message says how, and follows "it"."""


@functools.cache
def leaf(index: int) -> Expr:
    return make(Primitive.READ, 32, (), index)


ATOM = leaf(0)


def lost(reason: str, offset: int | None = None, width: int = 32) -> Term:
    """It does no harm unless it reaches an output, an address or a branch."""
    return Term(ATOM[:width], (Atom(kind_of(Role.LOST, cause=Cause(reason, offset))),))


UNWRITTEN = lost("it reads what nothing has written")


def cause_in(value: Value) -> Cause | None:
    atoms = value.atoms if isinstance(value, Term) else ()
    return next((atom.kind.cause for atom in atoms if atom.kind.cause), None)


def is_data(value: Value) -> bool:
    return isinstance(value, Term) and value.atoms[0].kind.role is not Role.LOST
