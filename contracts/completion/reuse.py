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
                for part in slot.by_bank() if slot.flag & control.reuse else ():
                    if finding := _follow(code, index, part):
                        yield finding


def _follow(code: Code, first: int, cached: Slot) -> Verdict | None:
    """Go to the read that ends the entry's life, on every path."""
    pending, seen = [(first, 0)], set()
    while pending:
        index, stale = pending.pop()
        stale |= code.profiles[index].writes & cached.registers
        for later in code.after(index):
            slots = slots_of(code.operations[later])
            for slot in slots if stale else ():
                if slot.flag == cached.flag and slot.registers & stale:
                    # That the two caches are apart was measured for a few opcodes only, so it proves nothing.
                    judge = violated if slot.entries & cached.entries else unknown
                    reason = f"{code.profiles[later].name} may take {names(stale)} from the reuse cache"
                    cause = f"it was overwritten after {code.profiles[first].name} put it there"
                    return judge(f"{reason}, but {cause}", first, later)
            if (later, stale) not in seen and not any(slot.entries & cached.entries for slot in slots):
                seen.add((later, stale))
                pending.append((later, stale))
    return None
