"""WARPGROUP.ARRIVE comes between a wgmma and any earlier use of its registers by another instruction.

ptxas sometimes sinks a copy below the fence. Whether that is safe is not known, so a use is called wrong
only if some path has no fence before it either, since the start or the last drain.
"""

from collections.abc import Callable, Iterator
from operator import or_

from sass2mlir.contracts.completion.code import Code, names
from sass2mlir.contracts.dataflow import settle
from sass2mlir.contracts.verdict import Verdict, unknown, violated
from sass2mlir.isa.registers import File
from sass2mlir.isa.timing.counters import counted_wait
from sass2mlir.isa.timing.profile import Profile
from sass2mlir.isa.timing.units import WGMMA
from sass2mlir.kernel.flow import Block

_FENCE = "WARPGROUP.ARRIVE"
_BARE = 1 << File.R.mask.bit_length()  # in a mask: some path has had no fence since the start or a drain


def findings(code: Code) -> Iterator[Verdict]:
    if not any(profile.unit is WGMMA for profile in code.profiles):
        return
    unfenced, used = _before_each(code, _unfenced), _before_each(code, _used_while_bare)
    for index, mask in unfenced.items():
        profile = code.profiles[index]
        if profile.unit is not WGMMA:
            continue
        early, wrong = mask & profile.reads & File.R.mask, used[index] & File.R.mask
        if wrong & profile.writes and not wrong & early:
            held = names(wrong & profile.writes)
            yield violated(f"{profile.name} writes {held} with no {_FENCE} since the start or a use", index)
        elif early:
            judge, early = (violated, early & wrong) if early & wrong else (unknown, early)
            reason = f"{profile.name} reads {names(early)} with no {_FENCE} since the write"
            yield judge(reason, _writer(code, index, early), index)


def _before_each(code: Code, step: Callable[[Code, int, int], int]) -> dict[int, int]:
    """The mask that comes to each instruction, on any path."""
    masks = {}

    def through(block: Block, mask: int) -> int:
        for index in range(block.start, block.end):
            masks[index], mask = mask, step(code, index, mask)
        return mask

    settle(code.flow, dict.fromkeys(code.flow.entries, 0), through, or_)
    return masks


def _unfenced(code: Code, index: int, mask: int) -> int:
    return _after(code.profiles[index], mask)


def _used_while_bare(code: Code, index: int, mask: int) -> int:
    profile = code.profiles[index]
    if profile.name == _FENCE:
        return 0
    if index == 0:
        return _BARE | File.R.mask  # the first wgmma needs a fence in any case
    wait = profile.name == "WARPGROUP.DEPBAR" and not profile.guarded and counted_wait(code.operations[index])
    if wait and wait.allowed == 0:
        mask |= _BARE
    return mask | profile.reads | profile.writes if mask and profile.unit is not WGMMA else mask


def _after(profile: Profile, unfenced: int) -> int:
    if profile.name == _FENCE and not profile.guarded:
        return 0
    return unfenced if profile.unit is WGMMA else unfenced | profile.writes


def _writer(code: Code, reader: int, registers: int) -> int:
    """A write of these registers from which some path reaches the reader unfenced."""
    blocks, block_of = code.flow.blocks, code.flow.block_of
    pending, seen = [(block_of[reader], reader)], set[int]()
    while True:
        number, end = pending.pop()
        for index in reversed(range(blocks[number].start, end)):
            if _after(code.profiles[index], 0) & registers:
                return index
            if not _after(code.profiles[index], registers):
                break
        else:
            pending += [
                (other, blocks[other].end) for other in blocks[number].predecessors if other not in seen
            ]
            seen.update(blocks[number].predecessors)
