"""The dialect groups values by register file, while effects list them operand by operand."""

import functools
from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from sass2mlir.isa.registers import FILE_OF, File, Register

_T = TypeVar("_T")
FILES = tuple(File)
_GROUP_OF = tuple(FILES.index(file) for file in FILE_OF)


class Grouping(NamedTuple):
    sizes: tuple[int, ...]  # by file
    forward: tuple[int, ...]  # both permutations are empty where the two orders agree
    backward: tuple[int, ...]

    def group(self, items: Sequence[_T]) -> Sequence[_T]:
        return [items[index] for index in self.forward] if self.forward else items

    def ungroup(self, items: Sequence[_T]) -> Sequence[_T]:
        """Values that do not fit the instruction stay as they are, for `predication` to judge."""
        return [items[index] for index in self.backward] if len(items) == len(self.backward) else items


@functools.lru_cache(maxsize=1 << 15)
def grouping_of(registers: tuple[Register, ...]) -> Grouping:
    return _grouping(bytes([_GROUP_OF[register] for register in registers]))


@functools.lru_cache(maxsize=1 << 10)
def _grouping(groups: bytes) -> Grouping:
    sizes = tuple(groups.count(group) for group in range(len(FILES)))
    positions = list(range(len(groups)))
    forward = sorted(positions, key=groups.__getitem__)
    if forward == positions:
        return Grouping(sizes, (), ())
    return Grouping(sizes, tuple(forward), tuple(sorted(positions, key=forward.__getitem__)))
