"""The cycles that instructions take of pipes and register banks, by the measured model (docs/timing.md)."""

import functools
from collections.abc import Sequence

from sass2mlir.isa.operation import Operation
from sass2mlir.isa.registers import File
from sass2mlir.isa.timing.measured import BANKS, pipe_of, read_banks
from sass2mlir.isa.timing.slots import Slot, slots_of
from sass2mlir.isa.timing.units import WGMMA, unit_of
from sass2mlir.kernel.model import Instruction
from sass2mlir.profile.model import Counts

ISSUE, _MEMORY = "issue", "memory"
_WAVEFRONT_CYCLES, _SECTOR_CYCLES = 4, 1  # the four schedulers share 128 bytes a cycle
_SHARED_ONLY = ("ATOMS", "LDS", "LDSM", "STS", "STSM")


def enabled_warps(counts: Counts) -> int:
    """At most so many had a lane whose guard held. The others read no register, and access no memory."""
    return min(counts.warps, counts.enabled) if counts.lanes else counts.warps


def pipe_cycles(operation: Operation, counts: Counts, bank_cycles: int) -> dict[str, int]:
    """For all its executions."""
    cycles = {ISSUE: counts.warps + bank_cycles}
    for name, interval in _occupied(operation):
        cycles[name] = interval * (enabled_warps(counts) if name == _MEMORY else counts.warps)
    if counts.wavefronts or counts.sectors:
        cycles[_MEMORY] = max(
            0 if operation.opcode in _SHARED_ONLY else cycles.get(_MEMORY, 0),
            counts.wavefronts.actual * _WAVEFRONT_CYCLES if counts.wavefronts else 0,
            counts.sectors.actual * _SECTOR_CYCLES if counts.sectors else 0,
        )
    return {name: number for name, number in cycles.items() if number}


@functools.lru_cache(maxsize=1 << 16)
def _occupied(operation: Operation) -> tuple[tuple[str, int], ...]:
    if not operation.known:
        return ()
    if unit_of(operation.opcode, operation.modifiers) == WGMMA:
        # Not probed. At the H100's peak rate, a warp's 16 rows take a cycle for every two columns.
        shape = next(modifier for modifier in operation.modifiers if modifier.startswith("64x"))
        return (("tensor", int(shape.split("x")[1]) // 2),)
    name, interval = pipe_of(operation)
    if operation.opcode == "LDS" and not operation.effects.read_mask & File.R.mask:  # a broadcast
        interval = max(interval // 2, _WAVEFRONT_CYCLES)
    if name == "imad":  # one of the two halves of fp32
        return (name, interval), ("fp32", interval // 2)
    if name == "half":  # both of them
        return ("fp32", interval), ("imad", interval)
    return () if name == ISSUE else ((name, interval),)


def bank_delays(instructions: Sequence[Instruction]) -> list[int]:
    """The issue cycles that each one loses, when they run in this order and other warps hide their stalls.

    A delay is charged to the last instruction that read a bank more than once.
    """
    delays, culprit = [0] * len(instructions), 0
    cached: dict[int, int] = {}  # from an entry of the reuse cache to its registers
    ready, free = 0, [0] * BANKS
    for index, (operation, control, _) in enumerate(instructions):
        missed = [0] * BANKS
        for bank, slot in _banked_reads(operation):
            if cached.get(slot.entries) != slot.registers:
                missed[bank] |= slot.registers
            cached[slot.entries] = slot.registers if slot.flag & control.reuse else 0
        if control.yields or control.stall > 1:  # another warp has its turn
            cached.clear()
        reads = [registers.bit_count() for registers in missed]
        cycle, free = read_banks(ready, free, reads)
        delays[culprit] += cycle - ready
        ready, culprit = cycle + 1, index if max(reads) > 1 else culprit
    return delays


@functools.lru_cache(maxsize=1 << 16)
def _banked_reads(operation: Operation) -> tuple[tuple[int, Slot], ...]:
    """Empty for an instruction that reads later, or whose interval already pays for its reads."""
    unit = unit_of(operation.opcode, operation.modifiers)
    if unit is None or unit.variable or unit.matrix:
        return ()
    parts = (part for slot in slots_of(operation) for part in slot.by_bank())
    return tuple(((part.registers.bit_length() - 1) % BANKS, part) for part in parts)
