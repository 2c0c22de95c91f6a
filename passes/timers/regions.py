"""The instructions of each region. A region lies in one routine, and is charged with what that calls."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from sass2mlir.errors import RefusalError
from sass2mlir.graphs import reach
from sass2mlir.isa.operation import WORD_BYTES
from sass2mlir.kernel.model import Kernel
from sass2mlir.kernel.nests import loops_of
from sass2mlir.kernel.outline import Outline
from sass2mlir.kernel.transfers import refusal
from sass2mlir.passes.timers import KERNEL, LOOPS


class Region(NamedTuple):
    name: str
    head: int  # each run of this instruction is a pass
    members: frozenset[int]


def regions_of(kernel: Kernel, wanted: Iterable[str | range]) -> list[Region]:
    regions = [region for each in wanted for region in _regions(kernel, each)]
    if not regions:
        raise RefusalError("it has no loop to time")
    outline = kernel.analysis(Outline)
    for region in regions:
        _require_closed(outline, region)
    # The counts are stored at an exit, so they must be whole there, and storing them is charged to no region.
    exits = {index for index, operation in enumerate(outline.operations) if operation.opcode == "EXIT"}
    return [region._replace(members=region.members - exits) for region in regions]


def _regions(kernel: Kernel, wanted: str | range) -> Iterator[Region]:
    outline = kernel.analysis(Outline)
    if isinstance(wanted, range):
        yield _between(outline, wanted)
    elif wanted == KERNEL:
        yield Region(KERNEL, 0, _instructions(outline, outline.body(0)))
    elif wanted == LOOPS:
        for header, body, _ in kernel.analysis(loops_of):
            members = _instructions(outline, body)
            yield Region(f"loop {_spell(min(members), max(members))}", outline.spans[header][0], members)


def _between(outline: Outline, span: range) -> Region:
    name, count = _spell(span[0], span[-1]), len(outline.operations)
    if span[-1] >= count:
        raise RefusalError(f"the region {name} reaches past its last instruction, at {_spell(count - 1)}")
    bodies = (body for body in map(outline.body, outline.routines) if outline.block_of[span[0]] in body)
    if (body := next(bodies, None)) is None:
        raise refusal(f"the region {name} begins where no thread can come", span[0])
    return Region(name, span[0], _instructions(outline, body).intersection(span))


def _require_closed(outline: Outline, region: Region) -> None:
    """A probe at an exit must know which regions are open, and in a callee that depends on the caller."""
    blocks = {outline.block_of[index] for index in region.members}
    called = [
        callee
        for block in blocks
        if outline.last(block) in region.members
        for callee in outline.callees.get(block, ())
    ]
    for routine in reach(called, outline.called_from):
        if not blocks.isdisjoint(outline.body(routine)):
            raise refusal(f"the region {region.name} may call itself", region.head)
        for last in map(outline.last, outline.body(routine)):
            if outline.operations[last].opcode == "EXIT":
                raise refusal(f"a thread may exit in a function that the region {region.name} calls", last)


def _instructions(outline: Outline, blocks: Iterable[int]) -> frozenset[int]:
    return frozenset(index for block in blocks for index in range(*outline.spans[block]))


def _spell(*indices: int) -> str:
    return "-".join(hex(index * WORD_BYTES) for index in indices)
