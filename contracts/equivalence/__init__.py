"""`equivalence`: the candidate has the original's observable effects, under the numerical policy.

Both kernels are run on symbolic values along the original's control flow, and the effects of each block must
agree in order, guard and operands. An instruction is an uninterpreted function until that is not enough. The
claim is about what instructions compute once they have completed: when they do is for `completion` to show.
"""

from collections.abc import Mapping, Sequence

from sass2mlir.contracts.equivalence.attempts import for_edit
from sass2mlir.contracts.equivalence.comparison import Comparison
from sass2mlir.contracts.equivalence.execution import Executor
from sass2mlir.contracts.equivalence.making import Attempt, Reasoning
from sass2mlir.contracts.equivalence.pairing import Side, data_constants, pair
from sass2mlir.contracts.equivalence.relation import Relation
from sass2mlir.contracts.equivalence.rules import Rule
from sass2mlir.contracts.verdict import Outcome, Subject, Verdict, proved, unknown, violated
from sass2mlir.isa.registers import NAME_OF, registers_in
from sass2mlir.kernel.flow import control_flow
from sass2mlir.kernel.liveness import liveness
from sass2mlir.kernel.model import Kernel
from sass2mlir.kernel.warp import parked_uniforms


def check(subject: Subject) -> Verdict:
    edit, candidate = subject.edit, subject.kernel
    if subject.replacement:
        from sass2mlir.contracts.equivalence.replacement import verdict_on  # it loads NumPy and z3

        return verdict_on(candidate, subject.replacement)
    if subject.drafting:
        from sass2mlir.contracts.equivalence import drafts

        return drafts.verdict_on(candidate, subject.drafting)
    if subject.joining:
        from sass2mlir.contracts.equivalence import joining

        return joining.verdict_on(candidate, subject.joining)
    if subject.probing:
        from sass2mlir.contracts.equivalence import probing

        return probing.verdict_on(candidate, subject.probing)
    if edit is None:
        return unknown("there is no original to compare with")
    return compare(edit.original, candidate, edit.intent.block_starts, for_edit(edit, candidate))


def compare(
    original: Kernel,
    candidate: Kernel,
    starts: Mapping[int, int],
    attempts: Sequence[Attempt],
    trusts_original: bool = True,
) -> Verdict:
    """`starts` claims where each block of the original went. Raises RefusalError if they do not line up.

    An original that is trusted does not depend on what other threads leave in a uniform register.
    """
    for kernel in (candidate, original):
        for index, (operation, _, _) in enumerate(kernel.instructions):
            if not operation.opcode:
                where = [index] if kernel is candidate else []
                return unknown("an instruction that is not understood may do anything", *where)
    before, after = pair(original, candidate, starts)
    if data_constants(original) != data_constants(candidate):
        return violated("the function's constant bank has changed outside its jump tables")
    if all(before.listing(block) == after.listing(block) for block in before.spans):
        return proved("each block has the same instructions, but for NOPs and code positions")
    parked = _parked(before, after)
    verdict = _attempt(before, after, parked, attempts)
    if verdict.outcome is not Outcome.PROVED:
        return verdict
    exposure = _new_exposure(before, after, parked)
    return exposure or (None if trusts_original else _new_exposure(after, before, parked)) or verdict


def _attempt(before: Side, after: Side, parked: dict[int, int], attempts: Sequence[Attempt]) -> Verdict:
    flow = before.kernel.analysis(control_flow)
    for attempt in attempts:
        if Rule.MEANING in attempt.allowed:
            from sass2mlir.contracts.equivalence.peepholes import differ_only_in_peepholes  # it loads NumPy

            if differ_only_in_peepholes(before, after):
                reason = "each instruction that has changed computes what the one in its place did"
                return proved(reason, (Rule.MEANING.value,))
        reasoning = Reasoning(attempt)
        executors = Executor(before, reasoning.original, parked), Executor(after, reasoning.candidate, parked)
        comparison = Comparison(Relation(flow, reasoning.terms, *executors), reasoning.solver)
        if disorder := comparison.disorder():  # which no rule can mend
            return disorder
        if (difference := comparison.first_difference()) is None:
            used = reasoning.used() | ({Rule.DEAD_LOAD} if comparison.drops_loads() else set())
            trusted = tuple(rule.value for rule in Rule if rule in used)
            return proved("every effect has the same guard and operands, in the same order", trusted)
    assert difference is not None
    return difference


def _parked(before: Side, after: Side) -> dict[int, int]:
    """By block, the uniform registers that parked threads may read in either kernel."""
    masks = dict.fromkeys(before.spans, 0)
    for side in (before, after):
        parked, block_of = side.kernel.analysis(parked_uniforms), side.kernel.analysis(control_flow).block_of
        for block, span in side.spans.items():
            for own in range(block_of[span[0]], block_of[span[-1]] + 1) if span else ():
                masks[block] |= parked[own]
    return masks


def _new_exposure(before: Side, after: Side, parked: dict[int, int]) -> Verdict | None:
    """Symbolic values are one thread's. They miss that others overwrite a uniform register while it waits."""
    old, new = (side.kernel.analysis(liveness).live_in for side in (before, after))
    was_parked, now_parked = (side.kernel.analysis(parked_uniforms) for side in (before, after))
    prolonged = 0
    for block, span in after.spans.items():
        if span and before.spans[block]:  # threads also park within a block
            was, now = (
                side.kernel.analysis(control_flow).block_of[side.spans[block][0]] for side in (before, after)
            )
            prolonged |= new[now] & ~old[was] | now_parked[now] & ~was_parked[was]
    for block, span in after.spans.items():
        for index in span if (exposed := prolonged & parked[block]) else ():
            for register in registers_in(after.operations[index].effects.write_mask & exposed):
                return unknown(f"waiting threads now read {NAME_OF[register]}, which this overwrites", index)
    return None
