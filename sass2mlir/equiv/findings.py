"""What a comparison is given and what it answers."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, NamedTuple

from sass2mlir.binary.cubin import Cubin
from sass2mlir.binary.function import Function
from sass2mlir.launch.model import Launch

if TYPE_CHECKING:
    from sass2mlir.launch.arrays import Array

SIDES = ("A", "B")


class Build(NamedTuple):
    cubin: Cubin
    function: Function


class Answer(StrEnum):
    """The gravest first."""

    VIOLATED = "violated"
    UNKNOWN = "unknown"
    TESTED = "tested"
    PROVED = "proved"


class Element(NamedTuple):
    """An output that differs."""

    buffer: str
    position: int
    bits: tuple[int, int]  # of A and of B
    values: tuple[str, str]


@dataclass(frozen=True)
class Witness:
    launch: Launch
    contents: "Mapping[str, Array]"  # of the buffers that do not keep the launch's own fill
    difference: str
    element: Element | None = None


@dataclass(frozen=True)
class Finding:
    answer: Answer
    reason: str
    domain: str = ""  # where a proof holds
    trusted: tuple[str, ...] = ()
    witness: Witness | None = None


class GiveUpError(Exception):
    """This way of comparing does not apply. The message says why."""
