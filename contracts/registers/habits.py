"""What ptxas never does with registers, an edit may not begin to do: the machine may not allow it."""

import functools
from collections.abc import Iterator

from sass2mlir.contracts.verdict import Edit, Verdict, unknown
from sass2mlir.isa.operation import IMPLICIT, Kind, Operation
from sass2mlir.isa.registers import FILE_OF, NAME_OF, registers_in
from sass2mlir.isa.traits import given_up, may_write_first
from sass2mlir.kernel.flow import control_flow
from sass2mlir.kernel.gatherings import gatherings, listing
from sass2mlir.kernel.liveness import live_before, liveness
from sass2mlir.kernel.model import Kernel

_SPAN_ALIGNMENT = 8


def habit_faults(kernel: Kernel, edit: Edit) -> Iterator[Verdict]:
    sources = edit.original.instructions
    for index, (step, (operation, _, _)) in enumerate(
        zip(edit.intent.steps, kernel.instructions, strict=False)
    ):
        origin = step.origin if step.origin in range(len(sources)) else None
        is_kept = origin is not None and sources[origin].operation is operation
        for oddity in () if is_kept else _oddities(operation):
            if origin is None or oddity not in _oddities(sources[origin].operation):
                yield unknown(f"{oddity}, which ptxas was not seen to allow", index)
        if origin is not None and (lost := given_up(operation)):
            for register in registers_in(lost & _live_at(kernel, index) & ~_live_at(edit.original, origin)):
                yield unknown(f"{NAME_OF[register]} is given up here, and may be read afterwards", index)
    before = edit.original.analysis(gatherings)
    for opening, stretch in kernel.analysis(gatherings).items():
        origin = edit.intent.steps[opening].origin
        if origin not in before or listing(kernel, stretch) != listing(edit.original, before[origin or 0]):
            yield unknown(
                "threads may gather here from elsewhere, with their values in the old registers", opening
            )


@functools.lru_cache(maxsize=1 << 16)
def _oddities(operation: Operation) -> tuple[str, ...]:
    effects, found = operation.effects, []
    for first, width, operand in effects.uses if may_write_first(operation) else ():
        if effects.write_mask >> first & (1 << width) - 1:
            found.append(f"{operation.opcode}'s result overlaps its operand {operand}")
    for first, width, operand in effects.uses + effects.defs:
        is_span = width > 4 and operand != IMPLICIT and operation.operands[operand].kind is not Kind.MATRICES
        if is_span and (first - FILE_OF[first].first) % _SPAN_ALIGNMENT:
            found.append(f"{operation.opcode}'s operand {operand} starts off a multiple of {_SPAN_ALIGNMENT}")
    return tuple(found)


def _live_at(kernel: Kernel, index: int) -> int:
    flow = kernel.analysis(control_flow)
    number = flow.block_of[index]
    live = kernel.analysis(liveness).live_out[number]
    for operation, _, _ in reversed(kernel.instructions[index : flow.blocks[number].end]):
        live = live_before(operation.effects, live)
    return live
