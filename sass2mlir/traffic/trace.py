"""One symbolic run of the entry routine, which stands for every thread of every launch in a setting.

Each block is visited once, and where paths meet a register holds a choice. In a loop, a value is that of an
arbitrary trip, and after it, that of the last.
"""

import functools
from collections.abc import Iterator
from dataclasses import dataclass

from sass2mlir.binary.attributes import required_threads
from sass2mlir.graphs import reach
from sass2mlir.isa.meaning.formula import FALSE, TRUE, Expr, join, number, select
from sass2mlir.isa.operation import Kind, Operation
from sass2mlir.isa.registers import Register, registers_in
from sass2mlir.kernel.model import Kernel
from sass2mlir.kernel.transfers import Way, follows_its_predicates
from sass2mlir.launch.file import MAX_BLOCK, MAX_GRID
from sass2mlir.machine.instructions.operands import is_predicate
from sass2mlir.machine.instructions.transfers import size_of
from sass2mlir.traffic.accesses import (
    Access,
    Role,
    access_of,
    address_position,
    data_registers,
    role_of,
    truth_of,
)
from sass2mlir.traffic.graph import Graph
from sass2mlir.traffic.induction import Induction, Loop
from sass2mlir.traffic.prover import Prover
from sass2mlir.traffic.setting import BLOCK_SIZE, Setting
from sass2mlir.traffic.symbols import BLOCK, THREAD, all_of, any_of, unfollowed
from sass2mlir.traffic.values import Evaluator, anything, registers_at_entry


def trace_of(kernel: Kernel, setting: Setting) -> "Trace":
    """Raises RefusalError where control flow is not followed."""
    return kernel.analysis(_Tracing(setting))


@dataclass(frozen=True)
class _Tracing:
    setting: Setting

    def __call__(self, kernel: Kernel) -> "Trace":
        return Trace(kernel, self.setting)


class Trace:
    def __init__(self, kernel: Kernel, setting: Setting) -> None:
        self.setting, self.graph = setting, kernel.analysis(Graph)
        self.operations = self.graph.outline.operations
        required = zip(BLOCK_SIZE, map(number, required_threads(kernel.function) or ()), strict=False)
        self.evaluator = Evaluator(dict((*required, *setting.words)))
        self.roles = {index: self._role(index) for index in self.graph.instructions}
        self._before: dict[int, tuple[Expr, ...]] = {}
        self._paths: dict[int, Expr] = {}  # by block
        self._edges: dict[tuple[int, int], Expr] = {}
        self._ends: dict[int, list[Expr]] = {}
        for block in self.graph.order:
            self._run(block)
        self.induction = Induction(list(map(self._loop, self.graph.loops)))
        self.accesses = {
            index: self.access(index, self.operations[index])
            for index, role in self.roles.items()
            if role is Role.ACCESS
        }

    @functools.cached_property
    def facts(self) -> Expr:
        """What holds of the symbols in every thread."""
        evaluator, sizes = self.evaluator, self.evaluator.block + self.evaluator.grid
        ranges = all_of(
            *(index.below(size) for index, size in zip(THREAD + BLOCK, sizes, strict=True)),
            *(size.below(most + 1) for size, most in zip(sizes, MAX_BLOCK + MAX_GRID, strict=True)),
        )
        if blocks := self.setting.blocks:
            ranges &= any_of(*(all_of(*map(Expr.equals, evaluator.block, block)) for block in blocks))
        return ranges & self.induction.bounds(Prover(ranges)) if evaluator.is_launched else ranges

    @functools.cached_property
    def prover(self) -> Prover:
        return Prover(self.facts)

    def path(self, index: int) -> Expr:
        """Whether a thread comes to the instruction."""
        return self.induction.solved(self._paths[self.graph.outline.block_of[index]])

    def value(self, index: int, register: Register) -> Expr:
        """Just before the instruction."""
        return self.induction.solved(self._before[index][register])

    def value_after(self, index: int, register: Register) -> Expr:
        outline = self.graph.outline
        if index < outline.last(block := outline.block_of[index]):
            return self.value(index + 1, register)
        return self.induction.solved(self._ends[block][register])

    def predicate(self, index: int) -> Expr:
        return truth_of(self.operations[index], functools.partial(self.value, index))

    def all_predicates(self, index: int) -> Expr:
        """Its guard, and those among its operands."""
        return self.induction.solved(self._all_predicates(index))

    def leaving(self, index: int) -> Expr:
        """Whether this branch or exit is taken by a thread that comes to it."""
        return self.induction.solved(self._is_taken(index))

    def access(self, index: int, operation: Operation) -> Access:
        """The one that the operation would make in this place."""
        return access_of(index, operation, functools.partial(self.value, index), self.path(index))

    def data(self, index: int, operation: Operation) -> Expr:
        """The bytes that a store in this place would write, as one value."""
        words = (self.value(index, register) for register in reversed(data_registers(operation)))
        return join(*words)[: 8 * size_of(operation)[0]]

    def policy(self, index: int, operation: Operation | None = None) -> tuple[Expr, ...]:
        """The descriptor of an access in this place, which tells the caches what to do with it."""
        operation = operation or self.operations[index]
        address = operation.operands[address_position(operation)]
        first = address.registers[0]
        return (
            (self.value(index, first), self.value(index, first + 1)) if address.kind is Kind.DESCRIBED else ()
        )

    def loaded(self, index: int) -> Expr:
        return unfollowed(f"loaded at {index}", 8 * size_of(self.operations[index])[0])

    def _role(self, index: int) -> Role:
        if not (inner := self._called(index)):
            return role_of(self.operations[index])
        return Role.QUIET if all(self._is_quiet(self.operations[each]) for each in inner) else Role.OTHER

    @staticmethod
    def _is_quiet(operation: Operation) -> bool:
        is_inner_call = operation.opcode == "CALL" and "REL" in operation.modifiers
        return is_inner_call or (operation.opcode != "EXIT" and role_of(operation) is Role.QUIET)

    def _called(self, index: int) -> list[int]:
        """The instructions that a call may run."""
        outline = self.graph.outline
        if index != outline.last(block := outline.block_of[index]):
            return []
        routines = reach(outline.callees.get(block, ()), outline.called_from)
        return [
            each for routine in routines for part in outline.body(routine) for each in self.graph.span(part)
        ]

    def _written(self, index: int) -> int:
        mask = 0
        for each in (index, *self._called(index)):
            mask |= self.operations[each].effects.write_mask
        return mask

    def _run(self, block: int) -> None:
        graph, registers = self.graph, self._entering(block)
        twin, ways = graph.twin(block), self._ways_in(block)
        path = self._paths[block] = (
            self._paths[twin] if twin != block else any_of(*ways.values()) if block else TRUE
        )
        for register in self._varying(block):
            registers[register] = anything(register, f"in loop {block}")
        for index in graph.span(block):
            self._before[index] = tuple(registers)
            self._step(index, registers)
        self._ends[block] = registers
        taken = self._is_taken(graph.outline.last(block))
        for target in graph.outline.successors[block]:
            sides = (
                taken if target in graph.outline.jumps[block] else FALSE,
                ~taken if target == block + 1 else FALSE,
            )
            self._edges[block, target] = path if sides[0] is ~sides[1] else path & any_of(*sides)

    def _step(self, index: int, registers: list[Expr]) -> None:
        operation, results = self.operations[index], None
        if self.roles[index] is Role.ACCESS and operation.opcode.startswith("LD"):
            value = self.loaded(index)
            results = value.extended(max(value.width, 32), size_of(operation)[1]).parts(32)
        elif index not in self.graph.outline.patched:
            results = self.evaluator.results(operation, registers)
        self.evaluator.write(operation, results, registers, f"after {index}")
        for register in registers_in(self._written(index) if operation.opcode == "CALL" else 0):
            registers[register] = anything(register, f"after {index}")

    def _is_taken(self, index: int) -> Expr:
        outline, operation = self.graph.outline, self.operations[index]
        transfer = outline.transfers.get(index)
        if (
            not transfer
            or transfer.way in (Way.NAMES, Way.OUTSIDE)
            or outline.block_of[index] in outline.callees
        ):
            return FALSE
        is_split = TRUE if follows_its_predicates(operation) else unfollowed(f"split at {index}", 1)
        return self._all_predicates(index) & is_split

    def _all_predicates(self, index: int) -> Expr:
        operation, registers = self.operations[index], self._before[index]
        operands = (operation.guard, *filter(is_predicate, operation.operands))
        return all_of(
            *(
                ~registers[each.registers[0]] if each.marks else registers[each.registers[0]]
                for each in operands
            )
        )

    def _ways_in(self, block: int) -> dict[int, Expr]:
        sources = (
            each for each in self.graph.predecessors[block] if not self.graph.is_back_edge(each, block)
        )
        return {source: self._edges[source, block] for source in sources}

    def _entering(self, block: int) -> list[Expr]:
        return self._merged(self._ways_in(block)) if block else registers_at_entry()

    def _merged(self, ways: dict[int, Expr]) -> list[Expr]:
        first, *others = ways
        registers = list(self._ends[first])
        for source in others:
            pairs = zip(self._ends[source], registers, strict=True)
            registers = [new if new is old else select(ways[source], new, old) for new, old in pairs]
        return registers

    def _varying(self, header: int) -> Iterator[Register]:
        mask = 0
        for index in (
            index for block in self.graph.loops.get(header, ()) for index in self.graph.span(block)
        ):
            mask |= self._written(index)
        return registers_in(mask)

    def _loop(self, header: int) -> Loop:
        graph, body = self.graph, self.graph.loops[header]
        latches = {each: self._edges[each, header] for each in graph.predecessors[header] if each in body}
        first, now, later = self._entering(header), self._before[graph.span(header)[0]], self._merged(latches)
        values = {each: (first[each], now[each], later[each]) for each in self._varying(header)}
        return Loop(header, values, self._paths[header], any_of(*latches.values()))
