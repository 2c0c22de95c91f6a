"""No scoreboard can wait for a wgmma. It holds its registers from the fence before it until it retires."""

from collections.abc import Iterator

from sass2mlir.codegen.allocation.points import block_points, points, read_point
from sass2mlir.codegen.blocks import predecessors_of
from sass2mlir.isa.control import Control
from sass2mlir.isa.operation import Operation
from sass2mlir.isa.timing.counters import GROUPS, counted_wait, signals
from sass2mlir.kernel.intent import Intent, Step

_MOST_GROUPS = 8  # WARPGROUP.DEPBAR can leave at most seven in flight


def wgmma_spans(intent: Intent) -> Iterator[tuple[Step, int]]:
    """Each wgmma, with the points at which it holds its registers."""
    predecessors = predecessors_of(intent)
    for number, block in enumerate(intent.blocks):
        for index in range(block.start, block.end):
            if _is_wgmma(intent.steps[index].operation):
                before = _since_fence(intent, predecessors, number, index)
                yield intent.steps[index], before | _until_retired(intent, number, index)


def _since_fence(intent: Intent, predecessors: tuple[tuple[int, ...], ...], number: int, index: int) -> int:
    where, pending, seen = 0, [(number, index)], set[int]()
    while pending:
        number, end = pending.pop()
        indices = reversed(range(intent.blocks[number].start, end))
        fence = next((index for index in indices if _is_fence(intent.steps[index].operation)), None)
        first = block_points(intent, number)[0] if fence is None else read_point(number, fence)
        where |= points(first, read_point(number, end) - 1)
        if fence is None:
            pending += [
                (other, intent.blocks[other].end) for other in predecessors[number] if other not in seen
            ]
            seen.update(predecessors[number])
    return where


def _until_retired(intent: Intent, number: int, index: int) -> int:
    where, pending, seen = 0, [(number, index, 0)], set[tuple[int, int, int]]()
    while pending:
        number, start, commits = pending.pop()
        block, end = intent.blocks[number], start
        while end < block.end and not _retires(intent.steps[end].operation, commits):
            commits, end = min(commits + _commits(intent.steps[end].operation), _MOST_GROUPS), end + 1
        where |= points(read_point(number, start) - 1, read_point(number, end))
        if end == block.end:
            onward = {(edge.block, intent.blocks[edge.block].start, commits) for edge in block.edges} - seen
            seen |= onward
            pending += onward
    return where


def _is_wgmma(operation: Operation) -> bool:
    return operation.opcode.endswith("GMMA")


def _is_fence(operation: Operation) -> bool:
    return operation.opcode == "WARPGROUP" and "ARRIVE" in operation.modifiers and not operation.guarded


def _commits(operation: Operation) -> bool:
    return _is_wgmma(operation) and bool(signals(operation, Control())[1] >> GROUPS)


def _retires(operation: Operation, commits: int) -> bool:
    wait = counted_wait(operation) if operation.opcode == "WARPGROUP" else None
    return wait is not None and not operation.guarded and commits > wait.allowed
