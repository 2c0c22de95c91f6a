"""In a run of the source, memory gives what a draft's claims say, as far as one thread decides."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate

from sass2mlir.contracts.verdict import Verdict, unknown
from sass2mlir.isa.meaning.formula import TRUE, Expr
from sass2mlir.isa.operation import WORD_BYTES
from sass2mlir.kernel.draft import Draft, Part
from sass2mlir.traffic.accesses import Access
from sass2mlir.traffic.interference import Interference, Obstacle, Stretch
from sass2mlir.traffic.trace import Trace

_APART = "pointers-stay-in-their-space"


class Claims:
    def __init__(self, source: Trace, draft: Draft, premise: Expr = TRUE) -> None:
        self.facts = Interference(source, premise)
        self._source, self._draft = source, draft

    def stretches(self) -> Iterator[tuple[int, Stretch]]:
        """By the access that is gone, where no thread may come between."""
        for load, parts in self._draft.reuses:
            for part, start in zip(parts, _starts(parts), strict=False):
                yield load, self.facts.until_reused(load, part, start)
        gone = {reuse.load for reuse in self._draft.reuses}
        for store, later in self._draft.drops:
            yield store, self.facts.until_dropped(store, later, gone)

    def faults(self) -> Iterator[Verdict]:
        for index, obstacle in self._obstacles():
            yield self.doubt(index, obstacle)

    def doubt(self, index: int, obstacle: Obstacle) -> Verdict:
        """Its offsets would be the draft's, so the source's are in the text."""
        places = "".join(f", as at {each * WORD_BYTES:#x}" for each in obstacle.indices[:1])
        access = f"the {self._source.operations[index].opcode} at {index * WORD_BYTES:#x}"
        return unknown(f"{access} must stay: {obstacle.reason}{places}")

    def within_the_setting(self, verdict: Verdict) -> Verdict:
        """With what its proof has taken from there."""
        setting, is_apart = self._source.setting, self.facts.addresses.has_kept_apart
        trusted = (*verdict.trusted, *[_APART] * is_apart)
        return replace(
            verdict, blocks=setting.blocks, domain=setting.domain if is_apart else (), trusted=trusted
        )

    def _obstacles(self) -> Iterator[tuple[int, Obstacle]]:
        facts, draft, accesses = self.facts, self._draft, self._source.accesses
        for load, parts in draft.reuses:
            starts = _starts(parts)
            is_supplied = all(
                facts.supplies(part.giver, load, range(start, start + part.size)) == part.start
                for part, start in zip(parts, starts, strict=False)
            )
            if not is_supplied or starts[-1] != accesses[load].size or not accesses[load].reads:
                yield load, Obstacle("no earlier access is proved to have had its bytes")
        for store, later in draft.drops:
            is_useless = facts.may_go_unread(store) if later is None else facts.covers(store, later)
            if not is_useless or not accesses[store].writes:
                yield store, Obstacle("its bytes may outlast the kernel")
        for index, stretch in self.stretches():
            if obstacle := facts.in_this_thread(stretch):
                yield index, obstacle
        yield from self._against_merges()

    def _against_merges(self) -> Iterator[tuple[int, Obstacle]]:
        facts, draft = self.facts, self._draft
        members = [index for merge in draft.merges for index in merge.members]
        if members and (len(set(members)) < len(members) or draft.reuses or draft.drops):
            yield members[0], Obstacle("claims that bear on each other are not followed")
        for (merged,) in draft.merges:
            if obstacle := facts.against_merging(merged):
                yield merged[0], obstacle
        passed: dict[int, list[tuple[Access, Expr]]] = {}
        for first, second in facts.reordered(draft.merges):
            passed.setdefault(first.at, []).append((second, facts.addresses.collision(first, second)))
        for index, collisions in passed.items():
            if culprit := facts.addresses.culprit(collisions):
                yield (
                    index,
                    Obstacle("it changes places with an access that may overlap it", (culprit.at,)),
                )


def _starts(parts: tuple[Part, ...]) -> list[int]:
    """Of each in the load, and then where the last ends."""
    return list(accumulate((part.size for part in parts), initial=0))
