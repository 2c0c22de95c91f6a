"""Which SSA value each register holds, followed along every edge.

Each block is walked once, for what it needs on entry and what it leaves. Only those summaries are iterated.
"""

import heapq
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple, TypeAlias

from sass2mlir.contracts.verdict import Verdict, violated
from sass2mlir.isa.operation import Operation
from sass2mlir.isa.registers import NAME_OF, Register
from sass2mlir.kernel.intent import Intent, IntentBlock, Step, Value
from sass2mlir.kernel.model import Kernel

_Holdings: TypeAlias = dict[Register, Value]


class _FaultError(Exception):
    def __init__(self, reason: str, *indices: int) -> None:
        self.verdict = violated(reason, *indices)


class _Summary(NamedTuple):
    needs: dict[Register, tuple[Value, int]]  # what must be there on entry, and the first step to need it
    leaves: dict[Register, Value]


def value_fault(kernel: Kernel, intent: Intent) -> Verdict | None:
    try:
        _check_shape(intent)
        # The emitter makes the padding at the end afresh. `edge_fault` shows that nothing reaches it.
        operations = [instruction.operation for instruction in kernel.instructions]
        summaries = [_Walk(intent, operations).summarize(block) for block in intent.blocks]
        for number, holds in _holdings(intent.blocks, summaries).items():
            for register, (value, index) in summaries[number].needs.items():
                if holds.get(register) != value:
                    raise _FaultError(
                        f"on some path, {NAME_OF[register]} does not hold the value needed", index
                    )
    except _FaultError as fault:
        return fault.verdict
    return None


def _check_shape(intent: Intent) -> None:
    blocks = intent.blocks
    bounds = [0, *(bound for block in blocks for bound in (block.start, block.end)), len(intent.steps)]
    if not blocks or blocks[0].end or bounds[::2] != bounds[1::2] or any(a > b for a, b in pairwise(bounds)):
        raise _FaultError("the SSA's blocks are not an empty root and then the instructions in order")
    if any(not 0 < edge.block < len(blocks) for block in blocks for edge in block.edges):
        raise _FaultError("an edge of the SSA leads to no block")
    defined = [value for block in blocks for value in block.arguments]
    defined += [value for step in intent.steps for value in step.results]
    if sorted(defined) != list(range(len(intent.registers))):
        raise _FaultError("some SSA value is not defined exactly once")


class _Walk:
    """One block, from its arguments to its edges."""

    def __init__(self, intent: Intent, operations: Sequence[Operation]) -> None:
        self.intent, self.operations = intent, operations
        self.register_of = intent.registers.__getitem__
        self.needs: dict[Register, tuple[Value, int]] = {}
        self.holds: dict[Register, Value] = {}

    def summarize(self, block: IntentBlock) -> _Summary:
        intent, holds = self.intent, self.holds
        holds.update(zip(self._registers(block.arguments), block.arguments, strict=True))
        if len(holds) != len(block.arguments):
            raise _FaultError("two arguments of this block share a register", block.start)
        for index in range(block.start, min(block.end, len(self.operations))):
            self._execute(index, self.operations[index], intent.steps[index])
        for edge in block.edges:
            registers, last = self._registers(intent.blocks[edge.block].arguments), max(block.end - 1, 0)
            if len(edge.values) != len(registers):
                raise _FaultError("an edge does not pass one value for each argument of its target", last)
            self._read(last, registers, edge.values)
        return _Summary(self.needs, holds)

    def _registers(self, values: Sequence[Value]) -> tuple[Register, ...]:
        return tuple(map(self.register_of, values))

    def _execute(self, index: int, operation: Operation, step: Step) -> None:
        _, _, reads, writes, _, _, keeps_old = operation.effects
        if len(step.inputs) != len(reads):
            raise _FaultError(
                f"{operation.opcode} reads {_names(reads)}, but has {len(step.inputs)} SSA inputs", index
            )
        if keeps_old and len(step.olds) != len(writes):
            raise _FaultError(
                f"{operation.opcode} may leave {_names(writes)}, but no old value is tied", index
            )
        if step.olds and not keeps_old:
            raise _FaultError(f"{operation.opcode} always writes, but its SSA may keep the old value", index)
        if tuple(map(self.register_of, step.results)) != writes:
            raise _FaultError(
                f"{operation.opcode} writes {_names(writes)}, but its SSA results differ", index
            )
        self._read(index, reads, step.inputs)
        if keeps_old:
            self._read(index, writes, step.olds)
        self.holds.update(zip(writes, step.results, strict=True))

    def _read(self, index: int, registers: Sequence[Register], values: tuple[Value, ...]) -> None:
        if tuple(map(self.holds.get, registers)) == values:
            return
        for register, value in zip(registers, values, strict=True):
            if register not in self.holds and 0 <= value < len(self.intent.registers):
                self.holds[register] = value
                self.needs[register] = value, index
            elif self.holds.get(register) != value:
                raise _FaultError(f"{NAME_OF[register]} does not hold the value that is needed here", index)


def _names(registers: Sequence[Register]) -> str:
    names = [NAME_OF[register] for register in registers]
    return (", ".join(names) or "no register") if len(names) <= 8 else f"{len(names)} registers"


def _holdings(blocks: Sequence[IntentBlock], summaries: Sequence[_Summary]) -> dict[int, _Holdings]:
    """What the registers hold on entering each block that the root reaches, where all paths agree.

    Only the values that some block needs on entry are followed.
    """
    needed = {value for summary in summaries for value, _ in summary.needs.values()}
    entering: dict[int, _Holdings] = {0: {}}
    queue, stale = [0], {0}  # earliest first, so that a loop settles before the code after it is visited
    while queue:
        stale.remove(number := heapq.heappop(queue))
        after = entering[number].copy()
        for register, value in summaries[number].leaves.items():
            if value in needed:
                after[register] = value
            else:
                after.pop(register, None)
        for target, _ in blocks[number].edges:
            known = entering.get(target)
            if known is None or not known.items() <= after.items():
                entering[target] = after if known is None else dict(known.items() & after.items())
                if target not in stale:
                    stale.add(target)
                    heapq.heappush(queue, target)
    return entering
