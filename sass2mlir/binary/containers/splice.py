"""A new file as a list of edits to an old one, so that it is written without being held in memory."""

import bisect
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from sass2mlir.errors import BadInputError

Piece: TypeAlias = bytes | memoryview | int  # a number stands for so many zeros

_ZEROS = bytes(1 << 20)


class Edit(NamedTuple):
    offset: int
    size: int  # of what it replaces
    pieces: Sequence[Piece]

    @property
    def growth(self) -> int:
        return size_of(self.pieces) - self.size


def overwrite(offset: int, data: bytes) -> Edit:
    return Edit(offset, len(data), [data])


def overwrite_word(offset: int, value: int) -> Edit:
    return overwrite(offset, (value % (1 << 64)).to_bytes(8, "little"))


def size_of(pieces: Iterable[Piece]) -> int:
    return sum(piece if isinstance(piece, int) else len(piece) for piece in pieces)


def splice(data: memoryview, edits: Iterable[Edit]) -> list[Piece]:
    pieces: list[Piece] = []
    at = 0
    for edit in sorted(edits, key=lambda edit: (edit.offset, edit.size)):
        if edit.offset < at:
            raise BadInputError(f"corrupt file: two of its parts overlap at {edit.offset:#x}")
        pieces += (data[at : edit.offset], *edit.pieces)
        at = edit.offset + edit.size
    return [*pieces, data[at:]]


def carve(data: memoryview, edits: list[Edit], start: int, end: int) -> tuple[list[Piece], list[Edit]]:
    """A range with its edits made, and the other edits."""
    inside = [edit._replace(offset=edit.offset - start) for edit in edits if start <= edit.offset < end]
    return splice(data[start:end], inside), [edit for edit in edits if not start <= edit.offset < end]


def chunks(pieces: Iterable[Piece]) -> Iterator[bytes | memoryview]:
    for piece in pieces:
        if isinstance(piece, int):
            yield from (_ZEROS[: piece - done] for done in range(0, piece, len(_ZEROS)))
        else:
            yield piece


class Shift:
    """Where an offset of the old file is in the new one. What starts where an edit ends follows that edit."""

    def __init__(self, edits: Iterable[Edit]) -> None:
        ordered = sorted((edit.offset + edit.size, edit.growth) for edit in edits)
        self._ends = [end for end, _ in ordered]
        self._totals = [0, *itertools.accumulate(growth for _, growth in ordered)]

    def __call__(self, offset: int) -> int:
        return offset + self._totals[bisect.bisect_right(self._ends, offset)]

    def size(self, offset: int, size: int) -> int:
        """What becomes of the size of a range."""
        return self(offset + size) - self(offset)
