"""Control codes from scratch, for code whose order and registers are settled.

flights     what each instruction must wait for, as if there were a scoreboard for every one
obligations the waits that may order memory, which no register shows
boards      all those waits, on six scoreboards
stalls      the fixed latencies, and the pace of each pipe
hints       yield and reuse flags
"""

from collections.abc import Iterator

from sass2mlir.codegen.blocks import with_steps
from sass2mlir.codegen.controls.boards import assign_boards
from sass2mlir.codegen.controls.flights import Flights
from sass2mlir.codegen.controls.hints import assign_hints
from sass2mlir.codegen.controls.listing import Listing, Style
from sass2mlir.codegen.controls.stalls import Stalls
from sass2mlir.isa import codec
from sass2mlir.isa.control import MAX_STALL, MAX_STALL_WITHOUT_YIELD, Control
from sass2mlir.kernel.intent import Intent, Step
from sass2mlir.kernel.model import Kernel

__all__ = ["Style", "fresh_controls"]


def fresh_controls(source: Kernel, intent: Intent, style: Style = Style()) -> Intent:  # noqa: B008
    """Drops ptxas's idle instructions, and inserts a NOP where one stall is not enough.

    Raises RefusalError at an instruction whose timing is not modelled.
    """
    listing = Listing(source, intent)
    assign_boards(listing, Flights(listing, wait_at_once=style.is_serial))
    stalls = Stalls(listing, style)
    for index in listing.indices():
        listing.change(index, stall=min(stalls.after[index], MAX_STALL) if stalls.is_free(index) else 0)
    assign_hints(listing, style)
    blocks = listing.intent.blocks
    return with_steps(listing.intent, [list(_timed(listing, stalls, n)) for n in range(len(blocks))])


def _timed(listing: Listing, stalls: Stalls, number: int) -> Iterator[Step]:
    yield from _idle(stalls.before[number])
    for index in listing.spans[number]:
        yield listing.intent.steps[index].with_control(listing.controls[index])
        yield from _idle(stalls.after[index] - MAX_STALL if stalls.is_free(index) else 0)


def _idle(cycles: int) -> Iterator[Step]:
    for left in range(cycles, 0, -MAX_STALL):
        control = Control(min(left, MAX_STALL), yields=left > MAX_STALL_WITHOUT_YIELD)
        yield Step.inserted(codec.build("NOP", (), ())).with_control(control)
