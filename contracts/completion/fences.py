"""WARPGROUP.ARRIVE comes between a wgmma and any earlier write of its registers by another instruction.

ptxas sometimes sinks a copy below the fence. Whether that is safe is not known, so only a kernel that has no
fence at all is called wrong.
"""

from collections.abc import Iterator

from sass2mlir.contracts.completion.code import Code, merge_forward, names
from sass2mlir.contracts.verdict import Verdict, unknown, violated
from sass2mlir.isa.registers import File
from sass2mlir.isa.timing.profile import Profile
from sass2mlir.isa.timing.units import WGMMA
from sass2mlir.kernel.flow import Block


def findings(code: Code) -> Iterator[Verdict]:
    if not any(profile.unit is WGMMA for profile in code.profiles):
        return
    judge = unknown if any(profile.name == "WARPGROUP.ARRIVE" for profile in code.profiles) else violated

    def through(block: Block, unfenced: int) -> int:
        for profile in code.profiles[block.start : block.end]:
            unfenced = _after(profile, unfenced)
        return unfenced

    for number, unfenced in merge_forward(code, through).items():
        block = code.flow.blocks[number]
        for index in range(block.start, block.end):
            profile = code.profiles[index]
            if profile.unit is WGMMA and (early := unfenced & profile.reads & File.R.mask):
                reason = f"{profile.name} reads {names(early)} with no WARPGROUP.ARRIVE since the write"
                yield judge(reason, _writer(code, index, early), index)
            unfenced = _after(profile, unfenced)


def _after(profile: Profile, unfenced: int) -> int:
    if profile.name == "WARPGROUP.ARRIVE" and not profile.guarded:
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
