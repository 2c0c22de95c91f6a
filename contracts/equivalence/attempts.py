"""The sets of rules with which a proof is tried: the fewest first, so that it lists only what it may need."""

from sass2mlir.contracts.equivalence.hints import hints_of
from sass2mlir.contracts.equivalence.making import Attempt, Licensed
from sass2mlir.contracts.equivalence.rules import FUSED, Rule
from sass2mlir.contracts.verdict import Edit
from sass2mlir.isa.operation import Operation
from sass2mlir.isa.registers import PT
from sass2mlir.kernel.model import Kernel
from sass2mlir.kernel.numerics import Grant, Numerics

_ARITHMETIC = frozenset((Rule.COMMUTATION, Rule.SIGN))
_EXACT = _ARITHMETIC | {Rule.COPY}
_FLUSHING = frozenset((Rule.SELECT, Rule.FTZ))


class _Everything:
    def __contains__(self, _index: object) -> bool:
        return True


def for_edit(edit: Edit, candidate: Kernel) -> list[Attempt]:
    """The intent says where a grant was used, and the grant holds from the original to the candidate."""
    may_contract = Grant.CONTRACT in edit.numerics
    contracted = _new_fused(edit, candidate) if may_contract else frozenset()
    removed = _removed_choices(edit) if Grant.FTZ in edit.numerics else frozenset()
    everything = _EXACT | ({Rule.CONTRACT} if may_contract else set()) | (_FLUSHING if removed else set())
    sets = [everything] if removed else [everything - {Rule.COPY} if contracted else frozenset(), everything]
    licences = Licensed(removed=removed), Licensed(contracted=contracted)
    hints = {Rule.CACHE_HINT} if _changes_hints(edit) else set()
    return [Attempt(allowed | hints, *licences) for allowed in (*sets, everything | {Rule.MEANING})]


def for_strangers(numerics: Numerics) -> list[Attempt]:
    """With no intent, a grant is used wherever it can be: both are to come from one kernel that it allows."""
    attempts, licensed = [Attempt(frozenset()), Attempt(_EXACT)], Licensed()
    if Grant.CONTRACT in numerics:
        licensed = Licensed(contracted=_Everything())
        attempts.append(Attempt(_EXACT | {Rule.CONTRACT}, licensed, licensed))
    if Grant.FTZ in numerics:
        licensed = licensed._replace(removed=_Everything())
        attempts.append(Attempt(attempts[-1].allowed | _FLUSHING, licensed, licensed))
    return [*attempts, Attempt(attempts[-1].allowed | {Rule.CACHE_HINT, Rule.MEANING}, licensed, licensed)]


def _changes_hints(edit: Edit) -> bool:
    sources = edit.original.instructions
    kept = (step for step in edit.intent.steps if step.origin in range(len(sources)))
    return any(hints_of(step.operation) != hints_of(sources[step.origin or 0].operation) for step in kept)


def _new_fused(edit: Edit, candidate: Kernel) -> frozenset[int]:
    """The fused multiply-adds that were not there before. A false origin can only make the proof fail."""
    sources = edit.original.instructions
    kept = {
        index
        for index, step in enumerate(edit.intent.steps)
        if step.origin in range(len(sources)) and sources[step.origin or 0].operation.opcode in FUSED
    }
    fused = (index for index, each in enumerate(candidate.instructions) if each.operation.opcode in FUSED)
    return frozenset(fused) - kept


def _removed_choices(edit: Edit) -> frozenset[int]:
    """The original's guarded arithmetic and selections that are gone, or choose no longer. Again a claim."""
    kept = {step.origin for step in edit.intent.steps if _chooses(step.operation)}
    choices = (index for index, each in enumerate(edit.original.instructions) if _chooses(each.operation))
    return frozenset(choices) - kept


def _chooses(operation: Operation) -> bool:
    if operation.opcode == "FSEL":
        return operation.operands[3].registers != (PT,)
    return operation.opcode in ("FMUL", "FADD") and operation.guarded
