"""The operand reuse cache. It has an entry for each source slot and register bank, tagged with a register.

The FP64 and tensor pipes have a second cache, with one entry for each slot. data/h100_reuse.txt shows which
reads find an entry on an H100, and which empty it.
"""

import functools
from typing import NamedTuple

from sass2mlir.isa.codec import reuse_slots
from sass2mlir.isa.operation import Operation
from sass2mlir.isa.registers import FILE_OF, File
from sass2mlir.isa.timing.units import unit_of

_BANKS = 2  # even and odd registers
_SLOTS = 4
_EVEN_BITS = File.R.mask // 0b11
_SECOND_CACHE = frozenset(("dmma", "double", "halfmma"))  # and the matrix units


class Slot(NamedTuple):
    """One operand's way through the cache."""

    flag: int  # its bit of `Control.reuse`, as a mask
    entries: int  # a mask of the entries that reading it replaces or empties
    registers: int

    def by_bank(self) -> list["Slot"]:
        """The parts that last apart: a read of one bank leaves the other half of a pair in the cache."""
        banks = (_EVEN_BITS << bank for bank in range(_BANKS))
        return [Slot(self.flag, self.entries & b, self.registers & b) for b in banks if self.registers & b]


@functools.lru_cache(maxsize=1 << 17)
def slots_of(operation: Operation) -> tuple[Slot, ...]:
    numbers = reuse_slots(operation)
    unit = unit_of(operation.opcode, operation.modifiers)
    base = _SLOTS if unit and (unit.matrix or unit.name in _SECOND_CACHE) else 0
    slots = []
    for first, width, operand in operation.effects.uses:
        if operand >= 0 and (number := numbers[operand]) is not None and FILE_OF[first] is File.R:
            banks = 0b11 if width > 1 or base else 1 << first % _BANKS
            slots.append(Slot(1 << number, banks << _BANKS * (base + number), ((1 << width) - 1) << first))
    return tuple(slots)
