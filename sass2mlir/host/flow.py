"""Forward data flow over one function, and into the functions that it calls where that can tell more."""

import functools
import heapq
from collections.abc import Container, Hashable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from sass2mlir.host import library
from sass2mlir.host.arithmetic import decide
from sass2mlir.host.graph import Block, Graph
from sass2mlir.host.image import WORD, UnreadableError
from sass2mlir.host.instructions import ARGUMENTS, PRESERVED, RAX, RDX, RSP, Instruction
from sass2mlir.host.launching import ALL_CALLERS, ENTRY_POINTS, POPPED_AT
from sass2mlir.host.machine import ENTRY, Facts, Finding, Frame, Machine
from sass2mlir.host.semantics import execute
from sass2mlir.host.state import LOST, State, join, widen
from sass2mlir.host.values import (
    GIVEN,
    IMAGE,
    STACK,
    Choice,
    Value,
    image_address,
    is_stack,
    leaves,
    made_from,
    sources,
)

_MAX_DEPTH = 20
_SMALL_BYTES, _BORROWER_BYTES = 128, 2048  # of a helper that is followed: any, or one given a local's address
# Instructions to spend on one helper, on all helpers, and on all calls. Past that, a call is unknown code.
_STEPS_EACH_HELPER, _STEPS_ALL_HELPERS, _STEPS_ALL_CALLS = 3_000, 50_000, 400_000
_STEPS = 2_000_000  # in all. Past that, the function is unreadable
_RETURNS_TWICE = ("setjmp", "_setjmp", "sigsetjmp", "__sigsetjmp", "vfork", "getcontext")
_RETURN = -1  # stands for a block after every return


class Call(NamedTuple):
    target: int
    arguments: list[Value]


@dataclass(eq=False)
class Run:
    """What one function does with kernels, whoever calls it."""

    function: int
    findings: dict[int, set[Finding]] = field(default_factory=dict)  # by kernel
    spans: list[tuple[int, int]] = field(default_factory=list)  # of its own code that was analysed
    entered: set[int] = field(default_factory=set)
    passed_over: set[int] = field(default_factory=set)  # callees that counted as unknown code
    variables: set[int] = field(default_factory=set)


class Analysis:
    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        self.graph = functools.lru_cache(512)(self._graph)

    def _graph(self, function: int) -> Graph | None:
        try:
            return Graph(self.facts.program, function)
        except UnreadableError:
            return None

    def run(self, function: int) -> Run:
        return _Walk(self, function, None).from_entry()

    def calls(self, function: int) -> list[Call]:
        """The calls that a function makes, with their arguments. None of them is followed."""
        calls: dict[int, Call] = {}
        _Walk(self, function, calls).from_entry()
        return [calls[address] for address in sorted(calls)]


class _Walk:
    def __init__(self, analysis: Analysis, function: int, calls: dict[int, Call] | None) -> None:
        self.analysis, self.calls = analysis, calls
        self.facts, self.program = analysis.facts, analysis.facts.program
        self.machine = Machine(self.facts)
        self.result = Run(function, variables=self.machine.variables)
        self.steps = self.helper_steps = 0
        self.helper_limit: int | None = None  # set while a helper is being followed

    def from_entry(self) -> Run:
        function = self.result.function
        machine, graph = self.machine, self.analysis.graph(function)
        if graph is None:
            return Run(function)
        machine.frames.append(Frame(function, ENTRY, 0, has_stack_arguments=True))
        relevant = graph.leading_to(self._concerns_launches) if self.calls is None else graph.blocks
        try:
            entry = State({**dict.fromkeys(ARGUMENTS, GIVEN), RSP: ENTRY}, {})
            final = self._function(graph, entry, relevant)
        except UnreadableError:
            return Run(function)
        if final:
            machine.state, machine.instruction = final, Instruction(function, function, "", ())
            for source in sources(made_from(machine.register(RAX), machine.register(RDX))):
                if source - IMAGE in self.facts.kernels:
                    machine.note_gap(source - IMAGE, "the kernel's address is returned", ALL_CALLERS)
        for finding in machine.findings:
            self.result.findings.setdefault(finding.kernel, set()).add(finding)
        self.result.spans = sorted((start, graph.blocks[start].end) for start in relevant)
        return self.result

    def _concerns_launches(self, address: int) -> bool:
        facts = self.facts
        return address in facts.followed or address in facts.handles or self._name(address) in ENTRY_POINTS

    def _name(self, function: int | None) -> str:
        return library.plain_name(self.program.image.names.get(function or 0, ""))

    def _holds_kernel(self, state: State) -> bool:
        held = sources(made_from(*state.registers.values(), *state.stack.values()))
        return any(source - IMAGE in self.facts.kernels for source in held)

    def _function(self, graph: Graph, state: State, relevant: Container[int]) -> State | None:
        """The state on return; None if the function does not.

        Blocks that are not relevant are analysed only for as long as a kernel's address may escape in them.
        """
        machine, outer, order = self.machine, self.machine.findings, list(graph.blocks)
        incoming: dict[int, dict[Hashable, State]] = {order[0]: {None: state}, _RETURN: {}}
        heads: dict[int, State] = {}
        found: dict[int, list[Finding]] = {}  # on the last visit, which covers the earlier ones
        queue = [0]
        while queue:
            start = order[heapq.heappop(queue)]
            if start not in relevant and not any(map(self._holds_kernel, incoming[start].values())):
                continue
            if start in graph.loop_heads:
                known = [heads[start]] if start in heads else []
                widened = widen([*known, *incoming[start].values()])
                if [widened] == known:
                    continue
                heads[start], machine.state = widened, widened.copy()
            else:
                machine.state = join((machine.context, start, "join"), incoming[start])
            machine.findings = found[start] = []
            for way, (successor, leaving) in enumerate(self._block(graph.blocks[start])):
                if leaving is not None:
                    incoming.setdefault(successor, {})[start, way] = leaving
                    if successor != _RETURN and graph.rank[successor] not in queue:
                        heapq.heappush(queue, graph.rank[successor])
        outer += (finding for findings in found.values() for finding in findings)
        machine.findings = outer
        return join((machine.context, "return"), incoming[_RETURN]) if incoming[_RETURN] else None

    def _block(self, block: Block) -> list[tuple[int, State | None]]:
        """Each way out, in a fixed order, with its state if it can be taken."""
        machine, last = self.machine, block.instructions[-1]
        self.steps += len(block.instructions)
        if self.steps > _STEPS:
            raise UnreadableError("the function is too long")
        ways: list[tuple[int, State | None]] = []
        for instruction in block.instructions:
            if instruction.name != "call":
                execute(machine, instruction)
                continue
            machine.instruction = instruction
            if instruction is last and block.landing is not None:
                ways.append((block.landing, self._thrown()))
            if not self._call(self._target(instruction)):
                return ways
        state = machine.state
        if last.name == "ret":
            return [(_RETURN, state)]
        if last.name == "jmp":
            ways += ((target, state) for target in block.targets)
            is_indirect = self.program.callee(last) is None
            if not block.targets or (is_indirect and machine.top in (None, machine.frames[-1].entry)):
                machine.state = state.copy()
                returns = self._tail_call(last)
                ways.append((_RETURN, machine.state if returns else None))
        elif last.is_jump and block.following is not None:
            holds = decide(state.flags, last.name.removeprefix("j"))
            ways += ((block.targets[0], _where(state, holds, 1)), (block.following, _where(state, holds, 0)))
        elif block.following is not None:
            ways.append((block.following, state))
        return ways

    def _target(self, instruction: Instruction) -> Value:
        if instruction.target is not None:
            return IMAGE + instruction.target
        return self.machine.read(instruction.operands[0]) if instruction.operands else made_from()

    def _thrown(self) -> State:
        """The state in a handler. The callee may have stopped anywhere, so it counts as unknown code."""
        machine = self.machine
        state, findings = machine.state, machine.findings
        machine.state, machine.findings = state.copy(), []
        self._unknown_call(is_local=False)
        thrown, machine.state, machine.findings = machine.state, state, findings
        return thrown

    def _tail_call(self, jump: Instruction) -> bool:
        machine, target = self.machine, self._target(jump)
        # The arguments on the stack begin above the return address, as they would have for a call.
        machine.state.registers[RSP] = machine.offset(machine.register(RSP), WORD)
        machine.state.outgoing = machine.frames[-1].has_stack_arguments
        return self._call(target)

    def _call(self, target: Value) -> bool:
        """Whether it returns."""
        machine = self.machine
        if isinstance(target, Choice):
            return self._call_each(target)
        address = image_address(target)
        function = None if address is None else self.program.resolve(address)
        if function is not None and self.calls is not None:
            self.calls[machine.instruction.address] = Call(function, machine.arguments())
        name = self._name(function)
        if name in ENTRY_POINTS:
            self._come_back(ENTRY_POINTS[name](machine))
        elif (effects := library.effects_of(name)) is not None:
            self._come_back(library.apply(machine, effects))
        elif function is not None and (graph := self._worth_entering(function)):
            return self._enter(function, graph)
        else:
            machine.leak(made_from(target), "is called where that is not followed")
            if name in _RETURNS_TWICE:
                machine.leak(machine.register(RSP), "is held over a setjmp")
            self._unknown_call(is_local=function in self.program.extents)
        return True

    def _call_each(self, targets: Choice) -> bool:
        machine, returned = self.machine, {}
        before, instruction = machine.state, machine.instruction
        for key, target in targets.options:
            machine.state, machine.instruction = before.assuming(targets.tag, [key]), instruction
            if self._call(target):
                returned[key] = machine.state
        if returned:
            machine.state = join(targets.tag, returned)
        return bool(returned)

    def _come_back(self, result: Value) -> None:
        state = self.machine.state
        state.registers = {
            word: state.registers[word] for word in (*PRESERVED, POPPED_AT) if word in state.registers
        }
        state.registers[RAX], state.flags = result, None
        state.forget_escaped()

    def _unknown_call(self, *, is_local: bool) -> None:
        machine, state = self.machine, self.machine.state
        given = machine.arguments()
        if state.outgoing:
            given.append(machine.load(made_from(machine.register(RSP)), WORD))
        machine.leak(made_from(*given), "is passed to code that is not followed")
        # A compiler that sees the callee may keep values in whichever registers that leaves alone.
        spared = {
            word: made_from(value)
            for word, value in state.registers.items()
            if is_local and word not in (*PRESERVED, *ARGUMENTS) and sources(value) - GIVEN.sources
        }
        self._come_back(made_from())
        state.registers.update(spared)
        state.outgoing = False
        if len(state.pending) > 1:  # it may have been a stub, and have popped one
            state.pending = (LOST,)

    def _worth_entering(self, function: int) -> Graph | None:
        machine = self.machine
        if self.calls is not None or function not in self.program.extents:
            return None
        is_possible = (
            (self._matters(function) or self._is_helper(function))
            and machine.top is not None
            and len(machine.frames) < _MAX_DEPTH
            and self.steps < _STEPS_ALL_CALLS
            and all(frame.function != function for frame in machine.frames)
        )
        graph = self.analysis.graph(function) if is_possible else None
        (self.result.entered if graph else self.result.passed_over).add(function)
        return graph

    def _given(self) -> Iterator[int]:
        return (source for value in self.machine.arguments() for source in sources(value))

    def _matters(self, function: int) -> bool:
        facts = self.facts
        return function in facts.followed or any(source - IMAGE in facts.kernels for source in self._given())

    def _is_helper(self, function: int) -> bool:
        machine = self.machine
        if self.helper_steps > _STEPS_ALL_HELPERS or self.steps > (self.helper_limit or _STEPS):
            return False
        size = self.program.extents[function].end - function
        if size <= _SMALL_BYTES or machine.frames[-1].function in self.facts.kernels:
            return True
        private = (
            each for each in self._given() if is_stack(each) and not machine.state.has_escaped(each, 1)
        )
        return size <= _BORROWER_BYTES and any(private)

    def _enter(self, function: int, graph: Graph) -> bool:
        machine, state = self.machine, self.machine.state
        top, context, call, steps = machine.top, machine.context, machine.instruction, self.steps
        assert top is not None
        is_first_helper = self.helper_limit is None and not self._matters(function)
        if is_first_helper:
            self.helper_limit = steps + _STEPS_EACH_HELPER
        # The callee only saves and restores these. If it had them, they would escape with its frame.
        preserved = {word: state.registers.pop(word) for word in PRESERVED if word in state.registers}
        machine.frames.append(Frame(function, top - WORD, call.address, state.outgoing))
        machine.context = (context, call.address, function)
        state.registers[RSP], state.outgoing = top - WORD, False
        state.forget((STACK, top))
        final = self._function(graph, state, graph.blocks)
        machine.frames.pop()
        machine.context, machine.instruction = context, call
        if is_first_helper:
            self.helper_limit = None
            self.helper_steps += self.steps - steps
        if final is None:
            return False
        final.registers = {
            word: value
            for word, value in final.registers.items()
            if word not in PRESERVED and not (isinstance(value, int) and STACK <= value < top)
        } | preserved
        final.forget((STACK, top))
        final.escaped = frozenset(span for span in final.escaped if span[1] > top)
        final.flags, final.outgoing, machine.state = None, False, final
        return True


def _where(state: State, condition: Value, outcome: int) -> State | None:
    """The state in which a condition has this outcome; None if it cannot."""
    if not isinstance(condition, Choice):
        return None if condition == 1 - outcome else state
    possible = {key: option for key, option in condition.options if set(leaves(option)) != {1 - outcome}}
    if not possible:
        return None
    if len(possible) < len(condition.options):
        state = state.assuming(condition.tag, list(possible))
    return _where(state, next(iter(possible.values())), outcome) if len(possible) == 1 else state
