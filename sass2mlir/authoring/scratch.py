"""The registers that hold nothing at an instruction."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sass2mlir.isa.operation import WORD_BYTES
from sass2mlir.isa.registers import STACK_POINTER, File, Register
from sass2mlir.kernel.budget import RESERVED_REGISTERS
from sass2mlir.kernel.flow import control_flow
from sass2mlir.kernel.liveness import live_before, liveness
from sass2mlir.kernel.model import Kernel

if TYPE_CHECKING:  # a plug-in is loaded without MLIR
    from sass2mlir.ir.ops import Op


def free_registers(source: Kernel, op: Op) -> list[Register]:
    """The block is taken as it stands now, and what outlives it as it was lifted. Highest first."""
    ops = op.block.ops
    origin = next((each.offset for each in ops if each.offset is not None), None)
    if origin is None:
        return []
    live = source.analysis(liveness).live_out[source.analysis(control_flow).block_of[origin // WORD_BYTES]]
    for later in reversed(ops[ops.index(op) + 1 :]):
        live = live_before(later.operation.effects, live)
    taken = live | op.operation.effects.read_mask | op.operation.effects.write_mask | 1 << STACK_POINTER
    named = map(File.R, reversed(range(source.function.register_count - RESERVED_REGISTERS)))
    return [each for each in named if not taken >> each & 1]
