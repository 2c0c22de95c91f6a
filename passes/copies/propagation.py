"""Finds the moves that can go."""

from collections.abc import Hashable

from sass2mlir.ir.bypass import bypass
from sass2mlir.ir.ops import Block, Op, Value
from sass2mlir.ir.passes import Tally
from sass2mlir.ir.routine import Routine
from sass2mlir.isa.operation import Kind
from sass2mlir.isa.registers import Register
from sass2mlir.kernel.moves import moved
from sass2mlir.passes.copies.forwarding import Forwarder, is_fixed


def propagate(routine: Routine) -> int:
    blocks = [block for block in routine.blocks if block.predecessors]
    removed = sum(_drop_redundant(block, routine.tally) for block in blocks)
    forwarder = Forwarder(routine)
    for op in [op for block in blocks for op in block.ops]:
        source, offset = moved(op.operation), op.offset
        is_open = source and source.kind is Kind.REGISTER and not routine.tally.is_spent
        if is_open and forwarder.forward(op, op.operation.operands.index(source, 1)):
            removed += routine.tally.allows(offset)
    return removed


def _drop_redundant(block: Block, tally: Tally) -> int:
    """Erase the moves of what their register holds already, as far as this block shows."""
    meanings: dict[Value, Hashable] = {}  # for a copy: the first value, or the constant, that it repeats
    held: dict[Register, Value] = {}  # of the values that moves have read or written
    dropped = 0
    for op in block.ops:
        operation = op.operation
        if (meaning := _meaning(op, meanings, held)) is None:
            for register in list(held) if operation.opcode == "USETMAXREG" else operation.effects.writes:
                held.pop(register, None)
            continue
        (result,) = op.results
        earlier = held.get(result.register)
        if (
            earlier
            and meanings.get(earlier, earlier) == meaning
            and not is_fixed(op)
            and tally.allows(op.offset)
        ):
            bypass(op, earlier)
            dropped += 1
        else:
            held[result.register] = result
            if not operation.guarded:
                meanings[result] = meaning
    return dropped


def _meaning(op: Op, meanings: dict[Value, Hashable], held: dict[Register, Value]) -> Hashable:
    """What a move puts in its register; None for any other instruction. Its source is noted as held."""
    source = moved(op.operation)
    if source is None or op.pinned:
        return None
    if source.kind is not Kind.REGISTER:
        return source
    value = held[source.registers[0]] = next(v for v in op.operands if v.register == source.registers[0])
    return meanings.get(value, value)
