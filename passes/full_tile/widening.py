"""Adjacent accesses that can merge, if the test also asks about alignment and, where needed, overlap."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from sass2mlir.binary.function import PARAMETERS
from sass2mlir.ir.passes import Declined
from sass2mlir.isa.meaning.formula import TRUE, Expr
from sass2mlir.isa.operation import WORD_BYTES, Operation
from sass2mlir.isa.registers import RZ, Register
from sass2mlir.kernel.draft import Merge
from sass2mlir.launch.sidecar.model import ALIGNMENT
from sass2mlir.machine.instructions.operands import address_terms
from sass2mlir.machine.memory import Space
from sass2mlir.passes.carrying import Carriers, instruction
from sass2mlir.passes.full_tile.entry import FIRST, LAST, STEPS, Check, Corner, EntryTest, Probe
from sass2mlir.traffic.accesses import Access, address_position, data_registers, unsized_modifiers
from sass2mlir.traffic.interference import Interference
from sass2mlir.traffic.symbols import all_of, any_of, constant, constant_offset, leaves
from sass2mlir.traffic.trace import Trace

_NEAR = range(-(1 << 22), 1 << 22)  # what an instruction's offset can bridge
_LOW_WORD = 32


@dataclass(eq=False)
class _Run:
    """Accesses of one kind at fixed distances, by how far each lies above the first."""

    members: dict[int, Access] = field(default_factory=dict)
    ends: tuple[Register, Register] | None = None  # carriers for where the block's accesses begin and end


class Widening:
    def __init__(self, trace: Trace, test: EntryTest, carriers: Carriers, widths: Sequence[int]) -> None:
        self._reasons: dict[int, str] = {}
        self._trace, self._test, self._carriers = trace, test, carriers
        self._facts = Interference(trace, test.truth)
        self._runs: dict[int, _Run] = {}  # by access
        for access in filter(self._is_eligible, trace.accesses.values()):
            self._add_to_a_run(access)
        test.usual &= all_of(*(_has_aligned_pointers(trace.accesses[index].address) for index in self._runs))
        bounds, runs = list(test.checks), dict.fromkeys(self._runs.values())
        self.merges = [merge for run in runs for merge in self._aligned_merges(run, widths)]
        # Merged together, accesses pass each other less than any one merge would alone.
        while merge := self._hazard():
            self._reasons[merge.members[0]] = "adjacent accesses would pass one that may overlap them"
            test.checks = list(bounds)
            self.merges = [each for each in self.merges if each != merge and self._aligns(each)]

    @property
    def declined(self) -> tuple[Declined, ...]:
        merged = {index for merge in self.merges for index in merge.members}
        return tuple(Declined(at * WORD_BYTES, why) for at, why in self._reasons.items() if at not in merged)

    def _is_eligible(self, access: Access) -> bool:
        operation = self._trace.operations[access.at]
        terms = [term[1:] for term in address_terms(operation, address_position(operation))]
        is_plain = access.space is Space.GLOBAL and access.is_weak and terms == [(2, 1)]
        is_used = is_plain and (access.writes or RZ not in data_registers(operation))
        return is_used and self._test.has(access.at) and self._facts.always_runs(access.at)

    def _add_to_a_run(self, access: Access) -> None:
        for run in dict.fromkeys(self._runs.values()):
            first = run.members[0]
            if self._kind(first) == self._kind(access):
                distance = self._facts.addresses.distance(first, access, TRUE, _NEAR)
                if distance is not None and distance not in run.members:
                    break
        else:
            run, distance = _Run(), 0
        run.members[distance], self._runs[access.at] = access, run

    def _kind(self, access: Access) -> object:
        return (
            access.writes,
            unsized_modifiers(self._trace.operations[access.at]),
            self._trace.policy(access.at),
        )

    def _aligned_merges(self, run: _Run, widths: Sequence[int]) -> Iterator[Merge]:
        taken = min(run.members)
        for start in sorted(run.members):
            for members in (
                each for width in widths if start >= taken and (each := _tiling(run, start, width))
            ):
                merge = Merge(tuple(each.at for each in members))
                if obstacle := self._facts.against_merging(merge.members):
                    self._reasons[members[0].at] = obstacle.reason
                elif self._aligns(merge):
                    taken = start + self._width(merge)
                    yield merge
                else:
                    self._reasons[members[0].at] = "adjacent accesses are not aligned in every thread"

    def _width(self, merge: Merge) -> int:
        return sum(self._trace.accesses[index].size for index in merge.members)

    def _aligns(self, merge: Merge) -> bool:
        first, low_bits = self._trace.accesses[merge.members[0]], self._width(merge) - 1
        checks = (self._aligned(first, corner, low_bits) for corner in (FIRST, *STEPS))
        return self._test.establish((first.address & low_bits).equals(0), checks)

    def _hazard(self) -> Merge | None:
        """A merge that passes an access which the test cannot keep off its bytes."""
        by_runs: dict[frozenset[_Run | None], list[tuple[Access, Access]]] = {}
        for pair in self._facts.reordered(self.merges):
            by_runs.setdefault(frozenset(self._runs.get(each.at) for each in pair), []).append(pair)
        for runs, pairs in by_runs.items():
            known = sorted(filter(None, runs), key=lambda run: run.members[0].at)
            collisions = {pair: self._facts.addresses.collision(*pair) for pair in pairs}
            claim = ~any_of(*collisions.values())
            if not self._test.establish(claim, [self._apart(*known)] if len(known) == 2 else []):
                example = self._test.prover.example(~claim)
                pair = next(pair for pair, truth in collisions.items() if example is None or example(truth))
                return next(each for each in self.merges if {pair[0].at, pair[1].at} & {*each.members})
        return None

    def _base(self, access: Access) -> tuple[Register, int]:
        """The register that holds its address's low word, and the offset."""
        operation = self._trace.operations[access.at]
        position = address_position(operation)
        return address_terms(operation, position)[0][0], operation.operands[position].value

    def _low_word(self, access: Access, corner: Corner, added: int, target: Register) -> tuple[Expr, Probe]:
        base, offset = self._base(access)
        operation = instruction(f"IADD3 {{}}, {{}}, {offset + added:#x}, RZ", target, base)
        value = self._test.value(corner, access.at, base) + offset + added
        return value, Probe(corner, access.at, (operation,))

    def _aligned(self, access: Access, corner: Corner, low_bits: int) -> Check:
        test, (base, offset) = self._test, self._base(access)
        address, probe = self._low_word(access, corner, 0, test.scratch)
        steps = (*probe.operations, test.objecting(test.scratch, low_bits))
        probe = probe._replace(operations=steps if offset & low_bits else (test.objecting(base, low_bits),))
        return Check((address & low_bits).equals(0), (probe,))

    def _apart(self, first: _Run, second: _Run) -> Check:
        """Neither begins within the other's extent. Low words suffice: they can only see too much overlap."""
        (start, end, probes), (other, other_end, more) = self._extent(first), self._extent(second)
        assert first.ends and second.ends
        closing: list[Operation] = []
        for (low, high), (rival, _) in ((first.ends, second.ends), (second.ends, first.ends)):
            closing += (
                instruction("IADD3 R0, {}, -{}, RZ", rival, low),
                instruction("IADD3 {}, {}, -{}, RZ", self._test.scratch, high, low),
                instruction("ISETP.LT.U32.AND P0, PT, R0, {}, PT", self._test.scratch),
                instruction("@P0 MOV {}, 0x1", self._test.objections),
            )
        truth = ~(other - start).below(end - start) & ~(start - other).below(other_end - other)
        return Check(truth, (*probes, *more), tuple(closing))

    def _extent(self, run: _Run) -> tuple[Expr, Expr, tuple[Probe, Probe]]:
        run.ends = run.ends or (self._carriers.take(), self._carriers.take())
        lowest, highest = run.members[min(run.members)], run.members[max(run.members)]
        start, first = self._low_word(lowest, FIRST, 0, run.ends[0])
        end, last = self._low_word(highest, LAST, highest.size, run.ends[1])
        return start, end, (first, last)


def _tiling(run: _Run, start: int, width: int) -> list[Access]:
    """The two or more accesses that fill just these bytes, if there are such."""
    members, at = [], start
    while at < start + width and at in run.members and (at - start) % run.members[at].size == 0:
        members.append(run.members[at])
        at += members[-1].size
    return members if at == start + width and len(members) > 1 else []


def _has_aligned_pointers(address: Expr) -> Expr:
    """As allocations are. Two parameter words that begin at a multiple of eight are taken for a pointer."""
    symbols = leaves(address)
    offsets = sorted(at for at in map(constant_offset, symbols) if at and at >= PARAMETERS and at % 8 == 0)
    return all_of(
        *((constant(at) & ALIGNMENT - 1).equals(0) for at in offsets if constant(at + 4) in symbols)
    )
