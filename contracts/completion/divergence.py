"""Uniform registers belong to the warp, so one in flight is held against the parked threads too."""

from collections.abc import Iterator

from sass2mlir.contracts.completion.code import Code, code_of, names
from sass2mlir.contracts.verdict import Verdict, unknown
from sass2mlir.isa.registers import UNIFORM_REGISTERS
from sass2mlir.isa.timing.counters import signals
from sass2mlir.kernel.model import Kernel
from sass2mlir.kernel.warp import Region, divergent_regions, parked_uniforms


def findings(kernel: Kernel, code: Code) -> Iterator[Verdict]:
    for index in code.reachable:
        profile = code.profiles[index]
        # The warp enters as one, and finding where it diverges is costly: ask only at need.
        if (profile.held_reads | profile.held_writes) & UNIFORM_REGISTERS and _outlasts_its_run(code, index):
            region = kernel.analysis(_interleaving).get(code.flow.block_of[index])
            if region and (finding := _follow(code, index, region)):
                yield finding


def _interleaving(kernel: Kernel) -> dict[int, Region]:
    """By block, the regions whose sides may really take turns.

    The analysis must assume divergence wherever it cannot exclude it. But code that overwrites uniform
    registers which parked threads would still need was compiled for a warp that stays together.
    """
    code, parked = kernel.analysis(code_of), kernel.analysis(parked_uniforms)

    def overwrites(number: int) -> bool:
        block = code.flow.blocks[number]
        return any(profile.writes & parked[number] for profile in code.profiles[block.start : block.end])

    regions = (
        region for region in kernel.analysis(divergent_regions) if not any(map(overwrites, region.blocks))
    )
    return {block: region for region in regions for block in region.blocks}


def _release(code: Code, index: int) -> int:
    """The scoreboards whose wait ends the instruction's hold: its own, or else the next in its queue."""
    holder = code.profiles[index]
    is_result = bool(holder.held_writes & UNIFORM_REGISTERS)
    queue = holder.unit.write_queue if is_result else holder.unit.read_queue
    for later in range(index, code.flow.blocks[code.flow.block_of[index]].end if queue else index + 1):
        if code.profiles[later].unit is holder.unit:
            when_read, when_written = signals(code.operations[later], code.controls[later])
            if boards := when_written if is_result else when_read:
                return boards
    return 0


def _outlasts_its_run(code: Code, first: int) -> bool:
    """Whether the hold may last until a branch or a synchronization, which is where threads park."""
    if not code.flow.blocks[code.flow.block_of[first]].predecessors:
        return False
    boards, index = _release(code, first), first
    while index not in code.jumps and not code.profiles[index].orders:
        index += 1
        if code.controls[index].wait & boards:
            return False
    return True


def _follow(code: Code, first: int, region: Region) -> Verdict | None:
    """Follow the hold through the region, and from wherever its threads park to wherever others resume."""
    holder, boards = code.profiles[first], _release(code, first)
    blocks, parks = set(region.blocks), set(region.parks)
    pending, seen = [(first, False)], set()
    while pending:
        index, switched = pending.pop()
        onward = [(successor, switched) for successor in code.after(index)]
        if index in parks:
            onward += [(resume, True) for resume in region.resumes]
            parks = set()  # every park leads to the same places
        for place in onward:
            index, switched = place
            if place in seen or code.controls[index].wait & boards or code.flow.block_of[index] not in blocks:
                continue
            user = code.profiles[index]
            is_queued = holder.unit.write_queue and holder.unit.write_queue == user.unit.write_queue
            overwritten = 0 if is_queued else user.writes
            clash = user.reads & holder.held_writes | overwritten & (holder.held_writes | holder.held_reads)
            if switched and clash & UNIFORM_REGISTERS:
                reason = (
                    f"{user.name} may use {names(clash & UNIFORM_REGISTERS)} while {holder.name} holds it"
                )
                return unknown(f"{reason} for threads on another side of a branch", first, index)
            seen.add(place)
            pending.append(place)
    return None
