"""In a run of the draft's own bytes, each register and each wide access gets what its claim says."""

from collections.abc import Iterator

from sass2mlir.contracts.equivalence.drafts.following import Following
from sass2mlir.contracts.verdict import Verdict, unknown, violated
from sass2mlir.isa.meaning.formula import TRUE, Expr, join, select
from sass2mlir.isa.operation import Operation
from sass2mlir.kernel.draft import Draft, Merge, Part
from sass2mlir.machine.instructions.transfers import size_of
from sass2mlir.traffic.accesses import data_registers, unsized_modifiers
from sass2mlir.traffic.addresses import difference
from sass2mlir.traffic.symbols import all_of
from sass2mlir.traffic.trace import Trace


def carrying_faults(following: Following, own: Trace, draft: Draft) -> Iterator[Verdict]:
    run = _Run(following, own)
    for load, parts in draft.reuses:
        yield from run.arrival(load, join(*map(run.given, reversed(parts))))
    for merge in draft.merges:
        yield from run.merged(merge)
    merged = {index for merge in draft.merges for index in merge.members}
    for index in {*(reuse.load for reuse in draft.reuses), *(drop.store for drop in draft.drops)}:
        if index in merged or run.accesses_in(index):
            yield violated("an access is claimed to be gone, and is not", following.groups[index].start)


class _Run:
    def __init__(self, following: Following, own: Trace) -> None:
        self._source, self._groups, self._own = following.source, following.groups, own

    def accesses_in(self, index: int) -> list[int]:
        return [at for at in self._groups[index] if at in self._own.accesses]

    def given(self, part: Part) -> Expr:
        operation, group = self._source.operations[part.giver], self._groups[part.giver]
        if self._source.accesses[part.giver].writes:
            whole = self._own.data(group.start, operation)
        else:
            whole = join(
                *(self._own.value_after(group[-1], each) for each in reversed(data_registers(operation)))
            )
        return whole[8 * part.start : 8 * (part.start + part.size)]

    def arrival(self, load: int, value: Expr) -> Iterator[Verdict]:
        """The destinations end as the load would have left them, had it read this."""
        own, group, operation = self._own, self._groups[load], self._source.operations[load]
        ghost, words = own.access(group.start, operation), _as_loaded(value, operation)
        path = own.path(group.start)
        runs = TRUE if own.prover.proves(ghost.predicate, path) else ghost.predicate
        claims = (
            own.value_after(group[-1], target).equals(select(runs, word, own.value(group.start, target)))
            for target, word in zip(data_registers(operation), words, strict=True)
        )
        if not own.prover.proves(all_of(*claims), path):
            yield unknown("this is not proved to give what the load that it replaces would", group.start)

    def merged(self, merge: Merge) -> Iterator[Verdict]:
        own, source = self._own, self._source
        order = sorted(merge.members, key=source.graph.rank.__getitem__)
        is_store = source.accesses[order[0]].writes
        places = [at for index in order for at in self.accesses_in(index)]
        if len(places) != 1 or places[0] not in self._groups[order[-1 if is_store else 0]]:
            yield violated("merged accesses are not one, at the first load or the last store", *places)
            return
        wide, start = own.accesses[places[0]], 0
        operation, path = own.operations[wide.at], own.path(wide.at)
        modifiers = unsized_modifiers(operation)
        claims = [wide.predicate, (wide.address & wide.size - 1).equals(0)]
        for index in merge.members:
            member, at = source.operations[index], self._groups[index].start
            ghost = own.access(at, member)
            is_alike = member.opcode == operation.opcode and unsized_modifiers(member) == modifiers
            if not is_alike or start + ghost.size > wide.size:
                yield violated(f"this is no wide form of the {member.opcode} that it stands for", wide.at)
                return
            bits = slice(8 * start, 8 * (start + ghost.size))
            claims.append(difference(ghost.address, wide.address).equals(start))
            claims += map(Expr.equals, own.policy(at, member), own.policy(wide.at))
            if is_store:
                claims.append(own.data(wide.at, operation)[bits].equals(own.data(at, member)))
            else:
                yield from self.arrival(index, own.loaded(wide.at)[bits])
            start += ghost.size
        if start != wide.size:
            yield violated("this touches bytes that the source does not", wide.at)
        elif not own.prover.proves(all_of(*claims), path):
            yield unknown(
                "this is not proved to be aligned, and to move the bytes that it stands for", wide.at
            )


def _as_loaded(value: Expr, load: Operation) -> list[Expr]:
    return value.extended(max(value.width, 32), size_of(load)[1]).parts(32)
