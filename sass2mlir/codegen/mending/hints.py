"""Yield and reuse flags, set as ptxas sets them. They decide speed, and a stale flag gives a wrong result."""

from sass2mlir.codegen.machine import LONGEST_TURN
from sass2mlir.codegen.mending.worksheet import Worksheet
from sass2mlir.codegen.reuse import next_readers, paying_flags
from sass2mlir.isa.codec import control_fault
from sass2mlir.isa.control import MAX_STALL_WITHOUT_YIELD
from sass2mlir.isa.timing.units import BRANCH


def assign_hints(sheet: Worksheet) -> None:
    for span in sheet.spans:
        _assign_yields(sheet, span)
        if not sheet.retimed.isdisjoint(span):
            _assign_reuse(sheet, span)


def _assign_yields(sheet: Worksheet, span: range) -> None:
    turn = 0
    for index in span:
        control, profile = sheet.controls[index], sheet.profiles[index]
        turn += control.stall
        yields = control.yields
        if index in sheet.retimed and not profile.orders and profile.unit is not BRANCH:
            is_arithmetic = not (profile.unit.variable or profile.unit.matrix)
            yields = is_arithmetic and (control.stall > 2 or (control.stall == 2 and turn >= LONGEST_TURN))
        yields = yields or control.stall > MAX_STALL_WITHOUT_YIELD
        if yields != control.yields:
            # The same bits are flags or a group code, by the yield.
            sheet.change(index, yields=yields, reuse=0)
        if yields:
            turn = 0


def _assign_reuse(sheet: Worksheet, span: range) -> None:
    """Near an edit, flag all that will be reused. Farther off, keep those flags that still will be."""
    readers = next_readers([sheet.steps[index].operation for index in span], span.start)
    for index, flags in paying_flags(span, sheet.controls, readers):
        control = sheet.controls[index]
        flags &= -1 if index in sheet.retimed else control.reuse
        if flags != control.reuse:
            is_legal = control_fault(sheet.steps[index].operation, control._replace(reuse=flags)) is None
            sheet.change(index, reuse=flags if is_legal else 0)
