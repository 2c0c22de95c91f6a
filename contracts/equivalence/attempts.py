"""The sets of rules with which a proof is tried: the fewest first, so that it lists only what it may need."""

from collections.abc import Iterator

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
    if removed:
        sets = [everything]
    elif contracted:
        sets = [everything - {Rule.COPY}, everything]
    else:
        sets = [frozenset(), everything]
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


def with_store_hints(attempts: list[Attempt], a: Kernel, b: Kernel) -> list[Attempt]:
    """A store with another hint is another effect, and no attempt follows one that finds effects amiss."""
    if _store_hints(a) == _store_hints(b):
        return attempts
    return [attempt._replace(allowed=attempt.allowed | {Rule.CACHE_HINT}) for attempt in attempts]


def _store_hints(kernel: Kernel) -> list[frozenset[str]]:
    return [hints_of(operation) for operation, _, _ in kernel.instructions if operation.opcode == "STG"]


def _kept(edit: Edit) -> Iterator[tuple[int, Operation, Operation]]:
    """Each step that claims an origin: its index, what it was, and what it is."""
    sources = edit.original.instructions
    for index, step in enumerate(edit.intent.steps):
        if step.origin is not None and 0 <= step.origin < len(sources):
            yield index, sources[step.origin].operation, step.operation


def _changes_hints(edit: Edit) -> bool:
    return any(hints_of(old) != hints_of(new) for _, old, new in _kept(edit))


def _new_fused(edit: Edit, candidate: Kernel) -> frozenset[int]:
    """The fused multiply-adds that were not there before. A false origin can only make the proof fail."""
    kept = {index for index, old, _ in _kept(edit) if old.opcode in FUSED}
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
