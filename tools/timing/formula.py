"""The cycles that FP32 code takes when other warps hide its stalls: only issue slots and banks are left."""

from collections.abc import Sequence

from sass2mlir.isa.timing.measured import BANKS, read_banks
from sass2mlir.isa.timing.slots import slots_of
from tools.timing.listing import Line

_TRIPS_TO_SETTLE = 3


def cycles_per_trip(loop: Sequence[Line]) -> int:
    cached: dict[int, int] = {}  # from an entry to its register
    ready, start, free = 0, 0, [0] * BANKS
    for _ in range(_TRIPS_TO_SETTLE):
        start = ready
        for operation, control in loop:
            missed = set()
            for slot in slots_of(operation):
                if cached.get(slot.entries) != slot.registers:
                    missed.add(slot.registers.bit_length() - 1)
                cached[slot.entries] = slot.registers if slot.flag & control.reuse else 0
            if control.yields or control.stall > 1:  # another warp has its turn
                cached.clear()
            reads = [sum(register % BANKS == bank for register in missed) for bank in range(BANKS)]
            cycle, free = read_banks(ready, free, reads)
            ready = cycle + 1
    return ready - start
