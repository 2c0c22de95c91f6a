"""Which threads of one launch make the cells that those of a later one read, and what recomputing would cost.

It describes, and authorizes nothing: a fusion also needs equal pointers, one launch domain and a safe seam.
"""

import math
from collections.abc import Iterator, Sequence
from enum import StrEnum
from typing import NamedTuple

from sass2mlir.errors import RefusalError
from sass2mlir.isa.meaning.formula import FALSE, Expr, number, select
from sass2mlir.isa.meaning.primitives import signed
from sass2mlir.traffic.accesses import Access
from sass2mlir.traffic.addresses import overlap
from sass2mlir.traffic.chain import Shape, Stage
from sass2mlir.traffic.prover import Example, Prover
from sass2mlir.traffic.symbols import BLOCK, THREAD, all_of, differs, in_another_thread, is_followed, symbol

MOST_OFFSETS, MOST_PRODUCERS = 16, 64  # that are listed


class Reach(StrEnum):
    """How far from a thread those may be whose cells it touches."""

    THREAD = "thread"
    BLOCK = "block"
    GRID = "grid"


class Cost(NamedTuple):
    """Of recomputing what one consumer thread reads, in the middle of the grid if that one reads any."""

    producers: int  # up to MOST_PRODUCERS
    instructions: int  # that those threads run, with each loop counted once
    loaded: int  # bytes, likewise


class Recompute(NamedTuple):
    reach: Reach
    offsets: tuple[int, ...] | None  # every distance by rank from a consumer thread to a producer, if few
    cost: Cost


def rank_of(block: Sequence[Expr], thread: Sequence[Expr], shape: Shape) -> Expr:
    """A thread's place among all of a launch."""
    rank = number(0, 64)
    for index, size in reversed(list(zip((*thread, *block), shape.block + shape.grid, strict=True))):
        rank = rank * size + index.zero_extended(64)
    return rank


class Meeting:
    """Of some accesses of an earlier stage with some of a later one, through one pointer."""

    def __init__(self, earlier: Stage, first: list[Access], later: Stage, second: list[Access]) -> None:
        self._earlier, self._later = earlier, later
        self._other = other = in_another_thread(of_this_block=False)
        guard, offset, size = map(other, _any_access(earlier, first))
        own_guard, self._offset, own_size = _any_access(later, second)
        meets = all_of(guard, own_guard, overlap(offset, size, self._offset, own_size))
        self._prover = Prover(all_of(other(earlier.trace.facts), later.trace.facts, meets))
        self._is_followed = is_followed(offset) and is_followed(self._offset)
        self._ranks = other(rank_of(BLOCK, THREAD, earlier.shape)), rank_of(BLOCK, THREAD, later.shape)

    def reach(self) -> Reach | None:
        """None if they never meet. What z3 cannot rule out counts as possible."""
        if not self._prover.rules_out(differs(BLOCK, self._other)):
            return Reach.GRID
        if not self._prover.rules_out(differs(THREAD, self._other)):
            return Reach.BLOCK
        return None if self._prover.rules_out() else Reach.THREAD

    def witness(self) -> str | None:
        """Of a reach across blocks, with a place for each of the two threads' verbs."""
        example = self._prover.example(differs(BLOCK, self._other))
        if example is None or not self._is_followed:
            return None
        late, early = (
            [[example(f(each)) for each in ids] for ids in (THREAD, BLOCK)]
            for f in (lambda x: x, self._other)
        )
        return "thread {} of block {} {{}} at byte {} what thread {} of block {} {{}}".format(
            *late, example(self._offset), *early
        )

    def recompute(self) -> Recompute | None:
        if (reach := self.reach()) is None:
            return None
        producer, consumer = self._ranks
        shape = self._later.shape
        middle = (math.prod(shape.grid) // 2 * 2 + 1) * math.prod(shape.block) // 2
        example = self._prover.example(consumer.equals(middle)) or self._prover.example()
        if example is None:
            raise RefusalError("z3 cannot tell which threads meet")
        found = self._values(producer - consumer, MOST_OFFSETS + 1)
        offsets = (
            tuple(sorted(signed(each, 64) for each in found))
            if found and len(found) <= MOST_OFFSETS
            else None
        )
        producers = (
            len(self._values(producer, MOST_PRODUCERS, consumer.equals(example(consumer)))) or MOST_PRODUCERS
        )
        return Recompute(reach, offsets, Cost(producers, *(producers * each for each in self._work(example))))

    def _values(self, value: Expr, most: int, *given: Expr) -> list[int]:
        """All that it may have, up to so many. Empty if z3 gives up."""
        found: list[int] = []
        while len(found) < most and not self._prover.rules_out(
            *(others := (*given, *(~value.equals(n) for n in found)))
        ):
            if (example := self._prover.example(*others)) is None:
                return []
            found.append(example(value))
        return found

    def _work(self, example: Example) -> tuple[int, int]:
        trace, other = self._earlier.trace, self._other
        blocks = map(trace.graph.span, trace.graph.order)
        instructions = sum(len(span) for span in blocks if example(other(trace.path(span[0]))))
        loads = (each for accesses in self._earlier.by_pointer.values() for each in accesses if each.reads)
        return instructions, sum(each.size for each in loads if example(other(each.guard)))


def conflicts(
    earlier: Stage, later: Stage, through: Expr
) -> dict[tuple[str, str], tuple[list[Access], list[Access]]]:
    """The accesses whose order matters, by what the later and the earlier stage do."""
    reads, writes = earlier.reads(through), earlier.writes(through)
    return {
        ("reads", "wrote"): (writes, later.reads(through)),
        ("overwrites", "read"): (reads, later.writes(through)),
        ("overwrites", "wrote"): (writes, later.writes(through)),
    }


def meetings(earlier: Stage, later: Stage, through: Expr) -> Iterator[tuple[tuple[str, str], Meeting]]:
    for verbs, (first, second) in conflicts(earlier, later, through).items():
        if first and second:
            yield verbs, Meeting(earlier, first, later, second)


def _any_access(stage: Stage, accesses: list[Access]) -> tuple[Expr, Expr, Expr]:
    """The guard, the offset and the size of one of them, as a symbol chooses."""
    guard, offset, size = FALSE, number(0, 64), number(0, 64)
    for position, access in enumerate(accesses):
        is_chosen = symbol("choice", 16).equals(position)
        guard, size = select(is_chosen, access.guard, guard), select(is_chosen, number(access.size, 64), size)
        offset = select(is_chosen, stage.addresses.location(access).offset, offset)
    return guard, offset, size
