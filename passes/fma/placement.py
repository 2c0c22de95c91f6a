"""Where in a block each fused instruction can stand, with no register renamed.

At the add, the factors must not have been overwritten since the multiply. At the multiply, the addend must
exist already, and nothing in between may touch the sum's register. Each contraction changes both
conditions for the others, so they are answered from a ledger that follows every choice.
"""

from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sass2mlir.isa.operation import Operation
from sass2mlir.isa.registers import Register
from sass2mlir.isa.traits import Trait, traits_of

_ADDEND = 3  # the operand of FFMA and DFMA
_ROUNDS = 4  # each frees places for the next; the bound keeps the pass linear


class Pair(NamedTuple):
    multiply: int  # both are slots: positions in the block as it was
    add: int
    fused: Operation
    may_hoist: bool  # whether the add's own place may be given up


def place(operations: Sequence[Operation], pairs: Sequence[Pair]) -> dict[Pair, int]:
    """The slot of each pair that fits. An add of two products is in two pairs, and at most one is placed."""
    if not pairs:
        return {}
    ledger = _Ledger(operations)
    # The add is the better place: it is where the sum was due, so nothing comes closer to what it waits for.
    # Going backwards, a multiply that overwrites a factor is gone before that factor's turn comes, and of
    # two products the later is fused, so that the earlier has time to finish.
    waiting = sorted(pairs, key=lambda pair: -pair.multiply)
    for _ in range(_ROUNDS):
        for pair in waiting:
            if ledger.is_open(pair) and ledger.fits_at_add(pair):
                ledger.contract(pair, pair.add)
        for pair in reversed(waiting):
            if ledger.is_open(pair) and pair.may_hoist and ledger.fits_at_multiply(pair):
                ledger.contract(pair, pair.multiply)
        waiting = list(filter(ledger.is_open, waiting))
    return dict(ledger.placed.values())


class _Ledger:
    """The slots that read and write each register, in order."""

    def __init__(self, operations: Sequence[Operation]) -> None:
        self.operations = operations
        self.placed: dict[int, tuple[Pair, int]] = {}  # by the add
        self.reads: dict[Register, list[int]] = defaultdict(list)
        self.writes: dict[Register, list[int]] = defaultdict(list)
        for slot, operation in enumerate(operations):
            self._enter(operation, slot)
        # A wait may be what makes the addend ready, or frees the sum's register from work in flight.
        self.waits = [
            slot for slot, operation in enumerate(operations) if Trait.SYNCHRONIZES in traits_of(operation)
        ]
        self.resizes = [slot for slot in self.waits if operations[slot].opcode == "USETMAXREG"]

    def is_open(self, pair: Pair) -> bool:
        return pair.add not in self.placed

    def fits_at_add(self, pair: Pair) -> bool:
        factors = self.operations[pair.multiply].effects.reads
        return _none_between(pair, [self.resizes, *(self.writes[factor] for factor in factors)])

    def fits_at_multiply(self, pair: Pair) -> bool:
        effects = pair.fused.effects
        addend = [use.first + n for use in effects.uses if use.operand == _ADDEND for n in range(use.width)]
        writes = [self.writes[register] for register in (*addend, *effects.writes)]
        return _none_between(
            pair, [self.waits, *writes, *(self.reads[register] for register in effects.writes)]
        )

    def contract(self, pair: Pair, slot: int) -> None:
        for gone in (pair.multiply, pair.add):
            self._remove(self.operations[gone], gone)
        self._enter(pair.fused, slot)
        self.placed[pair.add] = pair, slot

    def _slots_of(self, operation: Operation) -> list[list[int]]:
        effects = operation.effects
        return [*map(self.reads.__getitem__, effects.reads), *map(self.writes.__getitem__, effects.writes)]

    def _enter(self, operation: Operation, slot: int) -> None:
        for slots in self._slots_of(operation):
            insort(slots, slot)

    def _remove(self, operation: Operation, slot: int) -> None:
        for slots in self._slots_of(operation):
            del slots[bisect_left(slots, slot)]


def _none_between(pair: Pair, obstacles: Iterable[list[int]]) -> bool:
    return all(bisect_right(slots, pair.multiply) == bisect_left(slots, pair.add) for slots in obstacles)
