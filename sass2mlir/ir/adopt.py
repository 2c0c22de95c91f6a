"""Changes a routine in place until it lowers to a given intent. This is how the back end edits MLIR."""

from collections import defaultdict, deque
from collections.abc import Hashable

from torch_mlir import ir

from sass2mlir.errors import RefusalError
from sass2mlir.ir.builder import Handle
from sass2mlir.ir.lower import Lowering
from sass2mlir.ir.ops import Body
from sass2mlir.ir.reading import label_of
from sass2mlir.ir.signature import signature_of
from sass2mlir.kernel.intent import Intent, Step


def adopt(body: Body, lowering: Lowering, old: Intent, new: Intent) -> None:
    """`new` keeps the blocks and values of `old`. A step is the op with its origin and results, or is new."""
    adoption = _Adoption(body, lowering)
    for handle, was, now in zip(lowering.blocks, old.blocks, new.blocks, strict=True):
        ops = list(zip(old.steps[was.start : was.end], lowering.ops[was.start : was.end], strict=True))
        adoption.arrange(handle, ops, new.steps[now.start : now.end])
        held = tuple([new.registers[value] for value in now.arguments])
        if held != body.held[handle]:
            body.held[handle], label_of(handle)["holds"] = held, body.builder.holds(held)
    adoption.finish()
    if new.register_count is not None:
        body.kernel.attributes["registers"] = body.builder.integer(new.register_count)


class _Adoption:
    def __init__(self, body: Body, lowering: Lowering) -> None:
        self._body, self._builder = body, body.builder
        self._handles = {value: handle for handle, value in lowering.values.items()}
        self._doomed: list[Handle] = []

    def arrange(self, block: Handle, ops: list[tuple[Step, Handle]], steps: tuple[Step, ...]) -> None:
        known: dict[Hashable, deque[tuple[Step, Handle]]] = defaultdict(deque)
        for was, op in ops:
            known[was.origin, was.results].append((was, op))
        terminator = block.operations[-1]
        is_reordered = [(s.origin, s.results) for s in steps] != [(s.origin, s.results) for s, _ in ops]
        for step in steps:
            if not (matches := known[step.origin, step.results]):
                self._remake(step, None, terminator)
                continue
            was, op = matches.popleft()
            if is_reordered and op != terminator:
                op.move_before(terminator)
            if (was.inputs, was.olds) != (step.inputs, step.olds):
                self._remake(step, op, terminator)
            elif was[:3] != step[:3]:
                self._update(was, step, op)
        self._doomed += [op for left in known.values() for _, op in left]

    def finish(self) -> None:
        """Erase what has no step, users first."""
        for op in reversed(self._doomed):
            self._erase(op)

    def _update(self, was: Step, step: Step, op: Handle) -> None:
        attributes = op.attributes
        if step.operation != was.operation:
            attributes["asm"] = self._builder.string(signature_of(step.operation).asm)
            if (view := self._body.views.get(op.location.start_line)) is not None:
                view.bind(op)
        if step.control is not None:
            attributes["control"] = self._builder.control(step.control)
        elif was.control is not None:
            del attributes["control"]
        if step.word is None and was.word is not None:
            del attributes["word"]

    def _remake(self, step: Step, op: Handle | None, terminator: Handle) -> None:
        if op is not None and op == terminator:
            raise RefusalError(
                f"the operands of a {step.operation.opcode} that ends a block cannot be changed"
            )
        kept = {} if op is None else dict(op.attributes.items())
        attributes = {name: kept[name] for name in ("at", "pinned", "target") if name in kept}
        if step.control is not None:
            attributes["control"] = self._builder.control(step.control)
        operands = [self._handles[value] for value in step.inputs + step.olds]
        place = ir.InsertionPoint(terminator if op is None else op)
        new = self._builder.instruction(step.operation, operands, attributes, place)
        for value, handle in zip(
            step.results, signature_of(step.operation).defs.ungroup(new.results), strict=True
        ):
            if value in self._handles:
                self._handles[value].replace_all_uses_with(handle)
            self._handles[value] = handle
        if op is not None:
            self._erase(op)

    def _erase(self, op: Handle) -> None:
        # The bindings would crash.
        if any(next(iter(result.uses), None) is not None for result in op.results):
            raise RefusalError("an instruction was dropped whose result is still used")
        self._body.op(op).bind(None)
        op.erase()
