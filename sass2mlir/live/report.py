"""What became of each kernel of a running program."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from sass2mlir.pipeline.names import counted, printable


@dataclass(frozen=True, slots=True)
class Outcome:
    name: str
    status: Literal["rewritten", "unchanged", "refused"]
    reason: str = ""  # for the refusal, or for that of a pass in a kernel that others rewrote
    edits: str = ""  # by pass: "ftz 264, fma 182"
    cached: bool = False
    launches: int = 0  # in one replay of a graph, or since a hook was set


class Report(tuple[Outcome, ...]):
    """Prints as a table."""

    def __repr__(self) -> str:
        return "\n".join(self._lines())

    def _lines(self) -> Iterator[str]:
        if not self:
            yield "no kernel was launched"
            return
        width = max(len("edits"), *(len(outcome.edits) for outcome in self))
        yield f"status     launches  {'edits':<{width}}  kernel"
        for each in self:
            edits = each.edits or "-"
            yield f"{each.status:<9}  {each.launches:>8}  {edits:<{width}}  {printable(each.name)}"
            if each.reason:
                yield f"    {printable(each.reason)}"
        statuses = Counter(outcome.status for outcome in self).most_common()
        counts = ", ".join(f"{count} {status}" for status, count in statuses)
        cached = sum(outcome.cached for outcome in self)
        yield f"{counted(len(self), 'kernel')}: {counts}; {cached} from the cache"
