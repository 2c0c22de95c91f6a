"""The rule `ftz`: a special function inside ptxas's whole subnormal scaling may stand for the bare one.

MUFU flushes subnormal inputs and results. ptxas therefore tests the input, and in the rare case scales it
into range and corrects the result. Only a term with the test, the scaling and the correction is rewritten,
so the result changes only where the test passes. proofs/test_flushing.py shows where that is.
"""

import struct
from collections.abc import Callable
from typing import NamedTuple

from sass2mlir.contracts.equivalence.conditions import Condition, Conditions, Test
from sass2mlir.contracts.equivalence.rules import Arithmetic, Rule, Rules, Signed, Special
from sass2mlir.contracts.equivalence.terms import Guard, Sort, Term


class Range(NamedTuple):
    """The rare inputs."""

    absolute: bool
    relation: str
    threshold: float


class Wrapper(NamedTuple):
    rare: Range
    scale: float
    correction: str  # the opcode that corrects the result
    by: float | None  # its other operand; None for the result itself


TINY, HUGE = Range(True, "<", 2.0**-126), Range(True, ">", 2.0**126)
ENLARGE, SHRINK = 2.0**24, 0.25
WRAPPERS = {
    "EX2": Wrapper(Range(False, "<", -126.0), 0.5, "FMUL", None),
    "LG2": Wrapper(TINY, ENLARGE, "FADD", -24.0),
    "RSQ": Wrapper(TINY, ENLARGE, "FMUL", 2.0**12),
    "SQRT": Wrapper(TINY, ENLARGE, "FMUL", 2.0**-12),
}
_FLOAT = struct.Struct("<f")
_LARGEST_ENLARGED = 2.0**103


class _Choice(NamedTuple):
    test: Test
    within: Guard | None
    rare: Term
    usual: Term


class Flushing:
    def __init__(self, rules: Rules, is_removed: Callable[[Term], bool]) -> None:
        """`is_removed`: whether the edit took out the instruction that makes this choice."""
        self._rules, self._terms, self._is_removed = rules, rules.terms, is_removed
        self._conditions = Conditions(rules)

    def simplified(self, term: Term, is_removed: bool) -> Term:
        """`is_removed`: whether the edit took out the instruction that is making this term."""
        sort, detail = self._terms.head(term)
        result = None
        if sort is Sort.CHOICE:
            result = (is_removed and self._unwrapped(term)) or self._outside_its_guard(term)
        elif isinstance(detail, Arithmetic) and detail.opcode in ("FMUL", "FFMA") and not detail.modifiers:
            result = self._quotient(detail.opcode, self._rules.operands(term))
        if result is None or result == term:
            return term
        self._rules.used.add(Rule.FTZ)
        return result

    def _unwrapped(self, term: Term) -> Term | None:
        """rare ? correction(f(scale * x)) : f(x), with the choice made twice, is f(x)."""
        closing = self._choice(term)
        if closing is None:
            return None
        name, argument = self._special(self._given(closing.within, closing.usual))
        if name not in WRAPPERS:
            return None
        wrapper, opening = WRAPPERS[name], self._choice(argument.value)
        if opening is None or opening.test != closing.test or opening.within not in (None, closing.within):
            return None
        x = self._rules.marked(self._given(closing.within, opening.usual), argument.marks)
        if not _tests(closing.test, wrapper.rare, x) or not self._is_scaled(opening, wrapper.scale):
            return None
        result = self._rules.marked(closing.usual)
        by = result if wrapper.by is None else self._constant(wrapper.by)
        if closing.rare != self._rules.arithmetic(wrapper.correction, [result, by]):
            return None
        bare = self._rules.special(name, x)
        if closing.within is None:
            return bare
        guard, truth = closing.within
        otherwise = self._terms.given(guard, not truth, closing.usual)
        return self._terms.choose(guard, *((bare, otherwise) if truth else (otherwise, bare)))

    def _outside_its_guard(self, term: Term) -> Term:
        """Where a guard fails, so does each condition within it. This is exact."""
        guard, *arms = self._terms.arguments(term)
        for side, truth in enumerate((True, False)):
            if (inner := self._choice(arms[side])) and inner.within == (guard, not truth):
                arms[side] = inner.usual
        return self._terms.choose(guard, *arms)

    def _quotient(self, opcode: str, operands: list[Signed]) -> Term | None:
        """n * s / (d * s) is n / d. A reciprocal is flushed already, so multiplying it by 1 does nothing."""
        for inverse, numerator in (operands[:2], operands[1::-1]):
            name, divisor = self._special(inverse.value)
            if name != "RCP":
                continue
            if plain := self._division(divisor, numerator) or self._reciprocal(divisor, numerator):
                inverse, numerator = inverse._replace(value=self._rules.special(name, plain[0])), plain[1]
            signs_cancel = inverse.negated == numerator.negated and not inverse.absolute
            if opcode == "FMUL" and signs_cancel and numerator.value == self._constant(1.0).value:
                return inverse.value
            if plain:
                return self._rules.arithmetic(opcode, [inverse, numerator, *operands[2:]])
        return None

    def _division(self, divisor: Signed, numerator: Signed) -> tuple[Signed, Signed] | None:
        """Both are enlarged if the divisor is tiny. A huge one may have been shrunk first, and stays so."""
        below, above = self._choice(divisor.value), self._choice(numerator.value)
        if not below or not above or below[:2] != above[:2] or not self._is_removed(divisor.value):
            return None
        tested = self._given(below.within, below.usual)
        candidates = [tested]
        if (shrunk := self._choice(tested)) and _tests(shrunk.test, HUGE, self._rules.marked(shrunk.usual)):
            candidates.append(shrunk.usual)
        if not any(_tests(below.test, TINY, self._rules.marked(candidate)) for candidate in candidates):
            return None
        if not (self._is_scaled(below, ENLARGE) and self._is_scaled(above, ENLARGE)):
            return None
        return (
            self._rules.marked(tested, divisor.marks),
            self._rules.marked(self._given(above.within, above.usual), numerator.marks),
        )

    def _reciprocal(self, divisor: Signed, numerator: Signed) -> tuple[Signed, Signed] | None:
        """s / (x * s), where s shrinks a huge x, enlarges a tiny one, and is otherwise 1."""
        scale, product = numerator.value, self._terms.head(divisor.value).detail
        if not isinstance(product, Arithmetic) or (product.opcode, product.modifiers) != (
            "FMUL",
            frozenset(),
        ):
            return None
        huge = self._choice(scale)
        tiny = huge and self._choice(huge.usual)
        if not huge or not tiny or huge.within or tiny.within or not self._is_removed(scale):
            return None
        if (huge.rare, tiny.rare, tiny.usual) != tuple(self._constant(n).value for n in (SHRINK, ENLARGE, 1)):
            return None
        left, right = self._rules.operands(divisor.value)
        x, factor = (left, right) if right.value == scale else (right, left)
        x = x._replace(negated=x.negated != factor.negated)
        if factor.value != scale or not (_tests(huge.test, HUGE, x) and _tests(tiny.test, TINY, x)):
            return None
        return x.under(divisor.marks), self._constant(1.0).under(numerator.marks)

    def _choice(self, term: Term) -> _Choice | None:
        if self._terms.head(term).sort is not Sort.CHOICE:
            return None
        predicate, *arms = self._terms.arguments(term)
        found: Condition | None = self._conditions.of(predicate)
        return found and _Choice(found.test, found.within, *(arms if found.truth else arms[::-1]))

    def _is_scaled(self, choice: _Choice, scale: float) -> bool:
        usual = self._rules.marked(choice.usual)
        sort, bits = self._terms.head(usual.value)
        if sort is Sort.INTEGER and isinstance(bits, int):  # ptxas scales a constant itself
            (value,) = _FLOAT.unpack(bits.to_bytes(_FLOAT.size, "little"))
            folded = self._constant(value * scale) if value <= _LARGEST_ENLARGED else None
            if folded and self._rules.marked(choice.rare) == folded.under(usual.marks):
                return True
        return choice.rare == self._rules.arithmetic("FMUL", [usual, self._constant(scale)])

    def _special(self, term: Term) -> tuple[str, Signed]:
        """The function that made a term, and its argument. The name is empty for any other term."""
        detail = self._terms.head(term).detail
        if isinstance(detail, Special):
            return detail.name, Signed(self._terms.arguments(term)[0], detail.negated, detail.absolute)
        return "", Signed(term, False, False)

    def _given(self, guard: Guard | None, term: Term) -> Term:
        return term if guard is None else self._terms.given(*guard, term)

    def _constant(self, value: float) -> Signed:
        return self._rules.marked(self._terms.make(Sort.INTEGER, _bits(value)))


def _bits(value: float) -> int:
    return int.from_bytes(_FLOAT.pack(value), "little")


def _tests(test: Test, rare: Range, x: Signed) -> bool:
    subject = x.under(("|",)) if rare.absolute else x
    return test == (subject, rare.relation, _bits(rare.threshold))
