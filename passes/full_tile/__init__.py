"""`full-tile`: a fast path for the blocks in which every mask is true.

masks      the guards and branches that only keep a thread within bounds
entry      the test at the entry, which asks the block's first and last thread
widening   adjacent accesses, and what more the test must ask if they are to merge
drafting   the test, the fast path and the source, one after the other
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sass2mlir.errors import BadInputError
from sass2mlir.ir.drafters import Drafter
from sass2mlir.ir.passes import PassResult, option
from sass2mlir.kernel.draft import Draft
from sass2mlir.kernel.model import Kernel

if TYPE_CHECKING:
    from sass2mlir.traffic.setting import Setting

_WIDTHS = (16, 8, 4, 2, 1)


@dataclass(frozen=True)
class FullTile(Drafter):
    """Give the blocks whose masks are all true a copy of the kernel with no masks and wide accesses."""

    name = "full-tile"
    holds_for_every_launch = True
    widest: int = option(16, "the most bytes of a merged access; 1 merges none")

    def __post_init__(self) -> None:
        if self.widest not in _WIDTHS:
            raise BadInputError(f"{self.name}: `widest` is one of {', '.join(map(str, _WIDTHS))}")

    def drafts(self, kernel: Kernel, setting: "Setting") -> Iterator[tuple[Draft | None, PassResult]]:
        from sass2mlir.passes.full_tile.drafting import drafts_of  # listing the passes must not load z3

        return drafts_of(kernel, setting, _WIDTHS[_WIDTHS.index(self.widest) :])
