"""The test at the entry. It runs the kernel's own arithmetic as a corner of the block would.

No register is live there, and no corner depends on the thread that asks, so a whole block gets one answer.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from sass2mlir.isa.meaning.formula import TRUE, Expr, number
from sass2mlir.isa.operation import Kind, Operation, opposite
from sass2mlir.isa.registers import RZ, File, Register, registers_in
from sass2mlir.machine.threads import WARP
from sass2mlir.passes.carrying import Carriers, instruction, move
from sass2mlir.passes.full_tile.masks import Mask, Route
from sass2mlir.traffic.accesses import truth_of
from sass2mlir.traffic.prover import Prover
from sass2mlir.traffic.setting import BLOCK_SIZE
from sass2mlir.traffic.symbols import BLOCK, LANE, THREAD, all_of, is_block_wide
from sass2mlir.traffic.trace import Trace
from sass2mlir.traffic.values import only_computes, registers_at_entry

Corner = tuple[int, int, int]  # a thread's index, in which -1 is the last
FIRST, LAST = (0, 0, 0), (-1, -1, -1)
STEPS = ((1, 0, 0), (0, 1, 0), (0, 0, 1))
_SIGN = 1 << 31


class Probe(NamedTuple):
    """Instructions that look at a corner's registers, just before one of the route."""

    corner: Corner
    at: int  # the instruction's index
    operations: tuple[Operation, ...]


class Check(NamedTuple):
    """Its instructions leave a bit in the register of objections, unless the truth holds."""

    truth: Expr
    probes: tuple[Probe, ...]
    closing: tuple[Operation, ...] = ()


class EntryTest:
    def __init__(self, trace: Trace, route: Route, carriers: Carriers) -> None:
        self.checks: list[Check] = []
        self.objections, self.scratch = carriers.take(), carriers.take()
        self._trace, self._route = trace, route
        self._states: dict[Corner, dict[int, list[Expr]]] = {}
        block, grid = trace.evaluator.block, trace.evaluator.grid
        # A test that only a block of one thread or the first of a grid could pass is of no use.
        is_crowded = TRUE if block[0].value else ~(block[0] * block[1]).below(WARP) & ~block[0].below(2)
        self.usual = all_of(is_crowded, ~grid[0].below(4), BLOCK[0].equals(1))

    @property
    def truth(self) -> Expr:
        return all_of(*(check.truth for check in self.checks))

    @property
    def prover(self) -> Prover:
        return self._trace.prover.assuming(self.truth)

    def establish(self, claim: Expr, candidates: Iterable[Check]) -> bool:
        """Adds the checks that make it true in every thread, or none. Each answers a counterexample."""
        kept, useful = len(self.checks), [each for each in candidates if is_block_wide(each.truth)]
        while not self.prover.proves(claim):
            example = self.prover.example(~claim)
            failing = (each for each in useful if example and not example(each.truth))
            if (
                check := next((c for c in failing if self.prover.example(self.usual, c.truth)), None)
            ) is None:
                del self.checks[kept:]
                return False
            self.checks.append(check)
        return True

    def prune(self, claim: Expr) -> None:
        for check in list(self.checks):
            self.checks = [each for each in self.checks if each is not check]
            if not self.prover.proves(claim):
                self.checks.append(check)

    def value(self, corner: Corner, index: int, register: Register) -> Expr:
        return self._state(corner)[index][register]

    def has(self, index: int) -> bool:
        return index in self._state(FIRST)

    def bounds(self, mask: Mask) -> Iterator[Check]:
        """The mask at each corner, and then that what it compares has not wrapped round."""
        objection = instruction("MOV {}, 0x1", self.objections, guard=opposite(mask.guard))
        for corner in (LAST, FIRST):
            truth = ~truth_of(objection, self._state(corner)[mask.at].__getitem__)
            yield Check(truth, (Probe(corner, mask.at, (objection,)),))
        probe = Probe(LAST, mask.at, (objection,))
        for index, operation in reversed(self._slice(LAST, [probe])):
            compared = operation.effects.reads if operation.opcode in ("ISETP", "UISETP") else ()
            for register in (each for each in compared if File.R.mask >> each & 1):
                for corner in (FIRST, LAST):
                    probe = Probe(corner, index, (self.objecting(register, _SIGN),))
                    yield Check(self.value(corner, index, register).below(_SIGN), (probe,))

    def objecting(self, register: Register, bits: int) -> Operation:
        """To any of these bits."""
        return instruction(f"LOP3.LUT {{0}}, {{1}}, {bits:#x}, {{0}}, 0xea, !PT", self.objections, register)

    def operations(self) -> Iterator[Operation]:
        """All but the branch, which P0 is to guard."""
        yield instruction("MOV {}, RZ", self.objections)
        probes = list(dict.fromkeys(probe for check in self.checks for probe in check.probes))
        for corner in dict.fromkeys(probe.corner for probe in probes):
            yield from (each for _, each in self._slice(corner, [p for p in probes if p.corner == corner]))
        yield from (operation for check in self.checks for operation in check.closing)
        yield instruction("ISETP.NE.AND P0, PT, {}, RZ, PT", self.objections)

    def _slice(self, corner: Corner, probes: Sequence[Probe]) -> list[tuple[int, Operation]]:
        """The probes, and what they need of the route."""
        kept, needed = [], 0
        for index in reversed(self._route.instructions):
            own = [each for probe in probes if probe.at == index for each in probe.operations]
            steps = [(True, each) for each in own] + [(False, each) for each in self._as_run(corner, index)]
            for is_probe, operation in reversed(steps):
                effects = operation.effects
                if is_probe or effects.write_mask & needed:
                    kept.append((index, operation))
                    needed = (
                        needed if effects.keeps_old else needed & ~effects.write_mask
                    ) | effects.read_mask
        # A guarded write may keep what was there, which must not differ from thread to thread.
        return [(0, move(each, RZ)) for each in registers_in(needed) if each < self.objections] + kept[::-1]

    def _state(self, corner: Corner) -> dict[int, list[Expr]]:
        if corner not in self._states:
            evaluator, registers = self._trace.evaluator, registers_at_entry()
            registers[: self.objections] = [number(0)] * self.objections
            states = self._states[corner] = {}
            for index in self._route.instructions:
                states[index] = list(registers)
                if not (operations := self._as_run(corner, index)):
                    evaluator.write(self._trace.operations[index], None, registers, f"after {index}")
                for each in operations:
                    evaluator.write(each, evaluator.results(each, registers), registers, f"after {index}")
        return self._states[corner]

    def _as_run(self, corner: Corner, index: int) -> list[Operation]:
        """What the test may run in the instruction's place."""
        operation, outline = self._trace.operations[index], self._trace.graph.outline
        if not only_computes(operation) or index in outline.patched:
            return []
        names = [each.marks[0] for each in operation.operands if each.kind is Kind.NAME]
        indices = [each.detail for each in (*THREAD, LANE)]
        if operation.opcode != "S2R" or names[0] not in indices or not operation.effects.writes:
            return [operation]
        axis, (target,) = indices.index(names[0]), operation.effects.writes
        place, size = (
            (corner[0], WARP)
            if axis == len(THREAD)
            else (corner[axis], self._trace.evaluator.block[axis].value)
        )
        if place >= 0 or size:
            lines = [f"MOV {{0}}, {place if place >= 0 else place + (size or 0):#x}"]
        else:
            lines = [f"LDC {{0}}, c[0x0][{BLOCK_SIZE[axis]:#x}]", "IADD3 {0}, {0}, -0x1, RZ"]
        return [instruction(line, target, guard=operation.guard) for line in lines]
