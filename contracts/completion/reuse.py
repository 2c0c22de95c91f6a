"""Reuse flags. A flag keeps an operand in the cache, and a write to the register does not update the copy.

The entry lasts until the next read in the same slot and bank. A yield is not taken to empty it, since the
scheduler need not switch warps.
"""

from collections.abc import Iterator

from sass2mlir.contracts.completion.code import Code, names
from sass2mlir.contracts.verdict import Verdict, unknown, violated
from sass2mlir.isa.timing.slots import Slot, slots_of


def findings(code: Code) -> Iterator[Verdict]:
    for index in code.reachable:
        control = code.controls[index]
        if control.reuse and not control.yields:
            for slot in slots_of(code.operations[index]):
                if slot.flag & control.reuse and (finding := _follow(code, index, slot)):
                    yield finding


def _follow(code: Code, first: int, cached: Slot) -> Verdict | None:
    """Go to the read that ends the entry's life."""
    name, stale = code.profiles[first].name, 0
    index = first
    while index not in code.jumps:
        stale |= code.profiles[index].writes & cached.registers
        index += 1
        for slot in slots_of(code.operations[index]):
            if slot.flag == cached.flag and slot.registers & stale:
                # That the two caches are apart is inferred from ptxas's habits, so it proves nothing.
                judge = violated if slot.entries & cached.entries else unknown
                reason = f"{code.profiles[index].name} may take {names(stale)} from the reuse cache"
                return judge(f"{reason}, but it was overwritten after {name} put it there", first, index)
            if slot.entries & cached.entries:
                return None
    return unknown(f"{name} leaves {names(cached.registers)} in the reuse cache beyond its block", first)
