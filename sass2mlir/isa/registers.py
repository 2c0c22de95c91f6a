"""Physical registers, numbered in one space so that a set of them is a bit mask."""

from collections.abc import Iterable, Iterator
from enum import Enum
from typing import TypeAlias

Register: TypeAlias = int


class File(Enum):
    """A register file. Its name is the prefix of its registers' names."""

    R = (0, 256)
    UR = (256, 64)
    P = (320, 8)
    UP = (328, 8)
    B = (336, 16)  # convergence barriers

    def __init__(self, first: int, size: int) -> None:
        self.first = first
        self.size = size
        self.mask = ((1 << size) - 1) << first

    __hash__ = object.__hash__

    def __call__(self, number: int) -> Register:
        return self.first + number


RZ, URZ, PT, UPT = File.R(255), File.UR(63), File.P(7), File.UP(7)
STACK_POINTER = File.R(1)
# These read as zero or true and drop what is written to them, so they never appear in effects.
CONSTANT_REGISTERS = frozenset((RZ, URZ, PT, UPT))

FILE_OF: tuple[File, ...] = tuple(file for file in File for _ in range(file.size))
NAME_OF: tuple[str, ...] = tuple(
    {RZ: "RZ", URZ: "URZ", PT: "PT", UPT: "UPT"}.get(register, f"{file.name}{register - file.first}")
    for register, file in enumerate(FILE_OF)
)
REGISTER_NAMED: dict[str, Register] = {name: register for register, name in enumerate(NAME_OF)}


def bits_in(file: File) -> int:
    """Of one register."""
    return 1 if file in (File.P, File.UP) else 32


def mask_of(registers: Iterable[Register]) -> int:
    mask = 0
    for register in registers:
        mask |= 1 << register
    return mask


def registers_in(mask: int) -> Iterator[Register]:
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest


ALL_REGISTERS = (1 << len(FILE_OF)) - 1 - mask_of(CONSTANT_REGISTERS)
UNIFORM_REGISTERS = (File.UR.mask | File.UP.mask) & ALL_REGISTERS
