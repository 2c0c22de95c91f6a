"""A register that metadata names holds, at the place where it is named, the value that it held before."""

from bisect import bisect_left
from collections.abc import Iterator

from sass2mlir.binary.attributes import Id, name_of
from sass2mlir.binary.frames import frame_registers
from sass2mlir.binary.function import Frame
from sass2mlir.binary.mentions import hidden_mention, mentions
from sass2mlir.contracts.layout.origins import Origins
from sass2mlir.contracts.verdict import Verdict, unknown, violated
from sass2mlir.isa.operation import WORD_BYTES, Operation
from sass2mlir.isa.registers import CONSTANT_REGISTERS, NAME_OF, File, Register, mask_of, registers_in
from sass2mlir.kernel.flow import control_flow
from sass2mlir.kernel.liveness import liveness
from sass2mlir.kernel.model import Kernel


def findings(origins: Origins) -> Iterator[Verdict]:
    if origins.by_hand:
        return
    renamed = [
        (index, origin, old, new)
        for index, origin in enumerate(origins.of)
        if origin is not None
        and (old := origins.old.instructions[origin].operation)
        != (new := origins.new.instructions[index].operation)
        and old.opcode == new.opcode
        and (old.effects.reads, old.effects.writes) != (new.effects.reads, new.effects.writes)
    ]
    if reason := hidden_mention(origins.old.function):
        for index, *_ in renamed[:1]:
            yield unknown(f"this instruction names other registers than before, and {reason}", index)
        return
    yield from _attributes(origins)
    for frame in origins.old.function.frames if renamed else ():
        yield from _frame(origins, frame, renamed)


def _attributes(origins: Origins) -> Iterator[Verdict]:
    """The instructions that may have been the last to write the register must be the same ones."""
    before, after = _Writers(origins.old), _Writers(origins.new)
    for id, offset, general, uniform in mentions(origins.old.function):
        for register in {File.R(general), File.UR(uniform)} - CONSTANT_REGISTERS:
            source = offset // WORD_BYTES
            for index in (copy // WORD_BYTES for copy in origins.now_at(offset)):
                reads = origins.old.instructions[source].operation.effects.reads
                if id == Id.MBARRIER_INSTR_OFFSETS and register in reads:
                    continue  # its entry is held to the new operands
                writers = {origins.of[writer] for writer in after.reaching(index, register)}
                if writers != before.reaching(source, register):
                    name = NAME_OF[register]
                    yield violated(f"{name_of(id)} names {name} here, which now holds another value", index)


def _frame(
    origins: Origins, frame: Frame, renamed: list[tuple[int, int, Operation, Operation]]
) -> Iterator[Verdict]:
    """What the routine is given in such a register, or puts there, must not have moved to another."""
    named = mask_of(map(File.R, frame_registers(frame) or ()))
    for index, origin, old, new in renamed:
        lost = named & old.effects.write_mask & ~new.effects.write_mask
        for register in registers_in(lost if 0 <= origin * WORD_BYTES - frame.offset < frame.size else 0):
            yield violated(f".debug_frame names {NAME_OF[register]}, which this no longer writes", index)
    start = origins.destination(frame.offset)
    if frame.offset and start is not None:  # the function's own entry is given the same by every caller
        lost = named & _live_at(origins.old, frame.offset) & ~_live_at(origins.new, start)
        for register in registers_in(lost):
            reason = (
                f".debug_frame names {NAME_OF[register]}, in which this routine is no longer given a value"
            )
            yield violated(reason, start // WORD_BYTES)


def _live_at(kernel: Kernel, offset: int) -> int:
    return kernel.analysis(liveness).live_in[kernel.analysis(control_flow).block_of[offset // WORD_BYTES]]


class _Writers:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._all: dict[Register, list[int]] = {}

    def reaching(self, index: int, register: Register) -> set[int]:
        """The instructions whose write may be in the register just before this one."""
        flow, instructions = self._kernel.analysis(control_flow), self._kernel.instructions
        writers = self._writers_of(register)
        found: set[int] = set()
        seen: set[int] = set()
        pending = [(flow.blocks[flow.block_of[index]], index)]
        while pending:
            block, end = pending.pop()
            for writer in reversed(writers[bisect_left(writers, block.start) : bisect_left(writers, end)]):
                found.add(writer)
                if not instructions[writer].operation.effects.keeps_old:
                    break
            else:
                fresh = [flow.blocks[number] for number in block.predecessors if number not in seen]
                seen.update(block.predecessors)
                pending += [(predecessor, predecessor.end) for predecessor in fresh]
        return found

    def _writers_of(self, register: Register) -> list[int]:
        if register not in self._all:
            self._all[register] = [
                index
                for index, (operation, _, _) in enumerate(self._kernel.instructions)
                if register in operation.effects.writes
            ]
        return self._all[register]
