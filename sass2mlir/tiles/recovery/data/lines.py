"""The rows and columns that a matrix instruction is given."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from sass2mlir.isa.meaning.formula import BF16, F16, F32, Expr, Format, Primitive, Rounding, number
from sass2mlir.isa.meaning.packing import unpacked
from sass2mlir.tiles.program import Fp8
from sass2mlir.tiles.recovery.data.elementwise import is_weight
from sass2mlir.tiles.recovery.data.exprs import HALF, reads_of
from sass2mlir.tiles.recovery.data.keys import Keys
from sass2mlir.tiles.recovery.data.reals import is_scale, peeled, real
from sass2mlir.tiles.recovery.data.terms import (
    ATOM,
    Kind,
    Role,
    Term,
    UnexplainedError,
    Value,
    cause_in,
    leaf,
)
from sass2mlir.tiles.recovery.positions.cohort import Cohort
from sass2mlir.tiles.recovery.positions.forms import Integer
from sass2mlir.tiles.recovery.result import Step

_OPERANDS = (Role.LOADED, Role.LOST)
_NO_FACTOR = "multiplies by what is neither an element of an operand nor a weight"


class Line(NamedTuple):
    """A row of A or a column of B, along the depth. All its factors that are not zero are of one kind."""

    kind: Kind | None  # None if all are zero
    entries: tuple[Integer | None, ...]  # an element's place, or a weight's key; None for a zero
    scales: tuple[Fraction, ...] = ()
    row: Integer = 0
    top: int = 0
    fp8: Fp8 | None = None  # if its elements were widened from that


class Multiplier(ABC):
    """What warps and instructions share is worked out once, so one lasts while the keys keep their bits."""

    def __init__(self, keys: Keys, cohort: Cohort) -> None:
        self._keys, self._cohort = keys, cohort
        self.line = functools.cache(self._line)
        self.steps: set[Step] = set()

    @abstractmethod
    def prepare(self, rows: Sequence[Line | Term | str], columns: Sequence[Line | Term | str]) -> None:
        """Before the dots of one warp's instruction. An UnexplainedError from here ends the recovery."""

    def dot(self, a: Line | Term | str, b: Line | Term | str, addend: Value, format: Format) -> Value:
        if isinstance(a, Line) and isinstance(b, Line):
            return self._dot(a, b, addend, format)
        fault = b if isinstance(a, Line) else a
        if isinstance(fault, str):
            raise UnexplainedError(fault)
        assert isinstance(fault, Term)
        return fault

    @abstractmethod
    def _dot(self, a: Line, b: Line, addend: Value, format: Format) -> Value: ...

    def _line(self, words: tuple[Value, ...], format: Format) -> Line | Term | str:
        """Or else the lost value among them, or why they make no line."""
        entries: list[Integer | None] = []
        shapes = set()
        for word in words:
            if not isinstance(word, Term):
                if not isinstance(word, int) or word & ~(F32.sign | F32.sign >> HALF):
                    return _NO_FACTOR
                entries += None, None
                continue
            for factor in _factors(word.expr, tuple([atom.kind for atom in word.atoms]), format):
                if isinstance(factor, str):
                    return Term(ATOM, word.atoms[:1]) if cause_in(word) and not word.atoms[1:] else factor
                if factor is None:
                    entries.append(None)
                    continue
                atom = word.atoms[factor.atom]
                if atom.kind.role is Role.LOST:
                    return Term(ATOM, (atom,))
                entries.append(atom.keys or atom.place + factor.byte)
                shapes.add((atom.kind, factor.scales, atom.row, atom.top, factor.fp8))
        if len(shapes) > 1:
            return "multiplies a row whose factors do not belong together"
        kind, *rest = shapes.pop() if shapes else (None,)
        return Line(kind, tuple(entries), *rest)  # type: ignore[arg-type]


class _Factor(NamedTuple):
    atom: int
    byte: int = 0
    scales: tuple[Fraction, ...] = ()
    fp8: Fp8 | None = None


@functools.lru_cache(maxsize=1 << 10)
def _factors(word: Expr, kinds: tuple[Kind, ...], format: Format) -> list[_Factor | str | None]:
    """Of its two halves. None is a zero, and text says why a half is no factor."""
    return [_factor(half, kinds, format) for half in word.parts(HALF)]


def _factor(half: Expr, kinds: tuple[Kind, ...], format: Format) -> _Factor | str | None:
    if real(half, format) == 0:
        return None
    if is_weight(half, kinds) and half.detail == (F32, format, Rounding.RN):
        index = half.arguments[0].detail
        if kinds[index].format == format:
            return _Factor(index)
    element, scales = _unscaled(half, format)
    if element.primitive is Primitive.EXTRACT and element.detail % HALF == 0:
        (word,) = element.arguments
        if word.primitive is Primitive.READ and kinds[word.detail].role in _OPERANDS:
            return _Factor(word.detail, element.detail // 8, scales)
    for index in reads_of(half) if format == F16 else ():
        for byte, bits in enumerate(leaf(index).parts(8)):
            for fp8 in Fp8:
                if kinds[index].role in _OPERANDS and half in unpacked(bits, fp8.name):
                    return _Factor(index, byte, fp8=fp8)
    return _NO_FACTOR


def _unscaled(half: Expr, format: Format) -> tuple[Expr, tuple[Fraction, ...]]:
    """Kernels often scale the queries once and round them, in place of scaling each score."""
    match half.primitive, half.arguments:
        case Primitive.FLOAT_TO_FLOAT, (wide,) if half.detail == (F32, format, Rounding.RN):
            core, scales = peeled(wide)
            if narrow := _narrow_source(core, format):
                return narrow, scales
        case Primitive.FLOAT_MULTIPLY | Primitive.FLOAT_FUSED, (a, b, *c) if half.detail == (
            format,
            Rounding.RN,
        ):
            for element, scale in ((a, real(b, format)), (b, real(a, format))):
                if scale and is_scale(scale) and all(real(addend, format) == 0 for addend in c):
                    return element, (scale,)
    return half, ()


def _narrow_source(wide: Expr, format: Format) -> Expr | None:
    """The half that this f32 is. A bfloat16 is widened by moving its bits."""
    match wide.primitive, wide.arguments, format == BF16:
        case Primitive.FLOAT_TO_FLOAT, (half,), _ if wide.detail[0] == format:
            return half
        case Primitive.JOIN, (half, zeros), True if zeros is number(0, HALF):
            return half
    return None
