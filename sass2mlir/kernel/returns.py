"""Return addresses. They look like any other constant, so only data flow tells them apart."""

from collections.abc import Iterator
from typing import NamedTuple

from sass2mlir.isa.operation import IMPLICIT, WORD_BYTES, Operand, Operation, opposite
from sass2mlir.isa.registers import mask_of
from sass2mlir.kernel.moves import moved_integer, stack_step
from sass2mlir.kernel.outline import Outline
from sass2mlir.kernel.tracing import Place, Sources, Tracer, copies_of, is_slot, moves_stack, overwrites
from sass2mlir.kernel.transfers import Pin, Way, refusal

# ptxas fills part of a fresh register with these, and lets them carry along whatever the rest of it held.
_INSERTS = ("PRMT", "P2R")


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
    """A place that holds a return address just before the instruction `at`."""

    at: int
    place: Place
    # The guards that are false, or the place would have been overwritten. Without these, every pair of
    # opposite guards would seem to let a stale address through.
    false: frozenset[Operand] = frozenset()


def use_as_data(tracer: Tracer, addresses: dict[int, int]) -> Pin | None:
    """The first instruction found that computes with a return address, which moving code would change."""
    outline = tracer.outline
    pending = [(_Holder(at + 1, outline.operations[at].effects.writes[0]), at) for at in addresses]
    seen: dict[tuple[int, Place], frozenset[Operand]] = {}
    while pending:
        holder, source = pending.pop()
        earlier = seen.get(holder[:2])
        if holder.at == len(outline.operations) or (earlier is not None and earlier <= holder.false):
            continue
        seen[holder[:2]] = holder.false if earlier is None else holder.false & earlier
        holder = holder._replace(false=seen[holder[:2]])
        block = outline.block_of[holder.at]
        index = _next_touch(tracer, block, holder)
        if index is None:
            following = list(_leaving(tracer, block, holder))
        elif _computes_with(outline.operations[index], holder):
            return Pin("a return address is also used as an ordinary value", (source, index))
        else:
            following = []
            for after in _after(outline.operations[index], holder._replace(at=index + 1)):
                following += _leaving(tracer, block, after) if index == outline.last(block) else [after]
        pending += [(after, source) for after in following]
    return None


def _next_touch(tracer: Tracer, block: int, holder: _Holder) -> int | None:
    operations = tracer.outline.operations
    indices = range(holder.at, tracer.outline.spans[block][1])
    if is_slot(holder.place):
        touches = (i for i in indices if operations[i].opcode in ("LDL", "STL") or moves_stack(operations[i]))
        return next(touches, None)
    mask = mask_of([holder.place, *(guard.registers[0] for guard in holder.false)])
    for index in indices:
        effects = operations[index].effects
        if effects.read_mask & mask or effects.write_mask & mask:
            return index
    return None


def _computes_with(operation: Operation, holder: _Holder) -> bool:
    if operation.guard in holder.false or operation.opcode == "RET":
        return False
    if operation.opcode in _INSERTS and overwrites(operation, holder.place):
        return False
    if any(source == holder.place for _, source in copies_of(operation)):
        return False
    uses = operation.effects.uses
    return any(use.operand != IMPLICIT and 0 <= holder.place - use.first < use.width for use in uses)


def _after(operation: Operation, holder: _Holder) -> Iterator[_Holder]:
    at, place, false = holder
    if operation.guard in false:
        yield holder
        return
    yield from (_Holder(at, copy, false) for copy, source in copies_of(operation) if source == place)
    if is_slot(place) and moves_stack(operation):
        step = stack_step(operation)
        if step is not None and step < 0:  # a frame that is given back takes its slots with it
            yield _Holder(at, place - step, false)
        return
    if overwrites(operation, place):
        if not operation.guarded or opposite(operation.guard) in false:
            return
        false |= {operation.guard}
    written = operation.effects.write_mask
    yield _Holder(at, place, frozenset(guard for guard in false if not written >> guard.registers[0] & 1))


def _leaving(tracer: Tracer, block: int, holder: _Holder) -> Iterator[_Holder]:
    outline = tracer.outline
    callees, successors = outline.callees.get(block, ()), outline.successors[block]
    if not is_slot(holder.place):
        yield from (holder._replace(at=outline.spans[callee][0]) for callee in callees)
    if callees:
        kept = outline.falls_through(block) or any(
            tracer.may_keep(callee, holder.place) for callee in callees
        )
        holder, successors = holder._replace(false=frozenset()), successors if kept else ()
    elif outline.operations[outline.last(block)].guard in holder.false:
        successors = successors[len(outline.jumps[block]) :]
    for successor in successors:
        yield holder._replace(at=outline.spans[successor][0])
