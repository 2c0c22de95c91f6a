"""Yield and reuse flags, set as ptxas sets them. They decide speed, and a stale flag gives a wrong result."""

from sass2mlir.codegen.mending.draft import Draft
from sass2mlir.isa.codec import control_fault
from sass2mlir.isa.control import MAX_STALL_WITHOUT_YIELD
from sass2mlir.isa.timing.slots import Slot, slots_of
from sass2mlir.isa.timing.units import BRANCH

# ptxas yields on an arithmetic stall of 3 or more and not on one of 1. On a stall of 2, it yields if the warp
# has run this many cycles without.
_LONGEST_TURN = 12


def assign_hints(draft: Draft) -> None:
    for span in draft.spans:
        _assign_yields(draft, span)
        if not draft.retimed.isdisjoint(span):
            for index in span:
                _assign_reuse(draft, index, span.stop)


def _assign_yields(draft: Draft, span: range) -> None:
    turn = 0
    for index in span:
        control, profile = draft.controls[index], draft.profiles[index]
        turn += control.stall
        yields = control.yields
        if index in draft.retimed and not profile.orders and profile.unit is not BRANCH:
            is_arithmetic = not (profile.unit.variable or profile.unit.matrix)
            yields = is_arithmetic and (control.stall > 2 or (control.stall == 2 and turn >= _LONGEST_TURN))
        yields = yields or control.stall > MAX_STALL_WITHOUT_YIELD
        if yields != control.yields:
            draft.change(
                index, yields=yields, reuse=0
            )  # the same bits are flags or a group code, by the yield
        if yields:
            turn = 0


def _assign_reuse(draft: Draft, index: int, end: int) -> None:
    """Near an edit, flag all that will be reused. Farther off, keep those flags that still will be."""
    control, operation = draft.controls[index], draft.steps[index].operation
    candidates = -1 if index in draft.retimed else control.reuse
    if control.yields or not candidates:
        return
    flags = 0
    for slot in slots_of(operation):
        if slot.flag & candidates and _is_reused(draft, index, slot, end):
            flags |= slot.flag
    is_legal = control_fault(operation, control._replace(reuse=flags)) is None
    draft.change(index, reuse=flags if is_legal else 0)


def _is_reused(draft: Draft, first: int, cached: Slot, end: int) -> bool:
    """Whether the next read of this cache entry wants the same value, with no yield on the way."""
    for index in range(first, end - 1):
        if draft.profiles[index].writes & cached.registers or draft.controls[index].yields:
            return False
        for slot in slots_of(draft.steps[index + 1].operation):
            if slot.entries & cached.entries:
                return slot == cached
    return False
