"""Some consecutive launches: what they fix, their geometry, and whether they can be one."""

import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sass2mlir.errors import RefusalError
from sass2mlir.isa.meaning.formula import Expr
from sass2mlir.kernel.model import Kernel
from sass2mlir.launch.model import POINTER_SIZE, Launch, Pointer
from sass2mlir.launch.sidecar.model import Holds, Place
from sass2mlir.machine.memory import WORD
from sass2mlir.traffic.accesses import Role
from sass2mlir.traffic.chain import Chain, Frame, Shape, Stage
from sass2mlir.traffic.fusibility import Fusibility, spelled
from sass2mlir.traffic.geometry import Meeting, Recompute
from sass2mlir.traffic.seams import against_following
from sass2mlir.traffic.setting import Setting, pointers_in, room_behind
from sass2mlir.traffic.symbols import constant, is_followed, leaves
from sass2mlir.traffic.trace import trace_of


class Link(NamedTuple):
    """A buffer that one launch writes and a later one reads."""

    producer: str
    consumer: str
    buffer: str
    geometry: Recompute


class Candidate:
    def __init__(self, kernels: Sequence[Kernel], launches: Sequence[Launch]) -> None:
        """Raises RefusalError for a kernel that is not followed, before the solver spends minutes on it."""
        for kernel in kernels:
            for obstacle in against_following(trace_of(kernel, Setting())):
                raise RefusalError(spelled(kernel.name, obstacle))
        self.kernels, self.launches = tuple(kernels), tuple(launches)
        given = {
            place: each for n, launch in enumerate(launches) for place, each in pointers_in(launch, n).items()
        }
        equal: dict[tuple[str, int], list[Place]] = {}
        for place, each in given.items():
            equal.setdefault((each.buffer.name, each.start), []).append(place)
        shapes = tuple(Shape(launch.grid, launch.block) for launch in launches)
        # A first look shows which arguments matter, so that the domain can leave the others open.
        loose = Chain(kernels, Frame(shapes, tuple(map(tuple, equal.values()))))
        fixed = tuple(each for stage in loose.stages for each in self._steering(stage))
        seen = set().union(*map(_symbols, loose.stages))
        used = (
            places for places, each in zip(loose.frame.pointers, loose.pointers, strict=True) if each in seen
        )
        self.chain = Chain(kernels, Frame(shapes, tuple(used), fixed))
        self.given: dict[Expr, Pointer] = {
            each: given[places[0]]
            for each, places in zip(self.chain.pointers, self.chain.frame.pointers, strict=True)
        }
        self.rooms = {each: self._room(each) for each in self.given}
        self.needs = Fusibility(self.chain, self.rooms, {each: self._name(each) for each in self.given})

    @functools.cached_property
    def links(self) -> tuple[Link, ...]:
        """Those that end in the last launch, each from the latest that wrote the buffer."""
        *earlier, later = self.chain.stages
        links = []
        for through in filter(later.reads, self.chain.pointers):
            for stage in [each for each in earlier if each.writes(through)][-1:]:
                if geometry := Meeting(stage, stage.writes(through), later, later.reads(through)).recompute():
                    links.append(Link(stage.name, later.name, self.given[through].buffer.name, geometry))
        return tuple(links)

    @property
    def objection(self) -> str | None:
        """To adding the last launch to the others."""
        *earlier, later = self.chain.stages
        is_vague = any(None in each.by_pointer for each in self.chain.stages)
        if not self.links and not is_vague:
            read = [self._name(each) for each in self.given if later.reads(each)]
            written = [
                self._name(each) for each in self.given if any(stage.writes(each) for stage in earlier)
            ]
            cause = "no cell is common" if set(read) & set(written) else "the run-time pointers are not equal"
            return (
                f"{cause}: {later.name} reads {', '.join(read) or 'nothing'}, "
                f"and {' + '.join(each.name for each in earlier)} writes {', '.join(written) or 'nothing'}"
            )
        return self.needs.objection or next(self._shared_and_indexed(), None)

    def is_intermediate(self, through: Expr) -> bool:
        """Whether a later stage reads what the last to write it has left."""
        writers = self.chain.writers(through)
        return bool(writers) and any(
            stage.reads(through) for stage in self.chain.stages[writers[-1].number + 1 :]
        )

    def _name(self, through: Expr) -> str:
        given = self.given[through]
        return f"{given.buffer.name!r}{f' from byte {given.start}' if given.start else ''}"

    def _rivals(self, through: Expr) -> list[Pointer]:
        """The other pointers into its buffer, where one of the two is written through."""
        own, writers = self.given[through], self.chain.writers
        others = (each for other, each in self.given.items() if writers(through) or writers(other))
        return [each for each in others if each.buffer.name == own.buffer.name and each.start != own.start]

    def _room(self, through: Expr) -> int:
        own = self.given[through]
        return min(
            [room_behind(own), *(e.start - own.start for e in self._rivals(through) if e.start > own.start)]
        )

    def _shared_and_indexed(self) -> Iterator[str]:
        for stage in self.chain.stages:
            for through in filter(self._rivals, self.given):
                if not all(is_followed(access.address) for access in stage.by_pointer.get(through, ())):
                    yield f"{stage.name} indexes {self._name(through)} by data, and another pointer shares it"

    def _steering(self, stage: Stage) -> Iterator[Holds]:
        """The bytes on which an address or a path may depend. The contracts on shared memory need all."""
        symbols = _symbols(stage)
        is_whole = stage.uses_shared_memory or Role.BARRIER in stage.trace.roles.values()
        is_whole |= not all(is_followed(each.address) for each in stage.trace.accesses.values())
        for index, argument in enumerate(self.launches[stage.number].arguments):
            addresses = {each.offset + n for each in argument.pointers for n in range(POINTER_SIZE)}
            first = stage.offset_of(Place(index)) + stage.shift
            runs: list[list[int]] = []
            for offset in (n for n in range(len(argument.data)) if n not in addresses):
                if is_whole or constant((first + offset) // WORD * WORD) in symbols:
                    runs += [] if runs and runs[-1][-1] == offset - 1 else [[]]
                    runs[-1].append(offset)
            yield from (
                Holds(Place(index, run[0], stage.number), argument.data[run[0] : run[-1] + 1]) for run in runs
            )


def _symbols(stage: Stage) -> set[Expr]:
    trace = stage.trace
    values = [each for access in trace.accesses.values() for each in (access.address, access.guard)]
    values += filter(
        is_followed, (trace.leaving(trace.graph.outline.last(block)) for block in trace.graph.order)
    )
    return set().union(*map(leaves, values))
