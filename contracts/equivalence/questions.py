"""Puts two terms to z3, down to where they meet. The rest is left free, which can only lose a proof."""

import functools
import heapq
from collections.abc import Callable
from typing import NamedTuple

from sass2mlir.contracts.equivalence.meanings import WORD, Meanings, read
from sass2mlir.contracts.equivalence.samples import search
from sass2mlir.contracts.equivalence.terms import Guard, Sort, Term
from sass2mlir.isa.meaning.formula import F32, TRUE, Expr, Primitive, make, nodes, substituted

_RESOURCE_LIMIT = 4_000_000  # z3's own count of work, so that the answer does not depend on the machine
_OLD, _NEW, _BOTH = 1, 2, 3
_COSTLY = frozenset(each for each in Primitive if each.name.endswith(("FLOAT_ADD", "_MULTIPLY", "_FUSED")))


class Reach(NamedTuple):
    """How much of two terms a question spells out."""

    terms: int
    shared: int = 0  # levels of what both are made from
    floats: bool = False  # whether those levels include float arithmetic


class Question(NamedTuple):
    old: Expr  # READ counts through `free`
    new: Expr
    premise: Expr
    free: tuple[Term, ...]
    truncated: bool  # some of what only one of them is made from is free
    related: bool  # they have a part in common
    uninterpreted: bool  # only one of them uses a function that has no meaning


class Model(NamedTuple):
    values: list[int]  # of the free terms, which may have fewer bits
    old: int
    new: int


def question(
    meanings: Meanings,
    old: Term,
    new: Term,
    guard: Guard | None,
    reach: Reach,
    is_common: Callable[[Term], bool] = lambda _: False,
) -> Question:
    """`is_common`: whether both kernels make an operand, though only one of these terms may use it."""
    sides = {old: _OLD, new: _NEW} | ({guard.predicate: _BOTH} if guard else {})
    levels = dict.fromkeys(sides, reach.shared)
    # A term is younger than its operands, so all who use one have had their turn before it.
    pending, opened, free = sorted(-term for term in sides), list[Term](), list[Term]()
    truncated = uninterpreted = False
    while pending:
        term = -heapq.heappop(pending)
        (expr, operands), shared = meanings.of(term), sides[term] == _BOTH
        wanted = bool(expr or operands) and (not shared or _opens(expr, levels[term], reach))
        if wanted and meanings.crosses_lanes(term):
            wanted, uninterpreted = False, True
        if meanings.terms.head(term).sort is not Sort.INTEGER and (not wanted or len(opened) >= reach.terms):
            free.append(term)
            truncated |= wanted and not shared
            continue
        opened.append(term)
        uninterpreted |= expr is None
        for operand in operands:
            if operand not in sides:
                heapq.heappush(pending, -operand)
            sides[operand] = sides.get(operand, 0) | (_BOTH if is_common(operand) else sides[term])
            levels[operand] = max(levels.get(operand, 0), levels[term] - shared)
    values = _spell(meanings, free, opened[::-1])
    premise = values[guard.predicate][0].equals(guard.truth) if guard else TRUE
    related = _BOTH in sides.values()
    return Question(values[old], values[new], premise, tuple(free), truncated, related, uninterpreted)


def _opens(expr: Expr | None, levels: int, reach: Reach) -> bool:
    if expr is None or levels <= 0:
        return False
    return reach.floats or not any(node.primitive in _COSTLY for node in nodes([expr]))


def _spell(meanings: Meanings, free: list[Term], opened: list[Term]) -> dict[Term, Expr]:
    values = {}
    for index, term in enumerate(free):
        width = meanings.width(term)
        values[term] = read(index, width).zero_extended(max(width, WORD))
    for term in opened:
        expr, operands = meanings.of(term)
        known = tuple([values[operand] for operand in operands])
        if expr is None:
            name = meanings.terms.head_number(term)  # to z3, any function that it knows nothing of
            values[term] = make(Primitive.APPROXIMATE, meanings.width(term), known, (name, F32))
        else:
            leaves = (node for node in nodes([expr]) if node.primitive is Primitive.READ)
            values[term] = substituted(expr, {leaf: known[leaf.detail][: leaf.width] for leaf in leaves})
    return values


def answer(asked: Question) -> Model | bool:
    """True if the two are equal, and False if z3 gives up."""
    return asked.old is asked.new or _answer(asked.old, asked.new, asked.premise, len(asked.free))


def are_equal(old: Expr, new: Expr, count: int) -> bool:
    """Proved, for all values of so many READs."""
    return old is new or _answer(old, new, TRUE, count) is True


@functools.lru_cache(maxsize=1 << 12)
def _answer(old: Expr, new: Expr, premise: Expr, count: int) -> Model | bool:
    """A rewrite that is made many times asks one question. A fresh context keeps earlier ones out of it."""
    if found := search(old, new, premise, count):
        return Model(*found)
    import z3  # slow to load, and samples settle most

    from sass2mlir.machine.smt import Translation

    context = z3.Context()
    vector = Translation({}, context)
    steps = ("simplify", "fpa2bv", "simplify", "qfufbv")
    solver = z3.Then(*steps, ctx=context).solver()
    solver.set("rlimit", _RESOURCE_LIMIT)
    solver.add(vector(premise) == 1, vector(old) != vector(new))
    outcome = solver.check()
    if outcome != z3.sat:
        return bool(outcome == z3.unsat)
    model = solver.model()

    def value(expr: Expr) -> int:
        return int(model.eval(vector(expr), model_completion=True).as_long())

    values = {leaf.detail: value(leaf) for leaf in list(vector.known) if leaf.primitive is Primitive.READ}
    return Model([values.get(index, 0) for index in range(count)], value(old), value(new))
