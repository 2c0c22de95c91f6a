"""Which faults are safe to run: those whose wrong values reach no address, branch or barrier.

This asks neither the `completion` contract nor its table of distances. In doubt, a fault is unsafe.
"""

from collections.abc import Sequence

from sass2mlir.graphs import invert, reach
from sass2mlir.isa.operation import GUARD, Kind, Operation
from sass2mlir.isa.registers import ALL_REGISTERS
from sass2mlir.isa.timing.distances import horizon_of
from sass2mlir.isa.timing.profile import profiles_of
from sass2mlir.isa.traits import Trait, traits_of
from sass2mlir.kernel.flow import control_flow
from sass2mlir.kernel.model import Kernel

_ADDRESSING = (Kind.ADDRESS, Kind.DESCRIBED, Kind.CONSTANT, Kind.BINDLESS)
_CONTROLLING = Trait.JUMPS | Trait.SYNCHRONIZES


class Steering:
    def __init__(self, kernel: Kernel) -> None:
        self._operations = [instruction.operation for instruction in kernel.instructions]
        self._controls = [instruction.control for instruction in kernel.instructions]
        self._units = [profile.unit for profile in profiles_of(self._operations)]
        flow = kernel.analysis(control_flow)
        self._successors: list[tuple[int, ...]] = [(index + 1,) for index in range(len(self._operations))]
        for block in flow.blocks:
            self._successors[block.end - 1] = tuple(flow.blocks[next_].start for next_ in block.successors)
        self._predecessors = invert(self._successors)
        self.reachable = sorted(reach([0], self._successors.__getitem__))
        self._steers = self._slice()
        self._in_flight = {
            index: self._flight(index) for index in self.reachable if self._units[index].variable
        }

    def may_shorten(self, index: int) -> bool:
        if traits_of(self._operations[index]) & _CONTROLLING:
            return False
        # A scoreboard that is waited on too soon has not been raised yet.
        waits = [(later, board) for later in self._successors[index] for board in self._boards(index)]
        if not all(self.may_drop(later, board) for later, board in waits if self._waits(later, board)):
            return False
        earlier = self._within_horizon({index: 0}, self._predecessors)
        later = self._within_horizon(dict.fromkeys(self._successors[index], 0), self._successors)
        return not any(
            self._clash(first, second)
            for first, before in earlier.items()
            for second, after in later.items()
            if before + after < horizon_of(self._units[first])
        )

    def may_drop(self, index: int, board: int) -> bool:
        if traits_of(self._operations[index]) & _CONTROLLING:
            return False
        pending = [first for first, flight in self._in_flight.items() if index in flight]
        # The wait may also stand for earlier members of a queue.
        queues = {self._units[first].read_queue for first in pending if board in self._boards(first)}
        exposed = self._until_a_wait(index, board)
        exposed = {later for later in exposed if not self._waits(later, board)} | {index}
        return not any(
            self._clash(first, second)
            for first in pending
            if self._units[first].read_queue in queues
            for second in exposed
        )

    def _clash(self, first: int, second: int) -> bool:
        earlier, later = self._operations[first].effects, self._operations[second].effects
        read_late = earlier.read_mask & later.write_mask & self._steers[first][0]
        return bool(read_late or earlier.write_mask & (self._steers[second][0] | self._steers[second][1]))

    def _slice(self) -> list[tuple[int, int]]:
        """For each instruction, those of its sources and of its results that can come to steer."""
        entering = [0] * len(self._operations)
        steers = [(0, 0)] * len(self._operations)
        changed = True
        while changed:
            changed = False
            for index in reversed(self.reachable):
                operation, leaving = self._operations[index], 0
                for successor in self._successors[index]:
                    leaving |= entering[successor]
                effects = operation.effects
                results = effects.write_mask & leaving
                if results and traits_of(operation) & Trait.LOADS and operation.opcode != "CALL":
                    return [(ALL_REGISTERS, ALL_REGISTERS)] * len(steers)  # any value may have been stored
                steers[index] = effects.read_mask if results else _steered_by(operation), results
                before = steers[index][0] | (leaving if effects.keeps_old else leaving ^ results)
                changed |= before != entering[index]
                entering[index] = before
        return steers

    def _boards(self, index: int) -> list[int]:
        control = self._controls[index]
        return [board for board in (control.read_scoreboard, control.write_scoreboard) if board is not None]

    def _waits(self, index: int, board: int | None) -> bool:
        return board is not None and bool(self._controls[index].wait >> board & 1)

    def _flight(self, index: int) -> set[int]:
        """The instructions that may issue before this one's own scoreboard has said that it is over."""
        control = self._controls[index]
        writes = self._operations[index].effects.write_mask
        board = control.write_scoreboard if writes else control.read_scoreboard
        return self._until_a_wait(index, board)

    def _until_a_wait(self, index: int, board: int | None) -> set[int]:
        """What may follow the instruction, up to and with the first waits on the scoreboard."""
        successors = self._successors
        return reach(successors[index], lambda at: () if self._waits(at, board) else successors[at])

    def _within_horizon(self, cycles: dict[int, int], edges: Sequence[Sequence[int]]) -> dict[int, int]:
        """The least stall cycles to each instruction nearby, along the edges or against them."""
        horizon = max(map(horizon_of, set(self._units)))
        pending = list(cycles)
        while pending:
            index = pending.pop()
            for other in edges[index]:
                reached = cycles[index] + self._controls[index if edges is self._successors else other].stall
                if reached < cycles.get(other, horizon):
                    cycles[other] = reached
                    pending.append(other)
        return cycles


def _steered_by(operation: Operation) -> int:
    if traits_of(operation) & _CONTROLLING:
        return operation.effects.read_mask
    addresses = {at for at, operand in enumerate(operation.operands) if operand.kind in _ADDRESSING}
    # A guard also decides which lanes take part in a shuffle or a matrix product.
    if addresses or traits_of(operation) & Trait.COLLECTIVE:
        addresses.add(GUARD)
    mask = 0
    for first, width, operand in operation.effects.uses:
        mask |= ((1 << width) - 1) << first if operand in addresses else 0
    return mask
