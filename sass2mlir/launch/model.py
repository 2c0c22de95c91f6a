"""What a cubin does not hold: each kernel's grid, block and arguments."""

import enum
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from sass2mlir.errors import BadInputError
from sass2mlir.launch.tensor_map import TensorMap

Dimensions = tuple[int, int, int]
Blocks = Mapping[str, tuple[Dimensions, ...]]  # block sizes, by kernel
POINTER_SIZE = 8
POISON = 0xFF  # each byte of an output that nothing has written


class Element(enum.StrEnum):
    """The type of a scalar, or of a buffer's elements."""

    I8 = "i8"
    I16 = "i16"
    I32 = "i32"
    I64 = "i64"
    U8 = "u8"
    U16 = "u16"
    U32 = "u32"
    U64 = "u64"
    F16 = "f16"
    BF16 = "bf16"
    F32 = "f32"
    F64 = "f64"

    @property
    def size(self) -> int:
        return int(self.lstrip("iubf")) // 8

    @property
    def is_float(self) -> bool:
        return "f" in self

    @property
    def is_signed(self) -> bool:
        return not self.startswith("u")


class Fill(enum.StrEnum):
    UNIFORM = "uniform"
    NORMAL = "normal"
    ZERO = "zero"
    POISON = "poison"


@dataclass(frozen=True, slots=True)
class Buffer:
    """One mention of a buffer. Mentions with one name are the same memory."""

    name: str
    element: Element
    count: int
    source: Fill | Path
    written_by_previous: bool = False

    @property
    def size(self) -> int:
        return self.count * self.element.size


@dataclass(frozen=True, slots=True)
class Pointer:
    """At `offset` of an argument, the address of the buffer's byte `start`."""

    offset: int
    buffer: Buffer
    start: int = 0


@dataclass(frozen=True, slots=True)
class Tensor:
    """A tensor map at `offset` of an argument, over the buffer from its byte `start` on."""

    offset: int
    buffer: Buffer
    map: TensorMap
    start: int = 0


@dataclass(frozen=True, slots=True)
class Argument:
    """A parameter's bytes, and the places in them that receive buffers' addresses or tensor maps.

    A scalar has no pointer, a buffer is one pointer and nothing else, and a struct may have any number.
    """

    name: str
    data: bytes
    pointers: tuple[Pointer, ...] = ()
    scalar: Element | None = None
    tensors: tuple[Tensor, ...] = ()

    @property
    def buffers(self) -> tuple[Buffer, ...]:
        return (*(each.buffer for each in self.pointers), *(each.buffer for each in self.tensors))


@dataclass(frozen=True, slots=True)
class Launch:
    kernel: str
    grid: Dimensions
    block: Dimensions
    dynamic_shared: int = 0
    arguments: tuple[Argument, ...] = ()
    cluster: Dimensions | None = None
    cooperative: bool = False

    @property
    def buffers(self) -> tuple[Buffer, ...]:
        return tuple(buffer for argument in self.arguments for buffer in argument.buffers)

    @property
    def is_dependent(self) -> bool:
        """Whether it may start while the previous grid still runs."""
        return any(buffer.written_by_previous for buffer in self.buffers)


def buffers_of(launches: Iterable[Launch]) -> tuple[Buffer, ...]:
    """Each buffer once, as it is first mentioned."""
    first: dict[str, Buffer] = {}
    for launch in launches:
        for buffer in launch.buffers:
            first.setdefault(buffer.name, buffer)
    return tuple(first.values())


def select(launches: Iterable[Launch], glob: str) -> tuple[Launch, ...]:
    chosen = tuple(launch for launch in launches if fnmatchcase(launch.kernel, glob))
    if not chosen:
        raise BadInputError(f"no kernel of the launch file matches {glob!r}")
    return chosen
