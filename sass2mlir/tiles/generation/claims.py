"""Claims about a schedule, as formulas over the integers. Its sizes may be numbers or unknowns."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import z3

from sass2mlir.errors import RefusalError
from sass2mlir.tiles.generation.integers import BATCH_RANK, Divisor, T, from_words, words_of

_DIVIDENDS = 1 << 30
_WORK = 20_000_000  # z3's own count, so that machines agree
Term: TypeAlias = Any  # z3 has no type stubs


class Claim(NamedTuple):
    text: str
    premise: Term
    conclusion: Term


@dataclass(frozen=True, slots=True)
class Number:
    """An integer or a truth, with the condition under which 32-bit instructions compute just that."""

    term: Term
    is_exact: Term = field(default_factory=lambda: z3.BoolVal(True))

    def __add__(self, other: "Number | int") -> "Number":
        return self._with(other, lambda a, b: a + b)

    def __sub__(self, other: "Number | int") -> "Number":
        return self._with(other, lambda a, b: a - b)

    def __mul__(self, other: "Number | int") -> "Number":
        return self._with(other, lambda a, b: a * b)

    def __rshift__(self, count: "Number | int") -> "Number":
        return self._with(count, lambda a, b: a / (1 << b.as_long()), self.term >= 0)

    def __lt__(self, other: "Number | int") -> "Number":
        return self._with(other, lambda a, b: a < b)

    def __gt__(self, other: "Number | int") -> "Number":
        return self._with(other, lambda a, b: a > b)

    def __and__(self, other: "Number") -> "Number":
        return self._with(other, z3.And)

    def minimum(self, other: "Number") -> "Number":
        return self._with(other, lambda a, b: z3.If(a < b, a, b))

    def high_product(self, other: "Number | int") -> "Number":
        is_word = below(other if isinstance(other, int) else other.term, 1 << 32)
        return self._with(other, lambda a, b: a * b / (1 << 32), self.term >= 0, is_word)

    def equals(self, term: Term) -> Term:
        """That the kernel gets this value."""
        return z3.And(self.is_exact, self.term == term)

    def _with(self, other: "Number | int", operation: Callable[[Term, Term], Term], *needs: Term) -> "Number":
        other = Number(z3.IntVal(other)) if isinstance(other, int) else other
        term = operation(self.term, other.term)
        fits = z3.is_bool(term) or below(term + (1 << 31), 1 << 32)
        return Number(term, z3.And(self.is_exact, other.is_exact, fits, *needs))


class _ProvedDivisor(Divisor[Number]):
    """Its multiplier is proved once, and the claims then divide. With multipliers they take z3 far longer."""

    def __init__(self, value: Number, multiplier: Number, shift: Number) -> None:
        Divisor.__init__(self, value, multiplier, shift)
        number = z3.Int("number")
        is_right = Divisor.quotient(self, Number(number)).equals(number / value.term)
        require(Claim(f"a multiplier divides by {value.term}", below(number, _DIVIDENDS), is_right))

    def quotient(self, number: Number) -> Number:
        return Number(number.term / self.value.term, z3.And(number.is_exact, below(number.term, _DIVIDENDS)))


def numbers_of(sizes: Any, kind: Callable[..., T]) -> T:
    """The sizes as the kernel is told them."""
    words = words_of(sizes)
    return from_words(kind, lambda index: Number(z3.IntVal(words[index])), _ProvedDivisor)


def of_coordinates(
    coordinates: Callable[[Number], Iterable[Number]], batch: Sequence[Term]
) -> Iterator[Claim]:
    extents, places = (*batch, *[1] * (BATCH_RANK - len(batch))), z3.Ints("inner middle outer")
    found = coordinates(Number(places[0] + extents[0] * (places[1] + extents[1] * places[2])))
    conclusion = z3.And(*map(Number.equals, found, places))
    yield Claim("the problems are those of the batch", z3.And(*map(below, places, extents)), conclusion)


def below(value: Term, limit: Term) -> Term:
    return z3.And(value >= 0, value < limit)


def require(claim: Claim) -> None:
    outcome = functools.partial(_outcome, claim.premise)
    if outcome() != z3.sat:
        raise RefusalError(f"nothing meets the premises of the claim that {claim.text}")
    if (found := outcome(z3.Not(claim.conclusion))) != z3.unsat:
        raise RefusalError(f"z3 {'refutes' if found == z3.sat else 'cannot prove'} that {claim.text}")


def _outcome(*formulas: Any) -> Any:
    solver = z3.SimpleSolver()
    solver.set("rlimit", _WORK)
    return solver.check(*formulas)
