"""A sidecar as plain data. A binding maps source launches, within a domain, to new launches."""

import functools
import hashlib
import math
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, TypeAlias

from sass2mlir.binary.attributes import Parameter
from sass2mlir.launch.model import POINTER_SIZE, Dimensions
from sass2mlir.launch.tensor_map import TENSOR_MAP_SIZE, TensorMap

VERSION = 1
KEPT = "kept"  # in the file, in place of a list of new launches
UNNAMED = "the sidecar"  # in messages about one that is in no file
ALIGNMENT = 256  # of every allocation, and so of each workspace area
READING_BYTES = 8  # of one thread in one timed region: its cycles and its passes, as two words


@dataclass(frozen=True, slots=True)
class Place:
    """A byte of a parameter of one of the binding's source launches."""

    parameter: int
    offset: int = 0
    launch: int = 0


@dataclass(frozen=True, slots=True)
class Area:
    """A part of the workspace. When a binding starts, it holds garbage."""

    name: str
    size: int


Base: TypeAlias = Place | Area  # the pointer that lies there, or the area's address


@dataclass(frozen=True, slots=True)
class Region:
    base: Base
    size: int
    start: int = 0


@dataclass(frozen=True, slots=True)
class Copy:
    place: Place
    size: int


@dataclass(frozen=True, slots=True)
class Descriptor:
    base: Base
    map: TensorMap
    start: int = 0

    @property
    def region(self) -> Region:
        return Region(self.base, self.map.extent, self.start)


Piece: TypeAlias = bytes | Copy | Area | Descriptor  # of a new parameter; an area gives its address


def size_of(piece: Piece) -> int:
    if isinstance(piece, bytes):
        return len(piece)
    if isinstance(piece, Copy):
        return piece.size
    return POINTER_SIZE if isinstance(piece, Area) else TENSOR_MAP_SIZE


@dataclass(frozen=True, slots=True)
class NewParameter:
    offset: int
    pieces: tuple[Piece, ...]  # end to end

    @property
    def size(self) -> int:
        return sum(map(size_of, self.pieces))


@dataclass(frozen=True, slots=True)
class Reset:
    region: Region
    byte: int = 0


@dataclass(frozen=True, slots=True)
class Same:
    """Whatever that source launch has."""

    launch: int = 0


@dataclass(frozen=True, slots=True)
class Readings:
    """Where a kernel with timers leaves them: by thread of the grid, and then by region."""

    area: Area
    regions: tuple[str, ...]


def readings_size(grid: Dimensions, block: Dimensions, regions: int) -> int:
    return math.prod(grid + block) * regions * READING_BYTES


@dataclass(frozen=True, slots=True)
class NewLaunch:
    kernel: str
    grid: Dimensions | Same
    block: Dimensions | Same
    parameters: tuple[NewParameter, ...]
    dynamic_shared: int | Same = 0
    cluster: Dimensions | Same | None = None
    cooperative: bool | Same = False  # all its blocks are resident together
    resets: tuple[Reset, ...] = ()  # on its stream, just before it
    varied: tuple[int, ...] = ()  # the parameters that proofs leave open, so as not to run every trip
    timers: Readings | None = None

    @property
    def sizes(self) -> dict[str, Any]:
        """The fields that a source launch has too, and can pass on."""
        names = ("grid", "block", "cluster", "dynamic_shared", "cooperative")
        return {name: getattr(self, name) for name in names}


class Measure(StrEnum):
    """By the names of a launch's fields."""

    GRID = "grid"
    BLOCK = "block"
    CLUSTER = "cluster"
    DYNAMIC_SHARED = "dynamic_shared"


@dataclass(frozen=True, slots=True)
class OneOf:
    measure: Measure
    values: tuple[Dimensions | int, ...]
    launch: int = 0


@dataclass(frozen=True, slots=True)
class Holds:
    place: Place
    data: bytes


@dataclass(frozen=True, slots=True)
class NotNull:
    place: Place


@dataclass(frozen=True, slots=True)
class Aligned:
    place: Place
    multiple: int


@dataclass(frozen=True, slots=True)
class Equal:
    first: Place
    second: Place
    size: int = POINTER_SIZE


@dataclass(frozen=True, slots=True)
class Disjoint:
    first: Region
    second: Region


Condition: TypeAlias = OneOf | Holds | NotNull | Aligned | Equal | Disjoint


@dataclass(frozen=True, slots=True)
class Source:
    kernel: str
    parameters: tuple[Parameter, ...]


@dataclass(frozen=True, slots=True)
class Binding:
    sources: tuple[Source, ...]  # consecutive launches on one stream
    domain: tuple[Condition, ...] = ()  # all must hold
    launches: tuple[NewLaunch, ...] | None = None  # None keeps the source launches as they are
    workspace: tuple[Area, ...] = ()
    dead: tuple[Region, ...] = ()  # the user has declared that the new launches need not write these

    @property
    def name(self) -> str:
        return " + ".join(source.kernel for source in self.sources)

    @property
    def kernels(self) -> tuple[str, ...]:
        """Those that it launches in the output."""
        return tuple(each.kernel for each in self.launches or self.sources)

    @property
    def fixed_sizes(self) -> dict[tuple[Measure, int], Dimensions | int]:
        """By measure and source launch, where the domain leaves one value."""
        choices = (each for each in self.domain if isinstance(each, OneOf))
        return {(each.measure, each.launch): each.values[0] for each in choices if len(each.values) == 1}


@dataclass(frozen=True)
class Sidecar:
    source: str  # SHA-256 of the whole file, in hexadecimal
    output: str
    numerics: tuple[str, ...]  # the grants; none means exact
    bindings: tuple[Binding, ...]  # the first that applies is taken
    name: str = field(default=UNNAMED, compare=False)  # for messages

    @property
    def is_needed(self) -> bool:
        """Whether a host could go wrong by launching the output as it did the source."""
        return any(binding.domain or binding.launches for binding in self.bindings)

    def varied(self, kernel: str) -> tuple[str, ...]:
        """The arguments that its new launches leave open, by the names that mapping gives them."""
        launches = (
            new for binding in self.bindings for new in binding.launches or () if new.kernel == kernel
        )
        return tuple(map(str, sorted({index for new in launches for index in new.varied})))

    @functools.cached_property
    def by_first_kernel(self) -> dict[str, list[int]]:
        numbers: dict[str, list[int]] = {}
        for number, binding in enumerate(self.bindings):
            numbers.setdefault(binding.sources[0].kernel, []).append(number)
        return numbers


def digest(image: bytes) -> str:
    return hashlib.sha256(image).hexdigest()
