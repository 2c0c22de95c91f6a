"""Return addresses. They look like any other constant, so only data flow tells them apart."""

from collections.abc import Iterator
from typing import NamedTuple

from sass2mlir.isa.operation import IMPLICIT, WORD_BYTES, Operand, Operation
from sass2mlir.isa.registers import Register
from sass2mlir.kernel.model import Pin
from sass2mlir.kernel.moves import moved_integer, stack_step
from sass2mlir.kernel.outline import Outline
from sass2mlir.kernel.tracing import Place, Sources, Tracer, copies_of, is_slot, moves_stack, overwrites
from sass2mlir.kernel.transfers import Way, refusal


def return_addresses(tracer: Tracer) -> dict[int, int]:
    """Each instruction that makes a return address, to the instruction that it names.

    Every call is shown to come back to its own next instruction, which is what the outline assumed.
    """
    outline = tracer.outline
    if outline.function.is_entry and (strays := outline.returns(0)):
        raise refusal("this RET is reached without a call whose return address can be traced", strays[0])
    needs = {callee: _needs(tracer, callee) for callee in set().union(*outline.callees.values())}
    addresses = {}
    for routine in outline.routines:
        for block in sorted(outline.callees.keys() & outline.body(routine)):
            call = outline.last(block)
            for callee in outline.callees[block]:
                passed = tracer.sources(routine, [(call, place) for place in needs[callee].arguments])
                if passed.arguments:
                    raise refusal("on some path nothing sets the return address of this call", call)
                for index in sorted(passed.definitions | needs[callee].definitions):
                    _require_address(outline, index, call)
                    addresses[index] = call + 1
    return addresses


def _needs(tracer: Tracer, callee: int) -> Sources:
    transfers = ((index, tracer.outline.transfers[index]) for index in tracer.outline.returns(callee))
    uses = [(at, ret.register) for at, ret in transfers if ret.way is Way.RETURN and ret.register is not None]
    return tracer.sources(callee, uses)


def _require_address(outline: Outline, index: int, call: int) -> None:
    value = None if index in outline.patched else moved_integer(outline.operations[index])
    if value is None:
        raise refusal("the return address of this call cannot be traced to a constant", call, index)
    if value != (call + 1) * WORD_BYTES:
        raise refusal(f"this call returns to {value:#x}, and not to its next instruction", call, index)


class _Holder(NamedTuple):
    """A place that holds a return address just before an instruction."""

    index: int
    place: Place
    hidden: Operand | None  # while this guard is true, the place has been overwritten


def use_as_data(tracer: Tracer, addresses: dict[int, int]) -> Pin | None:
    """The first instruction found that computes with a return address, which moving code would change."""
    outline = tracer.outline
    pending = [
        (_Holder(index + 1, outline.operations[index].effects.writes[0], None), index) for index in addresses
    ]
    seen = set()
    while pending:
        holder, source = pending.pop()
        if holder in seen or holder.index == len(outline.operations):
            continue
        seen.add(holder)
        block = outline.block_of[holder.index]
        index = _next_touch(tracer, block, holder)
        if index is None:
            following = list(_leaving(tracer, block, holder))
        elif _computes_with(outline.operations[index], holder):
            return Pin("a return address is also used as an ordinary value", (source, index))
        else:
            following = []
            for after in _after(outline.operations[index], holder._replace(index=index + 1)):
                following += _leaving(tracer, block, after) if index == outline.last(block) else [after]
        pending += [(after, source) for after in following]
    return None


def _next_touch(tracer: Tracer, block: int, holder: _Holder) -> int | None:
    operations = tracer.outline.operations
    indices = range(holder.index, tracer.outline.spans[block][1])
    if is_slot(holder.place):
        return next(
            (i for i in indices if operations[i].opcode in ("LDL", "STL") or moves_stack(operations[i])), None
        )
    mask = 1 << holder.place | (1 << holder.hidden.registers[0] if holder.hidden else 0)
    for index in indices:
        effects = operations[index].effects
        if effects.read_mask & mask or effects.write_mask & mask:
            return index
    return None


def _computes_with(operation: Operation, holder: _Holder) -> bool:
    if operation.guard == holder.hidden or operation.opcode == "RET":
        return False
    if any(source == holder.place for _, source in copies_of(operation)):
        return False
    return any(
        use.operand != IMPLICIT and 0 <= holder.place - use.first < use.width
        for use in operation.effects.uses
    )


def _after(operation: Operation, holder: _Holder) -> Iterator[_Holder]:
    index, place, hidden = holder
    if operation.guard != hidden:
        yield from (_Holder(index, copy, hidden) for copy, source in copies_of(operation) if source == place)
    if is_slot(place) and moves_stack(operation):
        step = stack_step(operation)
        if step is not None and step < 0:  # a frame that is given back takes its slots with it
            yield _Holder(index, place - step, hidden)
        return
    if overwrites(operation, place):
        if not operation.guarded or _opposite(operation.guard) == hidden:
            return
        hidden = operation.guard
    if hidden and _writes(operation, hidden.registers[0]):
        hidden = None
    yield _Holder(index, place, hidden)


def _leaving(tracer: Tracer, block: int, holder: _Holder) -> Iterator[_Holder]:
    outline = tracer.outline
    callees = outline.callees.get(block, ())
    if not is_slot(holder.place):
        yield from (holder._replace(index=outline.spans[callee][0]) for callee in callees)
    if callees and not any(tracer.may_keep(callee, holder.place) for callee in callees):
        return
    for successor in outline.successors[block]:
        yield holder._replace(index=outline.spans[successor][0])


def _writes(operation: Operation, register: Register) -> bool:
    return bool(operation.effects.write_mask >> register & 1)


def _opposite(guard: Operand) -> Operand:
    return guard._replace(marks=() if guard.marks else ("!",))
