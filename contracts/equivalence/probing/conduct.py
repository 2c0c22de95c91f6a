"""What a probe may do: compute in registers that the source never names, jump, and store."""

from collections.abc import Iterator

from sass2mlir.contracts.equivalence.probing.skeleton import Skeleton
from sass2mlir.contracts.verdict import Verdict, violated
from sass2mlir.graphs import reach
from sass2mlir.isa.control import SCOREBOARDS
from sass2mlir.isa.operation import ALWAYS, Kind, Operation
from sass2mlir.isa.registers import NAME_OF, File, Register, registers_in
from sass2mlir.kernel.flow import control_flow
from sass2mlir.kernel.gatherings import gatherings
from sass2mlir.kernel.model import Kernel
from sass2mlir.kernel.outline import Outline
from sass2mlir.kernel.transfers import Way, goes_on

_COMPUTING = frozenset(("IADD3", "IMAD", "NOP", "S2R"))
_CS2R_SOURCES = ("SRZ", "SR_CLOCKLO")
_CONSTANT_BYTES = {(): 4, ("64",): 8}  # by the modifiers of a load


def findings(walk: Skeleton) -> Iterator[Verdict]:
    taken, flow = _taken(walk.old), walk.new.analysis(control_flow)
    gathered = {index for stretch in walk.new.analysis(gatherings).values() for index in stretch}
    reached = set(flow.order)
    for at in (each for each in walk.probes if flow.block_of[each] in reached):
        operation, before = walk.new.instructions[at].operation, walk.new.instructions[at - 1].control
        if not _is_harmless(operation):
            yield violated(f"this added {operation.opcode} is no plain computation, jump or store", at)
        for register in registers_in(operation.effects.write_mask & taken):
            yield violated(f"a probe writes {NAME_OF[register]}, which the source may use", at)
        # What one thread knows of it does not last while the rest of its warp runs the source.
        for register in registers_in(operation.effects.read_mask & taken & File.UR.mask):
            yield violated(f"a probe reads {NAME_OF[register]}, which the source may use in other lanes", at)
        if not walk.new.instructions[at].control.stall:
            yield violated("a probe waits for the pipelines to drain", at)
        if at in gathered or (at and before.yields and before.reuse):
            yield violated("a probe parts instructions that the machine runs as one", at)
    yield from _waits(walk)
    yield from _contested(walk)


def _is_harmless(operation: Operation) -> bool:
    if operation.spare:
        return False
    if operation.opcode == "BRA":  # with a condition, it could part a warp that the source keeps together
        return (operation.modifiers, operation.guard, operation.operands[0]) == ((), ALWAYS, ALWAYS)
    if operation.opcode in ("LDC", "ULDC"):
        return _cannot_fault(operation)
    if any(each.kind in (Kind.CONSTANT, Kind.BINDLESS) for each in operation.operands):
        return False
    if operation.opcode == "CS2R":
        return operation.operands[1].marks[0] in _CS2R_SOURCES
    return operation.opcode in _COMPUTING or operation[:2] == ("STG", ("E", "64"))


def _cannot_fault(load: Operation) -> bool:
    """It has no index, and is aligned in the one bank that every kernel has."""
    constant, size = load.operands[1], _CONSTANT_BYTES.get(load.modifiers)
    if size is None or load.effects.reads or constant.kind is not Kind.CONSTANT:
        return False
    return constant.bank == 0 and constant.value >= 0 and constant.value % size == 0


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


def _waits(walk: Skeleton) -> Iterator[Verdict]:
    """A probe waits only for probes, or for what the source is about to wait for."""
    instructions = walk.new.instructions
    for board in range(SCOREBOARDS):
        raisers = [at for at, each in enumerate(instructions) if board in each.control[2:4]]
        for at in _pending(walk.new, board, [each for each in raisers if each not in walk.origins]):
            if at in walk.origins:
                yield violated(f"a probe has left SB{board} raised, and the source may wait on it", at)
        for at in _pending(walk.new, board, [each for each in raisers if each in walk.origins]):
            if at not in walk.origins and instructions[at].control.wait & ~_due(walk, at) & 1 << board:
                yield violated("a probe waits for the source's work where the source did not", at)


def _pending(kernel: Kernel, board: int, raisers: list[int]) -> list[int]:
    """The instructions that a thread may come to while one of these holds the scoreboard."""
    flow = kernel.analysis(control_flow)

    def unless_awaited(at: int) -> list[int]:
        return [] if kernel.instructions[at].control.wait >> board & 1 else flow.after(at)

    return sorted(reach((each for at in raisers for each in flow.after(at)), unless_awaited))


def _due(walk: Skeleton, at: int) -> int:
    """The waits of the source's next instruction. At an exit, the threads that go on decide."""
    end = walk.path(at)[-1]
    operation, control, _ = walk.new.instructions[end]
    if operation.opcode != "EXIT":
        return control.wait
    if not goes_on(operation):  # nothing is left to delay
        return (1 << SCOREBOARDS) - 1
    return control.wait | walk.new.instructions[walk.path(end + 1)[-1]].control.wait


def _contested(walk: Skeleton) -> Iterator[Verdict]:
    """The threads of a warp share a uniform register wherever each of them is, so it may have one value."""
    writers: dict[Register, Operation] = {}
    for at in walk.probes:
        operation = walk.new.instructions[at].operation
        for register in registers_in(operation.effects.write_mask & File.UR.mask):
            if writers.setdefault(register, operation) != operation:
                yield violated(f"probes give {NAME_OF[register]} several values, and a warp shares it", at)
