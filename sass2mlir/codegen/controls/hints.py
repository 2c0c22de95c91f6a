"""Yield and reuse flags. They decide speed, and a stale reuse flag gives a wrong result."""

from sass2mlir.codegen.controls.listing import Listing, Style
from sass2mlir.codegen.machine import LONGEST_TURN
from sass2mlir.codegen.reuse import paying_flags
from sass2mlir.isa.codec import control_fault
from sass2mlir.isa.control import MAX_STALL_WITHOUT_YIELD
from sass2mlir.isa.timing.units import BRANCH


def assign_hints(listing: Listing, style: Style) -> None:
    for number in listing.order:
        _assign_yields(listing, number, style)
        _assign_reuse(listing, listing.spans[number])


def _assign_reuse(listing: Listing, span: range) -> None:
    for index, flags in paying_flags(span, listing.controls, listing.next_readers[span.start : span.stop]):
        if flags and not control_fault(
            listing.operations[index], listing.controls[index]._replace(reuse=flags)
        ):
            listing.change(index, reuse=flags)


def _assign_yields(listing: Listing, number: int, style: Style) -> None:
    turn, has_matrices = 0, listing.has_matrices(number)
    for index in listing.spans[number]:
        stall, unit, was = (
            listing.controls[index].stall,
            listing.profiles[index].unit,
            listing.inherited[index],
        )
        turn += stall
        if listing.is_unmodelled[index] or unit is BRANCH:
            yields = was.yields
        elif has_matrices or unit.variable:
            yields = False
        else:
            is_reused = stall <= unit.interval and index + 1 in listing.next_readers[index].values()
            is_due = stall == style.patience - 1 and stall > 1 and turn >= LONGEST_TURN
            yields = (stall >= style.patience or is_due) and not is_reused
        yields = yields or not 0 < stall <= MAX_STALL_WITHOUT_YIELD
        listing.change(index, yields=yields, reuse=was.reuse if was.yields and yields else 0)
        if yields:
            turn = 0
