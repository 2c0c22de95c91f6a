"""Blocks and routines: what the instructions say about control flow, before any data flow."""

import functools
from itertools import pairwise

from sass2mlir.graphs import invert, reach
from sass2mlir.isa.operation import WORD_BYTES
from sass2mlir.kernel.model import Kernel
from sass2mlir.kernel.moves import MOVE_OPCODES, moved_integer
from sass2mlir.kernel.tables import declared_targets, function_pointers
from sass2mlir.kernel.transfers import (
    ANCHORED_WAYS,
    RETURNING_WAYS,
    TRANSFER_OPCODES,
    Transfer,
    Way,
    index_at,
    refusal,
    transfer_of,
)

_ADDRESS_HALF_RELOCATIONS = (56, 57)


class Outline:
    """Use as `kernel.analysis(Outline)`. Its edges step over calls, so each routine is a graph of its own.

    A routine is named by its first block. `transfers`, `targets` and `relocated` are by instruction.
    """

    def __init__(self, kernel: Kernel) -> None:
        self.operations = [instruction.operation for instruction in kernel.instructions]
        self.function = kernel.function
        self._count = len(self.operations)
        if not self._count:
            raise refusal("the function has no instructions")
        self.transfers = {
            index: transfer
            for index, operation in enumerate(self.operations)
            if operation.opcode in TRANSFER_OPCODES and (transfer := transfer_of(operation))
        }
        self.patched = frozenset(
            relocation.offset // WORD_BYTES for relocation in kernel.function.relocations
        )
        self.targets = self._field_targets()
        self.relocated = self._relocated_targets()
        self.declared = declared_targets(kernel.function, self.indices(Way.TABLE))
        symbols = sorted({index_at(symbol.offset, self._count, 0) for symbol in kernel.function.symbols})

        self.spans = list(pairwise([*self._leaders(symbols), self._count]))
        self.block_of = [block for block, span in enumerate(self.spans) for _ in range(*span)]
        self.symbols = [self.block_of[index] for index in symbols]
        self._bodies: dict[int, frozenset[int]] = {}
        self.callees = self._callees()  # by the block that ends in the call
        self.jumps = [self._jumps(block) for block in range(len(self.spans))]
        self.successors = [self._successors(block) for block in range(len(self.spans))]

    def indices(self, *ways: Way) -> list[int]:
        return [index for index, transfer in self.transfers.items() if transfer.way in ways]

    def last(self, block: int) -> int:
        return self.spans[block][1] - 1

    def falls_through(self, block: int) -> bool:
        transfer = self.transfers.get(self.last(block))
        return transfer is None or transfer.falls_through

    def body(self, routine: int) -> frozenset[int]:
        if routine not in self._bodies:
            self._bodies[routine] = frozenset(reach([routine], self.successors.__getitem__))
        return self._bodies[routine]

    def returns(self, routine: int) -> list[int]:
        """The routine's RET instructions."""
        body = self.body(routine)
        return [index for index in self._all_returns if self.block_of[index] in body]

    def called_from(self, routine: int) -> set[int]:
        return {callee for block in self.body(routine) for callee in self.callees.get(block, ())}

    @functools.cached_property
    def routines(self) -> list[int]:
        return sorted({0, *self.symbols}.union(*self.callees.values()))

    @functools.cached_property
    def predecessors(self) -> tuple[tuple[int, ...], ...]:
        return invert(self.successors)

    @functools.cached_property
    def _all_returns(self) -> list[int]:
        return self.indices(*RETURNING_WAYS)

    def _field_targets(self) -> dict[int, int]:
        targets = {}
        for index, transfer in self.transfers.items():
            self._admit(index, transfer)
            if transfer.way in (Way.NAMES, Way.BRANCH, Way.CALL) and transfer.distance is not None:
                targets[index] = index_at((index + 1) * WORD_BYTES + transfer.distance, self._count, index)
        return targets

    def _admit(self, index: int, transfer: Transfer) -> None:
        opcode = self.operations[index].opcode
        if transfer.way is Way.UNMODELLED or (
            transfer.way in (Way.BRANCH, Way.CALL) and transfer.distance is None
        ):
            raise refusal(f"this {opcode} goes to an address that is not known before loading", index)
        if index in self.patched and transfer.way is not Way.OUTSIDE:
            raise refusal(f"the linker sets where this {opcode} goes", index)
        if transfer.way in ANCHORED_WAYS and transfer.distance != -(index + 1) * WORD_BYTES:
            raise refusal(f"this {opcode} does not count from the start of the function", index)

    def _relocated_targets(self) -> dict[int, int]:
        targets = {}
        for offset, kind, symbol, addend in self.function.relocations:
            if kind in _ADDRESS_HALF_RELOCATIONS and (origin := self.function.origin_of(symbol)) is not None:
                index = offset // WORD_BYTES
                targets[index] = index_at(origin + addend, self._count, index)
        return targets

    def _leaders(self, symbols: list[int]) -> list[int]:
        leaders = {0, *symbols, *self.targets.values(), *self.relocated.values()}.union(
            *self.declared.values()
        )
        leaders.update(
            index + 1 for index, transfer in self.transfers.items() if transfer.way is not Way.NAMES
        )
        return sorted(leaders - {self._count})

    def _callees(self) -> dict[int, tuple[int, ...]]:
        """A CALL whose next instruction nothing could name cannot be returned to: it is a plain jump."""
        callees: dict[int, tuple[int, ...]] = {}
        if not self._all_returns and not self.indices(Way.INDIRECT_CALL):
            return callees
        integers = {
            moved_integer(operation) for operation in self.operations if operation.opcode in MOVE_OPCODES
        }
        named = {*self.relocated.values(), *(self.targets[index] for index in self.indices(Way.NAMES))}
        absolute = bool(self.indices(Way.ABSOLUTE_RETURN))
        for index in self.indices(Way.CALL):
            if (index + 1) * WORD_BYTES in integers or (absolute and index + 1 in named):
                callees[self.block_of[index]] = (self.block_of[self.targets[index]],)
        for index in self.indices(Way.INDIRECT_CALL):
            callees[self.block_of[index]] = tuple(
                self.block_of[at] for at in function_pointers(self.function)
            )
        if len(self.spans) - 1 in callees:
            raise refusal("the function ends in a call, which has nowhere to return to", self._count - 1)
        return callees

    def _jumps(self, block: int) -> tuple[int, ...]:
        last = self.last(block)
        transfer = self.transfers.get(last)
        if transfer is None or block in self.callees:
            return ()
        if transfer.way in (Way.BRANCH, Way.CALL):
            return (self.block_of[self.targets[last]],)
        return tuple(dict.fromkeys(self.block_of[index] for index in self.declared.get(last, ())))

    def _successors(self, block: int) -> tuple[int, ...]:
        goes_on = (block in self.callees or self.falls_through(block)) and block + 1 < len(self.spans)
        return (*self.jumps[block], block + 1) if goes_on else self.jumps[block]
