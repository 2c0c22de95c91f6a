"""Control flow as the warp sees it, for what belongs to the warp: uniform registers and scoreboards.

After a divergent branch, some threads are parked while others run. The warp may change sides wherever the
running threads wait, yield or exit, until they join: at a BSYNC set up before the branch, or a WARPSYNC.ALL.
"""

from typing import NamedTuple

from sass2mlir.graphs import reach
from sass2mlir.isa.operation import Operation
from sass2mlir.isa.registers import FILE_OF, UNIFORM_REGISTERS, File
from sass2mlir.kernel.flow import control_flow
from sass2mlir.kernel.liveness import live_before, liveness
from sass2mlir.kernel.model import Kernel
from sass2mlir.kernel.outline import Outline
from sass2mlir.kernel.uniformity import varying_exits

_PARKING = frozenset(
    ("", "BAR", "BPT", "BREAK", "BSYNC", "ENDCOLLECTIVE", "EXIT", "NANOSLEEP", "SYNCS", "WARPSYNC", "YIELD")
)
_MARKERS = _PARKING | {"BSSY", "BMOV"}
# Divergence makes values vary, which makes more divergence. After so many rounds, every branch may diverge.
_ROUNDS = 4


class Region(NamedTuple):
    """Blocks that may run while other threads of the warp are parked."""

    blocks: tuple[int, ...]
    parks: tuple[int, ...]  # the instructions after which the running threads may give way
    resumes: tuple[int, ...]  # the instructions at which parked threads go on


def divergent_regions(kernel: Kernel) -> tuple[Region, ...]:
    """Use as `kernel.analysis(divergent_regions)`. They are disjoint. Elsewhere the warp is together."""
    return _Divergence(kernel).regions()


def parked_uniforms(kernel: Kernel) -> tuple[int, ...]:
    """By block, the uniform registers that parked threads may still read. A write to one is seen by them."""
    masks = [0] * len(kernel.analysis(control_flow).blocks)
    for region in kernel.analysis(divergent_regions):
        mask = _uniforms_live_at(kernel, set(region.resumes))
        for block in region.blocks:
            masks[block] = mask
    return tuple(masks)


def _uniforms_live_at(kernel: Kernel, points: set[int]) -> int:
    flow, live_out = kernel.analysis(control_flow), kernel.analysis(liveness).live_out
    mask = 0
    for number in {flow.block_of[index] for index in points}:
        block, live = flow.blocks[number], live_out[number]
        for index in reversed(range(block.start, block.end)):
            live = live_before(kernel.instructions[index].operation.effects, live)
            if index in points:
                mask |= live
    return mask & UNIFORM_REGISTERS


def _barriers(operation: Operation) -> int:
    """The convergence barriers that an instruction names, as a register mask."""
    named = (register for operand in operation.operands for register in operand.registers)
    return sum({1 << register for register in named if FILE_OF[register] is File.B})


class _Divergence:
    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self.flow = kernel.analysis(control_flow)
        self.outline = kernel.analysis(Outline)
        self.operations = self.outline.operations
        self.markers: list[list[int]] = [[] for _ in self.flow.blocks]
        # A barrier that threads may break out of, or that is saved and restored, is not relied on.
        self.unreliable = 0
        for index, operation in enumerate(self.operations):
            if operation.opcode in _MARKERS or (operation.opcode == "CALL" and "ABS" in operation.modifiers):
                self.markers[self.flow.block_of[index]].append(index)
                if operation.opcode in ("BREAK", "BMOV") or (
                    operation.opcode == "BSSY" and operation.guarded
                ):
                    self.unreliable |= _barriers(operation)
        self.armed = self._armed_barriers()

    def regions(self) -> tuple[Region, ...]:
        forks = {block for block in self.flow.order if self._may_fork(block)}
        apart: dict[int, set[int]] = {}
        for _ in range(_ROUNDS if forks else 0):
            diverging = forks & varying_exits(self.kernel, apart)
            grown = self._spread(diverging)
            if grown.keys() == apart.keys():
                return self._group(grown, diverging)
            apart = grown
        return self._group(self._spread(forks), forks)

    def _may_fork(self, block: int) -> bool:
        """A RET is no fork: threads that called together return together."""
        local = len(set(self.outline.successors[block])) > 1
        return local or (block in self.outline.callees and len(self.flow.blocks[block].successors) > 1)

    def _armed_barriers(self) -> dict[int, int]:
        """By block, the barriers that are set up and not yet waited for at its end, on every path."""
        armed_in = dict.fromkeys(self.outline.routines, 0)
        armed_out = {}
        pending = list(armed_in)
        while pending:
            block = pending.pop()
            armed = armed_in[block]
            for index in self.markers[block]:
                operation = self.operations[index]
                if operation.opcode == "BSSY":
                    armed |= _barriers(operation) & ~self.unreliable
                elif operation.opcode == "BSYNC":
                    armed &= ~_barriers(operation)
            armed_out[block] = armed
            for successor in self.outline.successors[block]:
                if armed_in.get(successor, -1) & ~armed:
                    armed_in[successor] = armed_in.get(successor, -1) & armed
                    pending.append(successor)
        return armed_out

    def _spread(self, forks: set[int]) -> dict[int, set[int]]:
        """Each block that runs while the warp is apart, to the blocks that share a divergence with it."""
        flow, outline = self.flow, self.outline
        links: dict[int, set[int]] = {}
        pending = [
            (side, self.armed[fork], flow.blocks[fork].successors[0])
            for fork in forks
            for side in flow.blocks[fork].successors
        ]
        seen = set()
        while pending:
            block, joining, neighbour = pending.pop()
            links.setdefault(block, set()).add(neighbour)
            links.setdefault(neighbour, set()).add(block)
            if (block, joining) in seen:
                continue
            seen.add((block, joining))
            if joining < 0:  # in a callee of diverged threads, whose caller goes on by its own edge
                onward = (*outline.successors[block], *outline.callees.get(block, ()))
                pending += [(successor, joining, block) for successor in onward]
            elif not any(self._joins(self.operations[index], joining) for index in self.markers[block]):
                pending += [(successor, joining, block) for successor in outline.successors[block]]
                pending += [(callee, -1, block) for callee in outline.callees.get(block, ())]
                if self.operations[outline.last(block)].opcode == "RET":
                    pending += [
                        (site, self.armed.get(site - 1, 0), block) for site in flow.blocks[block].jumps
                    ]
        return links

    def _joins(self, operation: Operation, barriers: int) -> bool:
        if operation.opcode == "BSYNC":
            return not operation.guarded and bool(_barriers(operation) & barriers)
        return operation.opcode == "WARPSYNC" and operation.modifiers == ("ALL",) and not operation.guarded

    def _group(self, links: dict[int, set[int]], forks: set[int]) -> tuple[Region, ...]:
        regions = []
        taken: set[int] = set()
        sides = {side for fork in forks for side in self.flow.blocks[fork].successors}
        for first in sorted(links):
            if first not in taken:
                blocks = reach([first], links.__getitem__)
                taken |= blocks
                regions.append(self._region(sorted(blocks), forks, sides))
        return tuple(regions)

    def _region(self, blocks: list[int], forks: set[int], sides: set[int]) -> Region:
        parks = {self.outline.last(block) for block in blocks if block in forks}
        resumes = {self.flow.blocks[block].start for block in blocks if block in sides}
        for number in blocks:
            block = self.flow.blocks[number]
            for index in self.markers[number]:
                if self.operations[index].opcode not in ("BSSY", "BMOV"):
                    parks.add(index)
                    if index + 1 < block.end or block.falls_through:
                        resumes.add(index + 1)
        return Region(tuple(blocks), tuple(sorted(parks)), tuple(sorted(resumes)))
