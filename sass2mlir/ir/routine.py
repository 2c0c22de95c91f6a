"""One `sass.kernel`, and the edits that span its blocks."""

import functools
import hashlib
from collections.abc import Callable, Collection, Iterable, Iterator
from graphlib import TopologicalSorter

from torch_mlir import ir

from sass2mlir.binary.function import Function
from sass2mlir.errors import BadInputError
from sass2mlir.ir.adopt import adopt
from sass2mlir.ir.builder import Builder, Handle
from sass2mlir.ir.lower import Lowering
from sass2mlir.ir.ops import Block, Body, Op, Value
from sass2mlir.ir.passes import Tally
from sass2mlir.ir.reading import label_of
from sass2mlir.kernel.intent import Intent
from sass2mlir.kernel.model import Kernel


def digest_of(function: Function) -> str:
    return hashlib.sha256(function.text).hexdigest()


class Routine:
    """`handle` is the MLIR op, for this package alone. A parsed routine has no source and is not edited."""

    def __init__(self, builder: Builder, handle: Handle, source: Kernel | None = None) -> None:
        self._builder, self.handle, self._source = builder, handle, source
        self.tally = Tally()

    @property
    def name(self) -> str:
        return str(self.handle.attributes["symbol"].value)

    def check_base(self, function: Function) -> None:
        """Raises BadInputError unless the routine was lifted from this function's text."""
        lifted = self.handle.attributes["sha256"].value, self.handle.attributes["size"].value
        if lifted != (digest_of(function), len(function.text)):
            raise BadInputError(f"{self.name} was lifted from other code than the base cubin holds")

    @functools.cached_property
    def _body(self) -> Body:
        if self._source is None:
            raise ValueError("only a lifted routine can be edited")
        return Body(self._builder, self.handle, self._source)

    @property
    def source(self) -> Kernel:
        """As it was lifted."""
        return self._body.source

    @property
    def blocks(self) -> list[Block]:
        """In layout order. The first holds no code: its arguments are what the registers hold at entry."""
        return [Block(self._body, handle) for handle in self._body.held]

    def ops(self) -> Iterator[Op]:
        for block in self.blocks:
            yield from block.ops

    def recode(self, stage: Callable[[Kernel, Intent], Intent]) -> int:
        """Apply a stage of the back end, which is given the lifted kernel and the routine as plain data.

        It may rename, reorder within blocks, set control codes, change operands, and add or drop steps.
        Values that a pass still holds go stale. Returns how many instructions differ, or have moved.
        """
        lowering = Lowering(self.handle)
        old = lowering.intent()
        new = stage(self._body.source, old)
        if new is old:
            return 0
        adopt(self._body, lowering, old, new)
        changed = sum(was[:2] != now[:2] for was, now in zip(old.steps, new.steps, strict=False))
        return changed + abs(len(old.steps) - len(new.steps))

    def needed_by(self, ops: Iterable[Op]) -> set[Value]:
        """The values that these instructions depend on, through other instructions and block arguments."""
        incoming: dict[Value, list[Value]] = {}
        for block in self.blocks:
            for successor, values in block.edges():
                for argument, value in zip(successor.arguments, values, strict=True):
                    incoming.setdefault(argument, []).append(value)
        visited = set(ops)
        needed: set[Value] = set()
        pending = [value for op in visited for value in op.operands]
        while pending:
            value = pending.pop()
            if value in needed:
                continue
            needed.add(value)
            if isinstance(value.definition, Block):
                pending += incoming.get(value, ())
            elif value.definition not in visited:
                visited.add(value.definition)
                pending += value.definition.operands
        return needed

    def erase(self, ops: Iterable[Op] = ()) -> None:
        """Erase instructions that only each other need, even round a loop, and every dead block argument."""
        doomed = dict.fromkeys(ops)
        needed = self.needed_by(op for op in self.ops() if op not in doomed)
        for op in doomed:
            op.require_erasable()
            if not needed.isdisjoint(op.results):
                raise op.refusal(f"a result of this {op.operation.opcode} is still used")
        dead = {value for block in self.blocks for value in block.arguments if value not in needed}
        for block in self.blocks:
            self._stop_passing(block, dead)
        _discard(doomed)
        for block in self.blocks:
            self._drop_arguments(block, dead)

    def _stop_passing(self, block: Block, dead: set[Value]) -> None:
        """MLIR cannot take an operand from an op, so the terminator is built again."""
        pairs = [pair for to, values in block.edges() for pair in zip(to.arguments, values, strict=True)]
        passed = [(to.register, value.handle) for to, value in pairs if to not in dead]
        if len(passed) == len(pairs):
            return
        old = block.terminator
        op = self._body.op(old) if "asm" in old.attributes else None
        new = self._builder.terminator(
            old.operation.name,
            None if op is None else op.operation,
            [] if op is None else [value.handle for value in op.operands],
            list(old.successors),
            passed,
            dict(old.attributes.items()),
            ir.InsertionPoint(old),
        )
        old.erase()
        if op is not None:
            op.bind(new)

    def _drop_arguments(self, block: Block, dead: set[Value]) -> None:
        arguments = block.arguments
        for index in reversed(range(len(arguments))):
            if arguments[index] in dead:
                block.handle.erase_argument(index)
        held = self._body.held[block.handle] = tuple(
            value.register for value in arguments if value not in dead
        )
        label_of(block.handle)["holds"] = self._builder.holds(held)


def _discard(ops: Collection[Op]) -> None:
    """Users go first. Once no edge passes their results, the ops form no cycle."""
    sources = {op: [value.op for value in op.operands if value.op is not None] for op in ops}
    for op in reversed(list(TopologicalSorter(sources).static_order())):
        if op in ops:
            op.discard()
