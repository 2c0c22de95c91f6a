"""Which branches may send the threads of one warp different ways."""

import functools
from collections.abc import Container

from sass2mlir.isa.operation import Kind, Operation
from sass2mlir.isa.registers import ALL_REGISTERS, UNIFORM_REGISTERS
from sass2mlir.isa.traits import Trait, traits_of
from sass2mlir.kernel.flow import control_flow
from sass2mlir.kernel.model import Kernel
from sass2mlir.kernel.moves import data_operands, is_zero

_PER_THREAD = ALL_REGISTERS & ~UNIFORM_REGISTERS
_WARP_WIDE_SPECIALS = ("SRZ", "SR_CTAID", "SR_NTID", "SR_Cga")
_SHARED_LOADS = ("LDG", "LDS")  # one address gives one value; local memory is each thread's own
_WHOLE_WARP = 0x1F


def varying_exits(kernel: Kernel, apart: Container[int]) -> set[int]:
    """The blocks whose last instruction reads a value that may differ between the threads that run it.

    `apart` holds the blocks that only some threads may run, so that all that they write may differ.
    """
    flow = kernel.analysis(control_flow)
    steps = kernel.analysis(_steps)
    varying_in = [0] * len(flow.blocks)
    for entry in flow.entries:
        varying_in[entry] = _PER_THREAD
    exits, stale = set(), set(flow.order)
    while stale:
        for number in flow.order:
            if number not in stale:
                continue
            stale.remove(number)
            block, varying, partial = flow.blocks[number], varying_in[number], number in apart
            for inputs, results, kept in steps[block.start : block.end]:
                if results:
                    differs = partial or inputs < 0 or inputs & varying
                    varying = varying | results if differs else varying & kept
            if kernel.instructions[block.end - 1].operation.effects.read_mask & varying:
                exits.add(number)
            for successor in block.successors:
                if varying & ~varying_in[successor]:
                    varying_in[successor] |= varying
                    stale.add(successor)
    return exits


def _steps(kernel: Kernel) -> list[tuple[int, int, int]]:
    return [_step(operation) for operation, _, _ in kernel.instructions]


@functools.lru_cache(maxsize=1 << 17)
def _step(operation: Operation) -> tuple[int, int, int]:
    """The inputs that make the results vary (-1 if they always may), the results, and what survives."""
    effects = operation.effects
    results = effects.write_mask & _PER_THREAD
    kept = _PER_THREAD if effects.keeps_old else _PER_THREAD & ~results
    if not operation.guarded and _is_broadcast(operation):
        return 0, results, kept
    return (effects.read_mask if _is_same_for_all(operation) else -1), results, kept


def _is_same_for_all(operation: Operation) -> bool:
    names = (operand.marks[0] for operand in operation.operands if operand.kind is Kind.NAME)
    if any(name.startswith("SR") and not name.startswith(_WARP_WIDE_SPECIALS) for name in names):
        return False
    return traits_of(operation) is Trait.PURE or (
        traits_of(operation) is Trait.LOADS and operation.opcode in _SHARED_LOADS
    )


def _is_broadcast(operation: Operation) -> bool:
    if operation.opcode == "SHFL" and operation.modifiers == ("IDX",):
        *_, lane, clamp = data_operands(operation)
        return (is_zero(lane) or lane.kind is Kind.INTEGER) and clamp.value == _WHOLE_WARP
    return operation.opcode == "VOTE"
