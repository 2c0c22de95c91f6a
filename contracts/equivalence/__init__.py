"""`equivalence`: the candidate has the original's observable effects, under the numerical policy.

Both kernels are run on symbolic values along the original's control flow. An instruction is an uninterpreted
function of its inputs, and the effects of each block must agree in order, guard and operands. The claim is
about what instructions compute once they have completed: when they do is for `completion` to show.
"""

from sass2mlir.contracts.equivalence.comparison import Comparison
from sass2mlir.contracts.equivalence.execution import Executor, Licensed
from sass2mlir.contracts.equivalence.pairing import Side, data_constants, pair
from sass2mlir.contracts.equivalence.relation import Relation
from sass2mlir.contracts.equivalence.rules import FUSED, Rule, Rules
from sass2mlir.contracts.equivalence.terms import Terms
from sass2mlir.contracts.verdict import Edit, Subject, Verdict, proved, unknown, violated
from sass2mlir.isa.operation import Operation
from sass2mlir.isa.registers import NAME_OF, PT, registers_in
from sass2mlir.kernel.flow import control_flow
from sass2mlir.kernel.liveness import liveness
from sass2mlir.kernel.numerics import Grant
from sass2mlir.kernel.warp import parked_uniforms

_ARITHMETIC = frozenset((Rule.COMMUTATION, Rule.SIGN))


def check(subject: Subject) -> Verdict:
    edit, candidate = subject.edit, subject.kernel
    if edit is None:
        return unknown("there is no original to compare with")
    for kernel in (candidate, edit.original):
        for index, (operation, _, _) in enumerate(kernel.instructions):
            if not operation.opcode:
                where = [index] if kernel is candidate else []
                return unknown("an instruction that is not understood may do anything", *where)
    before, after = pair(edit.original, candidate, edit.intent.block_starts)
    if data_constants(edit.original) != data_constants(candidate):
        return violated("the function's constant bank has changed outside its jump tables")
    if all(before.listing(block) == after.listing(block) for block in before.spans):
        return proved("each block has the same instructions, but for NOPs and code positions")
    return _compare(edit, before, after)


def _compare(edit: Edit, before: Side, after: Side) -> Verdict:
    """Tries with the fewest rules first, so that a proof lists only what it may have needed."""
    may_contract = Grant.CONTRACT in edit.numerics
    contracted = _new_fused(edit, after) if may_contract else frozenset()
    removed = _removed_choices(edit, before) if Grant.FTZ in edit.numerics else frozenset()
    everything = _ARITHMETIC | {Rule.COPY} | ({Rule.CONTRACT} if may_contract else set())
    attempts = [everything - {Rule.COPY} if contracted else frozenset(), everything]
    parked = _parked(before, after)
    for allowed in [everything | {Rule.SELECT, Rule.FTZ}] if removed else attempts:
        rules = Rules(Terms(), allowed)
        executors = (
            Executor(before, rules, Licensed(removed=removed), parked),
            Executor(after, rules, Licensed(contracted=contracted), parked),
        )
        comparison = Comparison(Relation(edit.original.analysis(control_flow), rules.terms, *executors))
        difference = comparison.first_difference()
        if difference is None and (exposure := _new_exposure(before, after, parked)):
            return exposure
        if difference is None:
            used = rules.used | ({Rule.DEAD_LOAD} if comparison.drops_loads() else set())
            trusted = tuple(rule.value for rule in Rule if rule in used)
            return proved("every effect has the same guard and operands, in the same order", trusted)
    assert difference is not None
    return difference


def _new_fused(edit: Edit, after: Side) -> frozenset[int]:
    """The fused multiply-adds that were not there before. A false origin can only make the proof fail."""
    sources = edit.original.instructions
    kept = {
        index
        for index, step in enumerate(edit.intent.steps)
        if step.origin in range(len(sources)) and sources[step.origin or 0].operation.opcode in FUSED
    }
    return (
        frozenset(index for index, operation in enumerate(after.operations) if operation.opcode in FUSED)
        - kept
    )


def _removed_choices(edit: Edit, before: Side) -> frozenset[int]:
    """The original's guarded arithmetic and selections that are gone, or choose no longer. Again a claim."""
    kept = {step.origin for step in edit.intent.steps if _chooses(step.operation)}
    return frozenset(index for index, operation in enumerate(before.operations) if _chooses(operation)) - kept


def _chooses(operation: Operation) -> bool:
    if operation.opcode == "FSEL":
        return operation.operands[3].registers != (PT,)
    return operation.opcode in ("FMUL", "FADD") and operation.guarded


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
    old = before.kernel.analysis(liveness).live_in
    new, block_of = after.kernel.analysis(liveness).live_in, after.kernel.analysis(control_flow).block_of
    was_parked, now_parked = (side.kernel.analysis(parked_uniforms) for side in (before, after))
    prolonged = 0
    for block, span in after.spans.items():
        if span:  # threads also park within a block
            first = block_of[span[0]]
            prolonged |= new[first] & ~old[block] | now_parked[first] & ~was_parked[block]
    for block, span in after.spans.items():
        for index in span if (exposed := prolonged & parked[block]) else ():
            for register in registers_in(after.operations[index].effects.write_mask & exposed):
                return unknown(f"waiting threads now read {NAME_OF[register]}, which this overwrites", index)
    return None
