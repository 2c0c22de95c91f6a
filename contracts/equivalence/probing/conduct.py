"""What a probe may do: compute in registers that the source never names, jump, store, and exit."""

from collections.abc import Iterator

from sass2mlir.contracts.equivalence.probing.skeleton import Skeleton, is_unconditional
from sass2mlir.contracts.verdict import Verdict, violated
from sass2mlir.isa.operation import Operation
from sass2mlir.isa.registers import NAME_OF, File, registers_in
from sass2mlir.kernel.flow import control_flow
from sass2mlir.kernel.gatherings import gatherings
from sass2mlir.kernel.model import Kernel
from sass2mlir.kernel.outline import Outline
from sass2mlir.kernel.transfers import Way

_COMPUTING = frozenset(("CS2R", "IADD3", "IMAD", "LDC", "MOV", "NOP", "S2R", "ULDC"))
_JUMPING = frozenset(("BRA", "EXIT"))


def findings(walk: Skeleton) -> Iterator[Verdict]:
    taken, flow = _taken(walk.old), walk.new.analysis(control_flow)
    gathered = {index for stretch in walk.new.analysis(gatherings).values() for index in stretch}
    reached, opening = set(flow.order), _opening(walk)
    for at in walk.probes:
        operation, control, _ = walk.new.instructions[at]
        if operation.opcode == "NOP" and flow.block_of[at] not in reached:
            continue
        if not _is_harmless(operation):
            yield violated(f"this added {operation.opcode} is no plain computation, jump or store", at)
        for register in registers_in(operation.effects.write_mask & taken):
            yield violated(f"a probe writes {NAME_OF[register]}, which the source may use", at)
        before = walk.new.instructions[at - 1].control
        if at in gathered or (at and before.yields and before.reuse):
            yield violated("a probe parts instructions that the machine runs as one", at)
        # Before the source's first instruction nothing is in flight, and behind its last nothing is timed.
        if at in opening or walk.is_exit(end := walk.path(at)[-1]):
            continue
        if control.wait & ~walk.new.instructions[end].control.wait or not control.stall:
            yield violated("a probe waits where the source did not", at)
        if control[2:4] != (None, None):
            yield violated("a probe raises a scoreboard while the source is running", at)
    yield from _unfinished(walk, opening)


def _is_harmless(operation: Operation) -> bool:
    if operation.guarded or operation.spare:
        return False
    if operation.opcode in _JUMPING:
        return is_unconditional(operation)
    if operation.opcode == "LDC":  # with an index, it could fault
        return not operation.effects.reads
    return operation.opcode in _COMPUTING or operation[:2] == ("STG", ("E", "64"))


def _taken(source: Kernel) -> int:
    """Every predicate and barrier, and the registers that the source or a callee of it may use."""
    outside = set(source.analysis(Outline).indices(Way.OUTSIDE))
    taken = ~(File.R.mask | File.UR.mask)
    for index, (operation, _, _) in enumerate(source.instructions):
        if index in outside:
            taken |= File.R.mask & (1 << source.function.register_count) - 1
        else:
            taken |= operation.effects.read_mask | operation.effects.write_mask
    return taken


def _opening(walk: Skeleton) -> list[int]:
    """The probes that run once, before all else."""
    flow = walk.new.analysis(control_flow)
    first = flow.blocks[0]
    return [] if first.predecessors else list(range(min(first.end, *walk.origins)))


def _unfinished(walk: Skeleton, opening: list[int]) -> Iterator[Verdict]:
    raised: dict[int, int] = {}
    for at in opening:
        control = walk.new.instructions[at].control
        raised = {board: index for board, index in raised.items() if not control.wait >> board & 1}
        raised |= {board: at for board in control[2:4] if board is not None}
    for at in raised.values():
        yield violated("a probe raises a scoreboard, and leaves it for the source to wait on", at)
