"""The instructions that count, and those that store the counts.

A region's cycles are one sum: the clock is taken off it on the way in, and added on the way out.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from sass2mlir.binary.function import PARAMETERS
from sass2mlir.isa.control import Control
from sass2mlir.isa.operation import Operation
from sass2mlir.isa.registers import Register
from sass2mlir.kernel.model import Instruction
from sass2mlir.kernel.transfers import goes_on
from sass2mlir.launch.model import Launch
from sass2mlir.launch.sidecar.model import READING_BYTES
from sass2mlir.passes.carrying import instruction
from sass2mlir.passes.timers.spare import Spare

Code: TypeAlias = Iterator[tuple[Operation, Control]]

_CLOCK = 8  # cycles from a read of the clock to its use. ptxas leaves 7
_BRANCH = 5  # the least stall of a branch
_RESULT = 6  # from arithmetic to any use
_ISSUE = 2
_SETTLED = 10  # from any probe to a store, or to a callee that may read every register
_DESCRIPTOR = 0x208  # of global memory, in bank 0
_CYCLES, _PASSES = 0, 1  # the two registers of a region's counts


class _Axis(NamedTuple):
    index_name: str
    shape: str  # a field of a launch
    number: int
    extent: int  # where bank 0 has it


_AXES = tuple(  # from the slowest to the fastest
    _Axis(f"SR_{index}.{'XYZ'[number]}", shape, number, extents + 4 * number)
    for index, shape, extents in (("CTAID", "grid", 0xC), ("TID", "block", 0x0))
    for number in (2, 1, 0)
)


class Probes:
    def __init__(self, spare: Spare, parameter: int, launches: Sequence[Launch], calls_outside: bool) -> None:
        self._spare, self._parameter, self._calls_outside = spare, parameter, calls_outside
        axes = [each for each in _AXES if any(getattr(own, each.shape)[each.number] > 1 for own in launches)]
        self._axes = axes or [_AXES[-1]]

    def opening(self) -> Code:
        """Clears the counts. Its waits are over before the kernel's first instruction."""
        for counts in self._spare.counts:
            yield _line("CS2R {}, SRZ", counts, stall=_SETTLED)
        if not self._calls_outside:
            yield from self._locating(0)

    def clock(self, wait: int = 0) -> Code:
        yield _line("CS2R.32 {}, SR_CLOCKLO", self._spare.reading, stall=_CLOCK, wait=wait)

    def clock_before(self, branch: Control) -> Code:
        """It takes the waits that the branch is about to make, since those belong to the region."""
        yield _line("CS2R.32 {}, SR_CLOCKLO", self._spare.reading, stall=_CLOCK - _BRANCH, wait=branch.wait)

    def entering(self, regions: Iterable[int]) -> Code:
        return self._adding("-{}", _CYCLES, regions)

    def leaving(self, regions: Iterable[int]) -> Code:
        return self._adding("{}", _CYCLES, regions)

    def passing(self, regions: Iterable[int]) -> Code:
        return self._adding("0x1", _PASSES, regions)

    def closing(self, exit: Instruction, board: int) -> Code:
        """The threads that are about to exit store their counts. No branch parts them from the others."""
        spare, is_last = self._spare, not goes_on(exit.operation)
        yield _line("NOP", stall=_RESULT, wait=exit.control.wait)  # for its guard, and the last count
        if self._calls_outside:  # no address rests on what such a callee leaves alone
            yield from self._locating(board)
        for number, counts in enumerate(spare.counts):
            text = f"STG.E.64 desc[{{}}][{{}}.64+{READING_BYTES * number:#x}], {{}}"
            store = instruction(text, spare.descriptor, spare.address, counts, guard=exit.operation.guard)
            yield store, Control(_ISSUE, False, read_scoreboard=None if is_last else board)
        if not is_last:  # the others go on counting in these registers
            yield _line("NOP", wait=1 << board)

    def _adding(self, addend: str, word: int, regions: Iterable[int]) -> Code:
        stall = _SETTLED if self._calls_outside else _ISSUE
        for number in sorted(regions):
            total = self._spare.counts[number] + word
            yield _line(f"IADD3 {{}}, {{}}, {addend}, RZ", total, total, self._spare.reading, stall=stall)

    def _locating(self, board: int) -> Code:
        """The thread's number in the grid is by Horner's rule, over the axes that some launch has."""
        spare, wait = self._spare, 1 << board
        thread, term, stride = spare.reading, spare.address, READING_BYTES * len(spare.counts)
        yield _line(f"ULDC.64 {{}}, c[0x0][{_DESCRIPTOR:#x}]", spare.descriptor)
        yield _line(f"S2R {{}}, {self._axes[0].index_name}", thread, write=board)
        for axis in self._axes[1:]:
            yield _line(f"LDC {{}}, c[0x0][{axis.extent:#x}]", term, write=board)
            yield _line(f"S2R {{}}, {axis.index_name}", term + 1, write=board)
            yield _line("IMAD {}, {}, {}, {}", thread, thread, term, term + 1, stall=_RESULT, wait=wait)
        yield _line(f"LDC.64 {{}}, c[0x0][{PARAMETERS + self._parameter:#x}]", spare.address, write=board)
        widening = f"IMAD.WIDE.U32 {{}}, {{}}, {stride:#x}, {{}}"
        yield _line(widening, spare.address, thread, spare.address, stall=_SETTLED, wait=wait)


def _line(
    template: str, *registers: Register, stall: int = _ISSUE, write: int | None = None, wait: int = 0
) -> tuple[Operation, Control]:
    return instruction(template, *registers), Control(stall, False, write, None, wait)
