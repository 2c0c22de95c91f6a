"""`forward-loads`: what a thread has stored or loaded stays in a register, and is not loaded again."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sass2mlir.ir.drafters import Drafter
from sass2mlir.ir.passes import PassResult
from sass2mlir.kernel.draft import Draft
from sass2mlir.kernel.model import Kernel

if TYPE_CHECKING:
    from sass2mlir.traffic.setting import Setting


@dataclass(frozen=True)
class ForwardLoads(Drafter):
    """Reuse a stored or loaded value in place of a reload, and remove the stores that nothing reads."""

    name = "forward-loads"

    def drafts(self, kernel: Kernel, setting: "Setting") -> Iterator[tuple[Draft | None, PassResult]]:
        from sass2mlir.passes.forward_loads.drafting import draft_of  # listing the passes must not load z3
        from sass2mlir.passes.forward_loads.search import Search
        from sass2mlir.traffic.trace import trace_of

        search = Search(trace := trace_of(kernel, setting))
        for reuses, drops, declined in search.choices():
            edits = len(reuses) + len(drops)
            yield draft_of(kernel, trace, reuses, drops) if edits else None, PassResult(edits, declined)
