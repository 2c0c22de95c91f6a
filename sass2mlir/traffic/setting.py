"""What is known of the launches that a proof is for."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

from sass2mlir.binary.attributes import parameters, required_threads
from sass2mlir.binary.function import PARAMETERS, Function
from sass2mlir.isa.meaning.formula import Expr
from sass2mlir.launch.fit import argument_misfits
from sass2mlir.launch.model import Dimensions, Launch, Pointer
from sass2mlir.launch.sidecar.model import Condition, Disjoint, Place, Region
from sass2mlir.traffic.symbols import pointer

BLOCK_SIZE, GRID_SIZE = range(0, 12, 4), range(12, 24, 4)  # their words in bank 0


@dataclass(frozen=True, slots=True)
class Setting:
    blocks: tuple[Dimensions, ...] = ()  # the block is one of these, if any are given
    # Words of bank 0 by offset. Nothing that is written through one `pointer` is reached through another.
    words: tuple[tuple[int, Expr], ...] = ()
    dead: frozenset[Expr] = frozenset()  # the pointers whose memory nothing reads afterwards
    domain: tuple[Condition, ...] = ()  # what a sidecar must ask, of a proof that keeps the pointers apart


def setting_for(function: Function, blocks: tuple[Dimensions, ...], unaliased: Sequence[Launch]) -> Setting:
    """The user has promised that the pointers never overlap. Those that a launch refutes do not count."""
    layout = parameters(function)
    given = [pointers_in(each) for each in unaliased if not any(argument_misfits(layout, each))]
    places = [place for first in given[:1] for place in first if all(_is_alone(place, p) for p in given)]
    words = (
        word
        for number, place in enumerate(places)
        for word in halves(PARAMETERS + layout[place.parameter].offset + place.offset, pointer(number))
    )
    regions = (Region(place, min(room_behind(each[place]) for each in given)) for place in places)
    domain = tuple(Disjoint(*pair) for pair in combinations(regions, 2))
    return Setting(() if required_threads(function) else blocks, tuple(words), domain=domain)


def halves(offset: int, address: Expr) -> tuple[tuple[int, Expr], ...]:
    return ((offset, address[:32]), (offset + 4, address[32:])) if offset % 4 == 0 else ()


def room_behind(given: Pointer) -> int:
    return max(given.buffer.size - given.start, 1)


def pointers_in(launch: Launch, number: int = 0) -> dict[Place, Pointer]:
    return {
        Place(n, each.offset, number): each
        for n, given in enumerate(launch.arguments)
        for each in given.pointers
    }


def _is_alone(place: Place, given: dict[Place, Pointer]) -> bool:
    names = [each.buffer.name for each in given.values()]
    return place in given and names.count(given[place].buffer.name) == 1
