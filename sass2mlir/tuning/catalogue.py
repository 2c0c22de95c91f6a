"""The candidates for a cubin's kernels, as plain data."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from sass2mlir.binary.function import Function
from sass2mlir.errors import BadInputError
from sass2mlir.launch.model import Dimensions


class Candidate(NamedTuple):
    passes: str  # `rewrite --passes` makes the same function from them
    function: Function


class Failure(NamedTuple):
    passes: str
    reason: str


@dataclass(frozen=True, slots=True)
class Entry:
    kernel: str
    blocks: tuple[Dimensions, ...]  # the contracts were proved for these
    candidates: tuple[Candidate, ...] = ()
    # The first candidate then rounds in its own way, and the others are exact rewrites of that one.
    is_inexact: bool = False
    duplicates: int = 0
    refusals: tuple[Failure, ...] = ()


@dataclass(frozen=True, slots=True)
class Catalogue:
    numerics: tuple[str, ...]  # the grants, sorted
    entries: tuple[Entry, ...]  # in the order of the kernels' first launches

    def for_launches(self, blocks: Mapping[str, tuple[Dimensions, ...]]) -> "Catalogue":
        """Just the launched kernels, whose proofs must cover their block sizes."""
        entries = {entry.kernel: entry for entry in self.entries}
        for kernel, sizes in blocks.items():
            if kernel not in entries:
                raise BadInputError(f"no candidates were built for {kernel} (--kernel leaves launches out)")
            if unproved := sorted(set(sizes) - set(entries[kernel].blocks)):
                raise BadInputError(
                    f"the candidates of {kernel} were not built for the block {list(unproved[0])}"
                )
        return Catalogue(self.numerics, tuple(entries[kernel] for kernel in blocks))
