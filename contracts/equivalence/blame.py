"""Follows two values that should be equal back to where they part, and says how sure the difference is.

It is a violation when the candidate is wired differently: a producer, a guard or a rounding is gone, or
another of the original's values takes its place. Where it computes in a new way, it takes a counterexample.
"""

from typing import TYPE_CHECKING, cast

from sass2mlir.contracts.equivalence.examples import describe
from sass2mlir.contracts.equivalence.relation import Relation
from sass2mlir.contracts.equivalence.rules import FUSED
from sass2mlir.contracts.equivalence.terms import Guard, Sort, Term
from sass2mlir.contracts.verdict import Verdict, unknown, violated
from sass2mlir.isa.operation import WORD_BYTES, Operation

if TYPE_CHECKING:
    from sass2mlir.contracts.equivalence.solver import Solver


class Blame:
    def __init__(self, relation: Relation, solver: "Solver | None") -> None:
        self._relation, self._terms, self._solver = relation, relation.terms, solver
        self._before, self._after = relation.original, relation.candidate

    def difference(self, old: Term, new: Term, guard: Guard | None, use: str, index: int) -> Verdict | None:
        """None if they are equal after all. `use` describes the candidate's instruction `index`."""
        if old == new or self._solver is None:
            return None if old == new else unknown(f"no rule shows that {use} reads the same", index)
        if self._solver.equal(old, new, guard):
            return None
        pending, seen = [(old, new)], set()
        while pending:
            pair = pending.pop()
            if pair[0] == pair[1] or pair in seen:
                continue
            seen.add(pair)
            if (causes := self._causes(*pair)) is not None:
                pending += reversed(causes)
            elif (same := self._solver.equal(*pair, None)) is None:
                return unknown(f"z3 reached its resource limit on what {use} reads", index)
            elif not same:
                found = self._solver.counterexample(*pair, guard) or self._solver.counterexample(*pair, None)
                observed = pair == (old, new) and guard is None
                return self._judge(
                    *pair, use, index, found and describe(self._relation, found, observed, index)
                )
        return unknown(f"what {use} reads could not be matched across a join of control flow", index)

    def guards_agree(self, *guards: Guard | None) -> bool:
        """Whether two guards pass the same threads, however they are written."""
        yes, no = (self._terms.make(Sort.INTEGER, truth) for truth in (1, 0))
        old, new = (
            self._terms.choose(guard.predicate, *((yes, no) if guard.truth else (no, yes))) if guard else yes
            for guard in guards
        )
        return old == new or bool(self._solver and self._solver.equal(old, new, None))

    def _causes(self, old: Term, new: Term) -> list[tuple[Term, Term]] | None:
        """The earlier pairs that account for this one, or None if the two part here."""
        terms = self._terms
        if Sort.JOIN in (terms.head(old).sort, terms.head(new).sort):
            return self._arrivals(old, new)
        wholes = terms.whole(old), terms.whole(new)
        if wholes[0] != old and terms.head(old) == terms.head(new):
            return self._causes(*wholes)
        source, maker = self._makers(old, new)
        before, after = terms.arguments(old), terms.arguments(new)
        head = terms.head(old)
        if head != terms.head(new) or head.sort is Sort.OUTCOME or len(before) != len(after):
            return None
        lost, gained = set(before) - set(after), set(after) - set(before)
        if len(lost) == len(gained) == 1:  # wherever it stands, since commutation may have sorted them
            return [(lost.pop(), gained.pop())]
        pairs = [pair for pair in zip(before, after, strict=True) if pair[0] != pair[1]]
        return pairs if len(pairs) == 1 or source == maker else None

    def _arrivals(self, old: Term, new: Term) -> list[tuple[Term, Term]]:
        """What each path brings to the later of the joins at which the two were made."""
        heads = {term: self._terms.head(term) for term in (old, new)}
        joins = {
            term: cast(tuple[int, int], head.detail) for term, head in heads.items() if head.sort is Sort.JOIN
        }
        block = max((block for block, _ in joins.values()), key=self._relation.rank.__getitem__)
        slots = {term: slot for term, (at, slot) in joins.items() if at == block}
        return [
            (state[slots[old]] if old in slots else old, state[slots[new]] if new in slots else new)
            for state in self._relation.arrivals(block)
        ]

    def _makers(self, old: Term, new: Term) -> list[Operation | None]:
        return [
            executor.side.operations[executor.makers[term]] if term in executor.makers else None
            for executor, term in ((self._before, old), (self._after, new))
        ]

    def _judge(self, old: Term, new: Term, use: str, index: int, example: str | None) -> Verdict:
        source, maker = self._makers(old, new)
        indices = (index, self._after.makers[new]) if maker else (index,)
        wanted = "a value that reaches it unchanged in the original"
        if source:
            wanted = f"the {source.opcode} at {self._before.makers[old] * WORD_BYTES:#x} of the original"
        how = maker.opcode if maker else "arithmetic"
        if fault := self._fault(old, new) or (example and f"the new {how} is not equal to it"):
            shown = f": {example}" if example else ""
            return violated(f"{use} depends on {wanted}, and {fault}{shown}", *indices)
        return unknown(
            f"{use} depends on {wanted}, and nothing shows that the new {how} is equal to it", *indices
        )

    def _fault(self, old: Term, new: Term) -> str | None:
        sorts = self._terms.head(old).sort, self._terms.head(new).sort
        source, maker = self._makers(old, new)
        rewired = new in self._before.makers or self._computes_nothing_new()
        if sorts == (Sort.EPOCH, Sort.EPOCH):
            return "a load or a collective has moved across an effect"
        if sorts == (Sort.INTEGER, Sort.INTEGER):
            return "the candidate has another constant"
        if source and maker:
            if source.opcode == maker.opcode and source.guard != maker.guard and Sort.CHOICE in sorts:
                return "its guard has been dropped or changed"
            if not rewired and source.opcode in FUSED.get(maker.opcode, ()):
                return "rounding once needs `--numerics contract` and modifiers that agree"
            if not rewired and maker.opcode in FUSED.get(source.opcode, ()):
                return "the candidate rounds twice where it rounds once"
        if sorts[1] is Sort.CHOICE and old in self._terms.arguments(new)[1:]:
            return "the candidate may overwrite it or leave it out"
        if rewired or sorts[1] in (Sort.INITIAL, Sort.OUTCOME):
            return "the candidate has another value in its place"
        return None

    def _computes_nothing_new(self) -> bool:
        """Whether the edit only deletes and moves instructions."""
        before, after = (
            {step for block in side.spans for step in side.listing(block)}
            for side in (self._before.side, self._after.side)
        )
        return after <= before
