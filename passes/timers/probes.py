"""The instructions that count, and those that store the counts.

A region's cycles are one sum: the clock is taken off it on the way in, and added on the way out.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import TypeAlias

from sass2mlir.binary.function import PARAMETERS
from sass2mlir.isa.control import Control
from sass2mlir.isa.operation import Operation
from sass2mlir.isa.registers import Register
from sass2mlir.launch.model import Launch
from sass2mlir.launch.sidecar.model import READING_BYTES
from sass2mlir.passes.carrying import instruction
from sass2mlir.passes.timers.spare import Spare

Code: TypeAlias = Iterator[tuple[Operation, Control]]

_CLOCK = 8  # cycles from a read of the clock to its use. ptxas leaves 7
_BRANCH = 5  # the least stall of one
_RESULT = 6  # from arithmetic to any use
_ISSUE = 2
_SETTLED = 10  # from any probe to a store, or to a callee that may read every register
_DESCRIPTOR = 0x208  # of global memory, in bank 0
# From the slowest to the fastest: an index, and where bank 0 has its extent.
_AXES = tuple(
    (f"SR_{index}.{'XYZ'[axis]}", shape, axis, extents + 4 * axis)
    for index, shape, extents in (("CTAID", "grid", 0xC), ("TID", "block", 0x0))
    for axis in (2, 1, 0)
)


class Probes:
    def __init__(self, spare: Spare, parameter: int, launches: Sequence[Launch], calls_outside: bool) -> None:
        self._spare, self._parameter, self._calls_outside = spare, parameter, calls_outside
        self._reading, self._thread = spare.scratch, spare.scratch + 1
        axes = [each for each in _AXES if any(getattr(own, each[1])[each[2]] > 1 for own in launches)]
        self._axes = axes or [_AXES[-1]]
        self._stall = _SETTLED if calls_outside else _ISSUE

    def opening(self) -> Code:
        """Its waits are over before the kernel's first instruction."""
        for counts in self._spare.counts:
            yield _line("CS2R {}, SRZ", counts, stall=_SETTLED if self._calls_outside else _RESULT)
        if not self._calls_outside:
            yield from self._numbering()

    def clock(self) -> Code:
        yield _line("CS2R.32 {}, SR_CLOCKLO", self._reading, stall=_CLOCK)

    def clock_before(self, branch: Control) -> Code:
        """It takes the waits that the branch is about to make, since those belong to the region."""
        yield _line("CS2R.32 {}, SR_CLOCKLO", self._reading, stall=_CLOCK - _BRANCH, wait=branch.wait)

    def entering(self, regions: Iterable[int]) -> Code:
        return self._adding("-{}", 0, regions)

    def leaving(self, regions: Iterable[int]) -> Code:
        return self._adding("{}", 0, regions)

    def passing(self, regions: Iterable[int]) -> Code:
        return self._adding("0x1", 1, regions)

    def closing(self) -> Code:
        """Each thread stores its own counts, and exits."""
        spare = self._spare
        if self._calls_outside:  # no address rests on what such a callee leaves alone
            yield from self._numbering()
        yield _line(f"ULDC.64 {{}}, c[0x0][{_DESCRIPTOR:#x}]", spare.descriptor)
        yield _line(f"ULDC.64 {{}}, c[0x0][{PARAMETERS + self._parameter:#x}]", spare.buffer)
        yield _line(f"MOV {{}}, {READING_BYTES * len(spare.counts):#x}", self._reading, stall=_RESULT)
        address = spare.scratch, self._thread, self._reading, spare.buffer
        yield _line("IMAD.WIDE.U32 {}, {}, {}, {}", *address, stall=_SETTLED)
        for number, counts in enumerate(spare.counts):
            store = f"STG.E.64 desc[{{}}][{{}}.64+{READING_BYTES * number:#x}], {{}}"
            yield _line(store, spare.descriptor, spare.scratch, counts)
        yield _line("EXIT", stall=_BRANCH)

    def _adding(self, addend: str, word: int, regions: Iterable[int]) -> Code:
        for number in sorted(regions):
            total = self._spare.counts[number] + word
            yield _line(f"IADD3 {{}}, {{}}, {addend}, RZ", total, total, self._reading, stall=self._stall)

    def _numbering(self) -> Code:
        """The thread's number in the grid, by Horner's rule. An axis that no launch has is left out."""
        thread, term, board = self._thread, self._reading, self._spare.board
        (slowest, *_), *others = self._axes
        yield _line(f"S2R {{}}, {slowest}", thread, write=board)
        for index, _, _, extent in others:
            yield _line(f"LDC {{}}, c[0x0][{extent:#x}]", term, write=board)
            yield _line("IMAD {}, {}, {}, RZ", thread, thread, term, stall=_RESULT, wait=1 << board)
            yield _line(f"S2R {{}}, {index}", term, write=board)
            yield _line("IADD3 {}, {}, {}, RZ", thread, thread, term, stall=_RESULT, wait=1 << board)
        if not others:
            yield _line("MOV {}, {}", thread, thread, stall=_RESULT, wait=1 << board)


def _line(
    template: str, *registers: Register, stall: int = _ISSUE, write: int | None = None, wait: int = 0
) -> tuple[Operation, Control]:
    return instruction(template, *registers), Control(stall, False, write, None, wait)
