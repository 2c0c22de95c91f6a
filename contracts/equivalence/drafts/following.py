"""Walks the draft and its source together. Between two groups, the source's registers agree in both."""

from collections.abc import Iterator

from sass2mlir.contracts.verdict import Verdict, unknown, violated
from sass2mlir.isa import codec
from sass2mlir.isa.meaning.formula import TRUE, Expr
from sass2mlir.isa.operation import ALWAYS, Operand, Operation
from sass2mlir.isa.registers import mask_of
from sass2mlir.isa.traits import Trait, traits_of
from sass2mlir.kernel.draft import Draft, carriers_of
from sass2mlir.kernel.model import Kernel
from sass2mlir.kernel.references import references
from sass2mlir.kernel.transfers import goes_on, placeless
from sass2mlir.traffic.symbols import is_block_wide
from sass2mlir.traffic.trace import Trace
from sass2mlir.traffic.values import only_computes


class _FaultError(Exception):
    def __init__(self, verdict: Verdict) -> None:
        self.verdict = verdict


class Following:
    def __init__(self, original: Kernel, source: Trace, kernel: Kernel, own: Trace, draft: Draft) -> None:
        self.source, self._own, self._draft = source, own, draft
        self._old_targets, self._targets = (each.analysis(references).targets for each in (original, kernel))
        self._old, self._new = original.instructions, kernel.instructions
        self._others = ~mask_of(carriers_of(original))
        self._loads = {reuse.load for reuse in draft.reuses}
        self._replaced = {*self._loads, *(drop.store for drop in draft.drops)}
        self._replaced.update(index for merge in draft.merges for index in merge.members)
        self.premise = TRUE  # what the test has shown, on the path that the claims are about
        self.groups: dict[int, range] = {}  # on that path, by instruction of the source

    def fault(self) -> Verdict | None:
        try:
            if self._draft.test:
                self._walk(self._admit_the_test(), None)
                self.premise = self._own.path(self._draft.test)
            self._walk(self._draft.test, self.premise)
        except _FaultError as error:
            return error.verdict
        missed = sorted(self._replaced - self.groups.keys())
        return violated("a claim names an instruction that the draft never reaches") if missed else None

    def _admit_the_test(self) -> int:
        """Gives where the source as it was begins. No register is live at the entry, so any may change."""
        *steps, last = range(self._draft.test)
        for index in steps:
            if not only_computes(self._own.operations[index]):
                raise _FaultError(violated("the test at the entry does more than compute", index))
        branch = self._own.operations[last]
        if branch.opcode != "BRA" or any(target <= last for target in self._targets.values()):
            raise _FaultError(violated("the test at the entry is not run once, and ended by a branch", last))
        if not is_block_wide(self._own.leaving(last)):
            raise _FaultError(violated("the threads of a block may take different paths here", last))
        return self._targets[last]

    def _walk(self, entry: int, premise: Expr | None) -> None:
        """With no premise, nothing may differ."""
        pending, seen = [(0, entry)], dict[int, int]()
        while pending:
            index, start = pending.pop()
            if index not in seen:
                seen[index] = start
                pending += self._group(index, start, premise if index in self.source.roles else None)
            elif seen[index] != start:
                raise _FaultError(
                    violated("one instruction of the source has two places on this path", start)
                )

    def _group(self, index: int, start: int, premise: Expr | None) -> Iterator[tuple[int, int]]:
        """Gives where both go on."""
        lines, end, old = self._draft.lines, start, self.source.operations[index]
        while end < len(lines) and lines[end].source == index:
            end += 1
        copies = [at for at in range(start, end) if lines[at].is_copy]
        is_replaced = premise is not None and index in self._replaced
        if premise is not None:
            self.groups[index] = range(start, end)
        for at in (at for at in range(start, end) if at not in copies[:1]):
            self._admit_a_helper(at, old if is_replaced else None)
        if is_replaced == bool(copies) and (copies or not self._is_settled(index, old.guard, False, premise)):
            raise _FaultError(
                violated(f"the {old.opcode} of the source is {'also kept' if copies else 'missing'}", start)
            )
        self._admit_the_waits(index, range(start, end), copies)
        new = self._own.operations[copies[0]] if copies else None
        if new is not None:
            self._admit_a_copy(index, copies[0], premise)
            if index in self._old_targets:
                yield self._old_targets[index], self._targets[copies[0]]
            if traits_of(new) & Trait.JUMPS and copies[0] + 1 != end:
                raise _FaultError(violated("instructions follow the end of this block", copies[0]))
        if new is None or (goes_on(new) and (new.opcode != "CALL" or self._comes_back(index))):
            yield index + 1, end

    def _admit_the_waits(self, index: int, group: range, copies: list[int]) -> None:
        """`completion` holds the finished kernel to the draft's waits, so none may be lost here."""
        old, controls = self._old[index].control, [self._new[at].control for at in group]
        is_kept = (
            old in controls if copies else any((old.stall, old.wait) == (c.stall, c.wait) for c in controls)
        )
        for at in (at for at in group if at in self._own.accesses and at not in copies):
            control = self._new[at].control
            board = control.write_scoreboard if self._own.accesses[at].reads else control.read_scoreboard
            is_kept &= board is not None and bool(self._new[at + 1].control.wait >> board & 1)
        if not is_kept:
            raise _FaultError(violated("this waits for less than the source does", group.start))

    def _comes_back(self, index: int) -> bool:
        outline = self.source.graph.outline
        return outline.block_of[index] + 1 in outline.successors[outline.block_of[index]]

    def _admit_a_helper(self, at: int, replaced: Operation | None) -> None:
        """An access among them is for `carrying` to explain."""
        operation = self._own.operations[at]
        is_access = replaced is not None and operation.opcode == replaced.opcode
        if at in self._targets or not (is_access or only_computes(operation)):
            raise _FaultError(violated(f"this {operation.opcode} is an effect that the source lacks", at))
        if operation.effects.write_mask & self._others & ~(replaced.effects.write_mask if replaced else 0):
            raise _FaultError(violated("this overwrites a register of the source", at))

    def _admit_a_copy(self, index: int, at: int, premise: Expr | None) -> None:
        old, new = self.source.operations[index], self._own.operations[at]
        if (index in self._old_targets) != (at in self._targets):
            raise _FaultError(violated("only one of this and its source names a code position", at))
        if new.guard != old.guard:
            if new.guard != ALWAYS or not self._is_settled(index, old.guard, True, premise):
                raise _FaultError(unknown(f"the guard of this {old.opcode} is not proved to hold", at))
            old = codec.rebuild(old, guard=ALWAYS)
        if old.opcode in ("SEL", "FSEL") and (choice := new.operands[-1]) != old.operands[-1]:
            is_fixed = choice.registers == ALWAYS.registers
            if not is_fixed or not self._is_settled(index, old.operands[-1], not choice.marks, premise):
                raise _FaultError(unknown(f"the choice of this {old.opcode} is not proved", at))
            old = codec.rebuild(old, operands=(*old.operands[:-1], choice))
        if placeless(old, at in self._targets) != placeless(new, at in self._targets):
            raise _FaultError(violated(f"this is not the {old.opcode} of the source", at))

    def _is_settled(self, index: int, predicate: Operand, truth: bool, premise: Expr | None) -> bool:
        if premise is None:
            return False
        value = self.source.value(index, predicate.registers[0])
        return self.source.prover.assuming(premise).proves(value.equals(truth != bool(predicate.marks)))
