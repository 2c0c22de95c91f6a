"""Tables of code positions in a function's constant bank."""

import struct
from collections.abc import Iterable, Mapping
from itertools import pairwise

from sass2mlir.binary.attributes import indirect_branches, pack_words, words_of
from sass2mlir.binary.function import Function
from sass2mlir.isa.operation import WORD_BYTES
from sass2mlir.kernel.transfers import index_at, refusal

TABLE_BANK = 2  # each function has its own
_ENTRY_BYTES = 4


def declared_targets(function: Function, branches: Iterable[int]) -> dict[int, tuple[int, ...]]:
    """The instructions that the function's attribute lists for each indirect branch."""
    listed = indirect_branches(function)
    count = len(function.text) // WORD_BYTES
    targets = {}
    for branch in branches:
        if not all(listed.get(branch * WORD_BYTES) or (0,)):  # ptxas 11.8 writes zeros
            raise refusal("EIATTR_INDIRECT_BRANCH_TARGETS does not list this branch's targets", branch)
        targets[branch] = tuple(index_at(offset, count, branch) for offset in listed[branch * WORD_BYTES])
    return targets


def function_pointers(function: Function) -> list[int]:
    """The first instructions of the callees whose offset the bank holds as a 64-bit word."""
    words = set(struct.unpack_from(f"<{len(function.constants) // 8}Q", function.constants))
    return sorted(
        {symbol.offset // WORD_BYTES for symbol in function.symbols if symbol.offset in words} - {0}
    )


def read_table(function: Function, offset: int, declared: tuple[int, ...]) -> tuple[int, ...] | None:
    """The table at this offset of the bank, if it has the entries that the attribute lists."""
    if offset % _ENTRY_BYTES:
        return None
    entries = words_of(function.constants[offset : offset + _ENTRY_BYTES * len(declared)])
    if sorted(entries) != sorted(index * WORD_BYTES for index in declared):
        return None
    return tuple(entry // WORD_BYTES for entry in entries)


def find_table(function: Function, declared: tuple[int, ...]) -> int | None:
    """The one place where the bank repeats the attribute's list. For a load that the linker aims."""
    wanted = pack_words(index * WORD_BYTES for index in declared)
    first = function.constants.find(wanted)
    return first if first >= 0 and first == function.constants.rfind(wanted) else None


def require_disjoint(tables: Mapping[int, tuple[int, ...]], offsets: Mapping[int, int]) -> None:
    spans = {(start, start + _ENTRY_BYTES * len(tables[branch])): branch for branch, start in offsets.items()}
    for first, second in pairwise(sorted(spans)):
        if second[0] < first[1]:
            raise refusal("the tables of two indirect branches overlap", spans[first], spans[second])
