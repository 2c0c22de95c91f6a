"""Whether a kernel can share a thread with others. Its exits become branches to the next one's beginning."""

from collections.abc import Iterator

from sass2mlir.binary.attributes import is_understood, name_of, required_cluster
from sass2mlir.binary.function import PARAMETERS
from sass2mlir.graphs import reach
from sass2mlir.isa.meaning.formula import Expr
from sass2mlir.isa.operation import Kind, Operand
from sass2mlir.isa.registers import CONSTANT_REGISTERS, STACK_POINTER, File
from sass2mlir.kernel.flow import control_flow
from sass2mlir.traffic.accesses import Role
from sass2mlir.traffic.chain import Stage
from sass2mlir.traffic.interference import Obstacle
from sass2mlir.traffic.setting import BLOCK_SIZE, GRID_SIZE
from sass2mlir.traffic.symbols import any_of, in_another_thread
from sass2mlir.traffic.trace import Trace

# The driver's words that a fused launch keeps: the sizes, the stack's top and the default descriptor.
_KEPT_WORDS = (*BLOCK_SIZE, *GRID_SIZE, 0x28, 0x208, 0x20C)


def against_following(trace: Trace) -> Iterator[Obstacle]:
    """These hold under any launch, and need no solver."""
    for index, role in trace.roles.items():
        if role is Role.OTHER:
            yield Obstacle(f"what a {trace.operations[index].opcode} does is not followed", (index,))


def against_moving(stage: Stage) -> Iterator[Obstacle]:
    """Into another kernel."""
    function, flow = stage.kernel.function, stage.kernel.analysis(control_flow)
    if function.relocations or function.constants or function.obstacles:
        yield Obstacle("it needs the rest of its module")
    if required_cluster(function):
        yield Obstacle("it runs in clusters")
    yield from (
        Obstacle(f"{name_of(each.id)} is not understood")
        for each in function.attributes
        if not is_understood(each)
    )
    yield from against_following(stage.trace)
    for index in (index for block in flow.order for index in range(*flow.blocks[block][:2])):
        operation = stage.trace.operations[index]
        moves_the_stack = STACK_POINTER in operation.effects.writes and bool(operation.effects.reads)
        if moves_the_stack or operation.opcode in ("LDL", "STL", "LEPC"):
            yield Obstacle("it uses a stack", (index,))
        if not all(
            _is_portable(each) for each in operation.operands if each.kind in (Kind.CONSTANT, Kind.BINDLESS)
        ):
            yield Obstacle("it reads a constant that another kernel would not have", (index,))
    for access in stage.by_pointer.get(None, ()):
        yield Obstacle("this address is not proved to be an offset from one pointer argument", (access.at,))


def against_going_on(stage: Stage) -> Iterator[Obstacle]:
    """A thread that has exited counts as having arrived everywhere. One that waits at a seam does not."""
    trace = stage.trace
    exits = [index for index in trace.roles if trace.operations[index].opcode == "EXIT"]
    waits = list(_waits(trace))
    for index in exits:
        if trace.operations[index].modifiers:
            yield Obstacle("this exit is not a plain one", (index,))
        for waiting in (each for each in waits if _may_strand(trace, index, each)):
            yield Obstacle("a thread may exit while others wait for it", (index, waiting))


def is_straight(stage: Stage) -> bool:
    """Whether a warp stays together up to one last EXIT."""
    return len(stage.trace.graph.order) == 1 and not stage.trace.graph.loops


def _is_portable(operand: Operand) -> bool:
    if operand.kind is Kind.BINDLESS or operand.bank:
        return False
    is_indexed = not CONSTANT_REGISTERS.issuperset(operand.registers)
    return operand.value >= PARAMETERS or (operand.value in _KEPT_WORDS and not is_indexed)


def _waits(trace: Trace) -> Iterator[int]:
    """A BSSY stands for its BSYNC, and a test for a split warp for what only such a warp runs."""
    graph, operations = trace.graph, trace.operations

    def is_test(index: int) -> bool:
        return operations[index].opcode == "BRA" and bool({"DIV", "CONV"} & set(operations[index].modifiers))

    def of_a_whole_warp(index: int) -> list[int]:
        if not is_test(index) or operations[index].guarded:
            return graph.following(index)
        return [index + 1 if "DIV" in operations[index].modifiers else graph.outline.targets[index]]

    usual = reach([0], of_a_whole_warp)
    for index in trace.roles:
        opcode = operations[index].opcode
        if opcode in ("BAR", "BSSY") or is_test(index) or (opcode == "WARPSYNC" and index in usual):
            yield index


def _may_strand(trace: Trace, exit: int, waiting: int) -> bool:
    graph, other = trace.graph, in_another_thread(of_this_block=True)
    leaves = trace.path(exit) & trace.leaving(exit)
    if trace.operations[waiting].opcode == "BSSY":
        return _may_leave_the_region(trace, exit, leaves, waiting)
    loop = graph.outermost_loop(waiting)
    if loop is not None and (
        graph.outermost_loop(exit) == loop or _may_come_less_often(trace, waiting, loop)
    ):
        return True
    arrives = trace.path(waiting if loop is None else graph.span(loop)[0])
    return not trace.prover.rules_out(leaves, ~arrives, other(arrives), other(trace.facts))


def _may_come_less_often(trace: Trace, index: int, header: int) -> bool:
    """Than another thread that enters the loop. Two that never decide otherwise stay in the same trips."""
    other, solved = in_another_thread(of_this_block=True), trace.induction.solved
    nest = [loop for loop in trace.induction.loops if loop.header in trace.graph.loops[header]]
    decisions = (trace.path(index), *(solved(loop.goes_on) for loop in nest))
    has_entered = solved(nest[0].is_entered)
    return not trace.prover.rules_out(
        any_of(*(each & ~other(each) for each in decisions)),
        other(has_entered & trace.facts),
        *(loop.trip.equals(other(loop.trip)) for loop in nest),
    )


def _may_leave_the_region(trace: Trace, exit: int, leaves: Expr, opening: int) -> bool:
    graph, operations = trace.graph, trace.operations
    barrier = operations[opening].effects.write_mask & File.B.mask

    def closes(index: int) -> bool:
        operation = operations[index]
        return operation.opcode in ("BSYNC", "BREAK") and bool(operation.effects.read_mask & barrier)

    def is_passed(index: int) -> bool:
        return not closes(index) or operations[index].effects.read_mask & ~barrier != 0  # it has a condition

    region = reach(graph.following(opening), lambda index: graph.following(index) if is_passed(index) else ())
    if exit not in region:
        return False
    closings = list(filter(closes, region))
    if any(map(graph.is_in_loop, (opening, exit, *closings))):
        return True
    has_closed = any_of(*(trace.path(index) & trace.all_predicates(index) for index in closings))
    return not trace.prover.rules_out(leaves, trace.path(opening), ~has_closed)
