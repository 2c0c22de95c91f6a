"""Where no pointer can reach the stack, its words are further registers, and a spill is a move."""

from typing import NamedTuple

from sass2mlir.isa.registers import FILE_OF, STACK_POINTER
from sass2mlir.kernel.model import Kernel
from sass2mlir.kernel.moves import stack_access
from sass2mlir.kernel.outline import Outline
from sass2mlir.machine.instructions.transfers import size_of
from sass2mlir.machine.memory import WORD, tuple_of

FIRST_SLOT = len(FILE_OF)


class Move(NamedTuple):
    targets: list[int]
    sources: list[int]


def spills_of(kernel: Kernel) -> dict[int, Move]:
    """By instruction. None at all, unless only they use the stack pointer once it is set."""
    outline, moves, slots = kernel.analysis(Outline), dict[int, Move](), dict[int, int]()
    for index, operation in enumerate(outline.operations):
        effects = operation.effects
        if (access := stack_access(operation)) is None:
            is_named = STACK_POINTER in effects.reads or STACK_POINTER in effects.writes
            sets_it = effects.writes == (STACK_POINTER,) and not moves and _runs_first(outline, index)
            if operation.opcode in ("LDL", "STL") or (is_named and not sets_it):
                return {}
            continue
        (offset, _), size, is_load = access, size_of(operation)[0], operation.opcode == "LDL"
        registers = tuple_of(operation.operands[0 if is_load else 1].registers[0], size // WORD).tolist()
        if size < WORD or offset % WORD or STACK_POINTER in registers:
            return {}
        own = [slots.setdefault(at, FIRST_SLOT + len(slots)) for at in range(offset, offset + size, WORD)]
        moves[index] = Move(registers, own) if is_load else Move(own, registers)
    return moves


def _runs_first(outline: Outline, index: int) -> bool:
    """Whether every thread that gets further has run it once."""
    blocks = range(outline.block_of[index] + 1)
    is_straight = all(set(outline.successors[block]) == {block + 1} for block in blocks[:-1])
    is_entered = any(each >= blocks[-1] for block in blocks for each in outline.predecessors[block])
    return is_straight and not is_entered and not outline.operations[index].guarded
