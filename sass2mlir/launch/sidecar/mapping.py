"""Turn source launches into the launches and resets that the output image needs."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeVar

from sass2mlir.errors import BadInputError
from sass2mlir.launch.fit import argument_misfits
from sass2mlir.launch.model import POINTER_SIZE, Argument, Buffer, Element, Fill, Launch, Pointer, Tensor
from sass2mlir.launch.sidecar.domain import breach
from sass2mlir.launch.sidecar.model import (
    Area,
    Binding,
    Copy,
    NewLaunch,
    NewParameter,
    Piece,
    Region,
    Same,
    Sidecar,
)
from sass2mlir.launch.sidecar.values import ALL_MEMORY, Address, address_at, describe, excerpt
from sass2mlir.launch.tensor_map import TENSOR_MAP_SIZE, objections

_Link = TypeVar("_Link", Pointer, Tensor)


class Memset(NamedTuple):
    address: Address
    size: int
    byte: int


class Step(NamedTuple):
    launch: Launch
    resets: tuple[Memset, ...] = ()  # just before it


class Recording(NamedTuple):
    """A launch with timers."""

    launch: Launch
    buffer: Buffer
    regions: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Mapped:
    """Some consecutive source launches, and what runs in their place."""

    sources: tuple[Launch, ...]
    steps: tuple[Step, ...]
    workspace: tuple[Buffer, ...] = ()
    is_kept: bool = False
    dead: tuple[tuple[Address, int], ...] = ()  # bytes that may be left unwritten, with their counts
    recordings: tuple[Recording, ...] = ()
    number: int | None = field(default=None, compare=False)  # of the binding that took them

    @staticmethod
    def kept(*launches: Launch) -> "Mapped":
        return Mapped(launches, tuple(map(Step, launches)), is_kept=True)


def map_launches(sidecar: Sidecar, launches: Sequence[Launch]) -> tuple[Mapped, ...]:
    """Raises BadInputError for a launch that no binding takes."""
    mapped, done = [], 0
    while done < len(launches):
        mapped.append(_map_first(sidecar, launches[done:]))
        done += len(mapped[-1].sources)
    return tuple(mapped)


def workspace_of(sidecar: Sidecar, number: int) -> tuple[Buffer, ...]:
    return tuple(_buffer(number, area) for area in sidecar.bindings[number].workspace)


def _map_first(sidecar: Sidecar, launches: Sequence[Launch]) -> Mapped:
    causes = []
    for number in sidecar.by_first_kernel.get(launches[0].kernel, ()):
        binding = sidecar.bindings[number]
        sources = tuple(launches[: len(binding.sources)])
        try:
            if cause := next(_objections(binding, sources), None):
                raise BadInputError(cause)
            if binding.launches is None:
                return replace(Mapped.kept(*sources), number=number)
            builder = _Builder(number, sources)
            steps = tuple(map(builder.step, binding.launches))
            dead = tuple((builder.start(region), region.size) for region in binding.dead)
            recordings = tuple(
                Recording(step.launch, _buffer(number, new.timers.area), new.timers.regions)
                for new, step in zip(binding.launches, steps, strict=True)
                if new.timers
            )
            return Mapped(sources, steps, workspace_of(sidecar, number), False, dead, recordings, number)
        except BadInputError as error:
            causes.append(str(error))
    if not causes:
        raise BadInputError(f"{sidecar.name} has no binding that starts with {launches[0].kernel!r}")
    reasons = "; ".join(dict.fromkeys(causes))
    raise BadInputError(
        f"the launch of {launches[0].kernel} is outside the domain of {sidecar.name}: {reasons}"
    )


def _objections(binding: Binding, launches: Sequence[Launch]) -> Iterator[str]:
    """Each may rely on there being none before it."""
    if [launch.kernel for launch in launches] != [source.kernel for source in binding.sources]:
        yield f"it must be followed by {', then '.join(source.kernel for source in binding.sources[1:])}"
    for source, launch in zip(binding.sources, launches, strict=True):
        yield from (f"{source.kernel} {cause}" for cause in argument_misfits(source.parameters, launch))
    yield from filter(None, (breach(condition, launches) for condition in binding.domain))


def _buffer(number: int, area: Area) -> Buffer:
    # No launch file can have this name, since its space is not a printable one.
    return Buffer(f"workspace\N{NO-BREAK SPACE}{number}.{area.name}", Element.U8, area.size, Fill.POISON)


@dataclass(frozen=True, slots=True)
class _Builder:
    number: int
    sources: tuple[Launch, ...]

    def step(self, new: NewLaunch) -> Step:
        sizes = {
            name: getattr(self.sources[size.launch], name) if isinstance(size, Same) else size
            for name, size in new.sizes.items()
        }
        arguments = tuple(self._argument(index, each) for index, each in enumerate(new.parameters))
        launch = Launch(new.kernel, arguments=arguments, **sizes)
        return Step(launch, tuple(Memset(self.start(r.region), r.region.size, r.byte) for r in new.resets))

    def _argument(self, index: int, parameter: NewParameter) -> Argument:
        data, pointers, tensors = b"", list[Pointer](), list[Tensor]()
        for part in map(self._part, parameter.pieces):
            pointers += _moved(part.pointers, len(data))
            tensors += _moved(part.tensors, len(data))
            data += part.data
        return Argument(str(index), data, tuple(pointers), tensors=tuple(tensors))

    def _part(self, piece: Piece) -> Argument:
        if isinstance(piece, bytes):
            return Argument("", piece)
        if isinstance(piece, Copy):
            return excerpt(self.sources, piece.place, piece.size)
        if isinstance(piece, Area):
            return Argument("", bytes(POINTER_SIZE), (Pointer(0, _buffer(self.number, piece)),))
        buffer, start = self.start(piece.region)
        if cause := next(objections(piece.map, start), None):
            raise BadInputError(cause)
        return Argument("", bytes(TENSOR_MAP_SIZE), tensors=(Tensor(0, buffer, piece.map, start),))

    def start(self, region: Region) -> Address:
        if isinstance(region.base, Area):
            return Address(_buffer(self.number, region.base), region.start)
        buffer, start = address_at(self.sources, region.base)
        place, end = describe(self.sources, region.base), start + region.start + region.size
        if buffer is ALL_MEMORY and not start:
            raise BadInputError(f"{place} is a null pointer")
        if end > buffer.size:
            raise BadInputError(
                f"{place} leads to {buffer.name!r}, which has {buffer.size} bytes and needs {end}"
            )
        return Address(buffer, start + region.start)


def _moved(links: Iterable[_Link], distance: int) -> list[_Link]:
    return [replace(link, offset=link.offset + distance) for link in links]
