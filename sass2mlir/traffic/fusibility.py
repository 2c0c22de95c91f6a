"""What a chain needs if one thread is to run all its stages. A pass asks, and so does its checker."""

import functools
from collections.abc import Iterator, Mapping
from itertools import combinations

from sass2mlir.isa.meaning.formula import Expr
from sass2mlir.isa.operation import WORD_BYTES
from sass2mlir.traffic.accesses import Access
from sass2mlir.traffic.chain import Chain, Stage
from sass2mlir.traffic.geometry import Reach, meetings
from sass2mlir.traffic.interference import Obstacle
from sass2mlir.traffic.seams import against_going_on, against_moving
from sass2mlir.traffic.symbols import is_followed

_MOST_PARAMETER_BYTES = 0x1100  # beyond these, they move to another place in the bank


class Fusibility:
    def __init__(self, chain: Chain, rooms: Mapping[Expr, int], names: Mapping[Expr, str]) -> None:
        """`rooms`: the bytes from each pointer on that no other overlaps, unless both are only read."""
        self._chain, self._rooms, self._names = chain, rooms, names
        self.trusts_an_index = False  # that data gives, to stay within its buffer
        self.barriers: set[tuple[int, int]] = set()  # the stages that a block barrier must lie between

    @functools.cached_property
    def objection(self) -> str | None:
        return next(self._objections(), None)

    def _objections(self) -> Iterator[str]:
        first, *_, last = stages = self._chain.stages
        for stage in stages:
            if stage.shape != first.shape:
                shapes = (
                    f"{each.name} has the grid {list(each.shape.grid)} and the block {list(each.shape.block)}"
                    for each in (first, stage)
                )
                yield f"the launch domains do not correspond: {', but '.join(shapes)}"
        if (size := last.shift + last.size) > _MOST_PARAMETER_BYTES:
            yield f"together they have {size} bytes of parameters, which is more than {_MOST_PARAMETER_BYTES}"
        for stage in stages:
            yield from (spelled(stage.name, each) for each in against_moving(stage))
            yield from (
                spelled(stage.name, each) for each in (against_going_on(stage) if stage is not last else ())
            )
        for earlier, later in combinations(stages, 2):
            if earlier.uses_shared_memory and later.uses_shared_memory:
                self.barriers.add((earlier.number, later.number))
            for through in self._chain.pointers:
                yield from self._against_the_order(earlier, later, through)
        for stage in stages:
            yield from self._strays(stage)

    def _against_the_order(self, earlier: Stage, later: Stage, through: Expr) -> Iterator[str]:
        """Program order stands in for the kernel boundary within a thread, and a barrier within a block."""
        name = self._names[through]
        for verbs, meeting in meetings(earlier, later, through):
            if not all(access.is_weak for stage in (earlier, later) for access in stage.by_pointer[through]):
                yield f"{name} is accessed atomically, and only the kernel boundary orders that"
            if (reach := meeting.reach()) is Reach.GRID:
                witness = meeting.witness()
                cause = (
                    f"in {name}, {witness.format(*verbs)}" if witness else f"that is not ruled out for {name}"
                )
                yield (
                    f"{later.name} {verbs[0]} cells that another block of {earlier.name} {verbs[1]}, "
                    f"and only the kernel boundary orders the two: {cause}"
                )
            elif reach is Reach.BLOCK:
                self.barriers.add((earlier.number, later.number))

    def _strays(self, stage: Stage) -> Iterator[str]:
        for through, room in self._rooms.items():
            accesses = stage.by_pointer.get(through, [])
            followed = [each for each in accesses if is_followed(each.address)]
            self.trusts_an_index |= len(followed) < len(accesses)
            if culprit := stage.addresses.culprit((each, _strays(stage, each, room)) for each in followed):
                reason = (
                    f"it may leave the {room} bytes of {self._names[through]} that no other pointer reaches"
                )
                yield spelled(stage.name, Obstacle(reason, (culprit.at,)))


def _strays(stage: Stage, access: Access, room: int) -> Expr:
    return access.guard & ~stage.addresses.location(access).offset.below(max(room - access.size + 1, 0))


def spelled(kernel: str, obstacle: Obstacle) -> str:
    places = ", ".join(f"{index * WORD_BYTES:#x}" for index in obstacle.indices)
    return f"in {kernel}{f' at {places}' if places else ''}, {obstacle.reason}"
