"""What must hold of guards themselves."""

from operator import or_

from sass2mlir.contracts.dataflow import settle
from sass2mlir.contracts.verdict import Edit, Verdict, violated
from sass2mlir.isa.operation import Operation
from sass2mlir.isa.registers import ALL_REGISTERS, CONSTANT_REGISTERS, FILE_OF, NAME_OF
from sass2mlir.kernel.flow import control_flow
from sass2mlir.kernel.model import Kernel


def changed_guard(kernel: Kernel, edit: Edit) -> Verdict | None:
    """An instruction with an origin is guarded as it was. Which value guards it is for `equivalence`."""
    originals = edit.original.instructions
    for index, (step, instruction) in enumerate(zip(edit.intent.steps, kernel.instructions, strict=False)):
        if step.origin is None:
            continue
        if not 0 <= step.origin < len(originals):
            return violated("the instruction's origin lies outside the original", index)
        was, now = originals[step.origin].operation, instruction.operation
        if was.guard != now.guard and _sense(was) != _sense(now):
            return violated(f"{was.opcode} had {_describe(was)} and now has {_describe(now)}", index)
    return None


def _sense(operation: Operation) -> object:
    """All that renaming the predicate leaves of a guard."""
    (predicate,) = operation.guard.registers
    return FILE_OF[predicate], predicate in CONSTANT_REGISTERS, operation.guard.marks


def _describe(operation: Operation) -> str:
    guard = operation.guard
    return (
        f"the guard @{''.join(guard.marks)}{NAME_OF[guard.registers[0]]}" if operation.guarded else "no guard"
    )


def unwritten_guard(kernel: Kernel) -> Verdict | None:
    """A guard that no path has written. A caller outside the graph may have written any."""
    flow = kernel.analysis(control_flow)
    # By block: what it writes, and where it first tests each predicate that it has not written by then.
    writes, tests = {}, {}
    for number in flow.order:
        written, first_tests = ~ALL_REGISTERS, dict[int, int]()  # PT and UPT count as written
        for index in range(*flow.blocks[number][:2]):
            operation = kernel.instructions[index].operation
            if not written >> (guard := operation.guard.registers[0]) & 1:
                first_tests.setdefault(guard, index)
            written |= operation.effects.write_mask
        writes[flow.blocks[number].start], tests[number] = written, first_tests

    called = flow.entries[1:] if kernel.function.is_entry else flow.entries
    given = {entry: ALL_REGISTERS if entry in called else 0 for entry in flow.entries}
    before = settle(flow, given, lambda block, written: written | writes[block.start], or_)
    for number in flow.order:
        for guard, index in tests[number].items():
            if not before[number] >> guard & 1:
                return violated(f"no path to this instruction writes its guard {NAME_OF[guard]}", index)
    return None
