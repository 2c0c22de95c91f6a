"""What is known of each kernel's launches: from --block, from a launch file or from the host code."""

from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from sass2mlir.binary.attributes import required_threads
from sass2mlir.binary.function import Function
from sass2mlir.errors import BadInputError
from sass2mlir.isa.codec import decode
from sass2mlir.isa.operation import WORD_BYTES, Kind, Operation
from sass2mlir.launch.model import Dimensions, Launch
from sass2mlir.pipeline.selection import Part, Selection
from sass2mlir.pipeline.sites import read_host, sites_of

if TYPE_CHECKING:
    from sass2mlir.host.model import KernelLaunches

_RESIZING = 0xC8  # the first byte of a USETMAXREG


class Origin(StrEnum):
    OPTION = "--block"
    FILE = "launch file"
    HOST = "host code"


class Launches(NamedTuple):
    """Of one kernel."""

    origin: Origin
    blocks: tuple[Dimensions, ...]
    whole: tuple[Launch, ...] = ()  # from a launch file
    host: "KernelLaunches | None" = None


def from_file(launches: Iterable[Launch], selection: Selection, path: Path) -> dict[str, Launches]:
    by_name: dict[str, list[Launch]] = {choice.name: [] for choice in selection.choices}
    for launch in launches:
        by_name.get(launch.kernel, []).append(launch)
    if not any(by_name.values()):
        raise BadInputError(f"{path} launches none of the chosen kernels")
    return {
        name: Launches(Origin.FILE, tuple(dict.fromkeys(launch.block for launch in own)), tuple(own))
        for name, own in by_name.items()
        if own
    }


def from_host(selection: Selection, *, of_all: bool) -> dict[tuple[Part, str], Launches]:
    """Reading a library's host code takes long, so by default it is read for those who need a block size."""
    container = selection.container
    if not container or container.format == "fatbin":
        return {}
    wanted = [
        (part, name)
        for part in selection.parts
        for name in (
            [choice.name for choice in part.choices]
            if of_all
            else [function.name for function in part.functions() if needs_block(function)]
        )
    ]
    if not wanted:
        return {}
    host = read_host(container, {name for _, name in wanted})
    found = {(part, name): sites_of(host, part.member, name) for part, name in wanted if part.member}
    return {key: Launches(Origin.HOST, each.blocks, host=each) for key, each in found.items()}


def needs_block(function: Function) -> bool:
    """Whether it draws on the block's pool of registers, and leaves the block's size to the launch."""
    return bool(_resizes(function)) and required_threads(function) is None


def pool_demand(function: Function) -> tuple[int, list[int]]:
    """The registers that it starts with, and those that it asks for."""
    operands = (operand for operation in _resizes(function) for operand in operation.operands)
    return function.register_count, [operand.value for operand in operands if operand.kind is Kind.INTEGER]


def _resizes(function: Function) -> list[Operation]:
    """Its USETMAXREGs, found without decoding the rest."""
    found, firsts, at = [], function.text[::WORD_BYTES], -1
    while (at := firsts.find(_RESIZING, at + 1)) >= 0:
        found.append(decode(int.from_bytes(function.text[at * WORD_BYTES : (at + 1) * WORD_BYTES], "little")))
    return [operation for operation in found if operation.opcode == "USETMAXREG"]
