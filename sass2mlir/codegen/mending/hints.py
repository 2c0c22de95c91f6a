"""Yield and reuse flags, set as ptxas sets them. They decide speed, and a stale flag gives a wrong result."""

from sass2mlir.codegen.mending.draft import Draft
from sass2mlir.codegen.reuse import next_readers, paying_flags
from sass2mlir.isa.codec import control_fault
from sass2mlir.isa.control import MAX_STALL_WITHOUT_YIELD
from sass2mlir.isa.timing.units import BRANCH

# ptxas yields on an arithmetic stall of 3 or more and not on one of 1. On a stall of 2, it yields if the warp
# has run this many cycles without.
_LONGEST_TURN = 12


def assign_hints(draft: Draft) -> None:
    for span in draft.spans:
        _assign_yields(draft, span)
        if not draft.retimed.isdisjoint(span):
            _assign_reuse(draft, span)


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
            # The same bits are flags or a group code, by the yield.
            draft.change(index, yields=yields, reuse=0)
        if yields:
            turn = 0


def _assign_reuse(draft: Draft, span: range) -> None:
    """Near an edit, flag all that will be reused. Farther off, keep those flags that still will be."""
    readers = next_readers([draft.steps[index].operation for index in span], span.start)
    for index, flags in paying_flags(span, draft.controls, readers):
        control = draft.controls[index]
        flags &= -1 if index in draft.retimed else control.reuse
        if flags != control.reuse:
            is_legal = control_fault(draft.steps[index].operation, control._replace(reuse=flags)) is None
            draft.change(index, reuse=flags if is_legal else 0)
