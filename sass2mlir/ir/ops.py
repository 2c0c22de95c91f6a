"""Typed views of a routine's blocks, instructions and values: the edit API.

A view stays valid while its instruction is replaced or moved. An edit that would break the IR raises
RefusalError and changes nothing. Whether an edit keeps the kernel's meaning is for the contracts to say.
Handles, `bind` and `discard` are for this package alone.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple
from weakref import WeakValueDictionary

from torch_mlir import ir

from sass2mlir.errors import RefusalError
from sass2mlir.ir.attributes import parse_control
from sass2mlir.ir.builder import Builder, Handle
from sass2mlir.ir.grouping import grouping_of
from sass2mlir.ir.observers import observed_writes
from sass2mlir.ir.reading import held_by, split_operands
from sass2mlir.ir.signature import operand_registers, parse_signature
from sass2mlir.isa.control import Control
from sass2mlir.isa.operation import WORD_BYTES, Operation
from sass2mlir.isa.registers import NAME_OF, Register
from sass2mlir.isa.traits import Trait, traits_of
from sass2mlir.kernel.model import Kernel


class Value(NamedTuple):
    """What a register holds after an instruction has written it, or as a block begins."""

    definition: "Op | Block"
    register: Register

    @property
    def op(self) -> "Op | None":
        """The instruction that defines it. None for a block argument."""
        return self.definition if isinstance(self.definition, Op) else None

    @property
    def users(self) -> "list[Op | Block]":
        """One entry for each use: the instruction that reads the value, or the block that passes it on."""
        return list(map(self.definition.body.user, self.handle.uses))

    @property
    def handle(self) -> Handle:
        return self.definition.value_handle(self.register)


class Body:
    """What the views of one routine share. It refers to none of them, so MLIR's memory goes with the last."""

    def __init__(self, builder: Builder, kernel: Handle, source: Kernel) -> None:
        self.builder, self.kernel, self.source = builder, kernel, source
        self.views: WeakValueDictionary[int, Op] = WeakValueDictionary()
        self.held = {block: held_by(block) for block in kernel.regions[0].blocks}

    def op(self, handle: Handle) -> "Op":
        view = self.views.get(handle.location.start_line)
        return Op(self, handle) if view is None else view

    def value(self, handle: Handle) -> Value:
        if isinstance(handle, ir.BlockArgument):
            return Value(Block(self, handle.owner), self.held[handle.owner][handle.arg_number])
        op = self.op(handle.owner)
        writes = op.operation.effects.writes
        return Value(op, grouping_of(writes).group(writes)[handle.result_number])

    def user(self, use: Handle) -> "Op | Block":
        owner = use.owner
        if "asm" in owner.attributes:
            op = self.op(owner)
            if use.operand_number < len(operand_registers(op.operation.effects)):
                return op
        return Block(self, owner.operation.block)


@dataclass(frozen=True, slots=True)
class Block:
    body: Body = field(compare=False, repr=False)
    handle: Handle

    @property
    def ops(self) -> "list[Op]":
        """Its instructions as they stand now. Editing while looping over them is safe."""
        return list(map(self.body.op, self._instructions()))

    @property
    def size(self) -> int:
        """How many instructions it has. With `ops_at`, this spares a pass the cost of `ops`."""
        return len(self.handle.operations) - 2 + ("asm" in self.terminator.attributes)

    def ops_at(self, *indices: int) -> "list[Op]":
        handles = self._instructions()
        return [self.body.op(handles[index]) for index in indices]

    def _instructions(self) -> list[Handle]:
        handles = list(self.handle)[1:]
        return handles if "asm" in handles[-1].attributes else handles[:-1]

    @property
    def arguments(self) -> list[Value]:
        return [Value(self, register) for register in self.body.held[self.handle]]

    @property
    def predecessors(self) -> "list[Block]":
        """A block that nothing reaches has none."""
        return [Block(self.body, handle) for handle in self.handle.predecessors]

    @property
    def terminator(self) -> Handle:
        return self.handle.operations[-1]

    def edges(self) -> "Iterator[tuple[Block, list[Value]]]":
        """Each successor, with the values that become its arguments."""
        terminator, body = self.terminator, self.body
        successors = list(terminator.successors)
        _, passed = split_operands(list(terminator.operands), successors, body.held.__getitem__)
        for successor, values in zip(successors, passed, strict=True):
            yield Block(body, successor), list(map(body.value, values))

    def value_handle(self, register: Register) -> Handle:
        return self.handle.arguments[self.body.held[self.handle].index(register)]

    def value_after(self, register: Register, ops: "Sequence[Op]") -> Value | None:
        """The value that the block has put in a register once `ops`, its first instructions, have run."""
        for op in reversed(ops):
            if op.operation.effects.write_mask >> register & 1:
                return Value(op, register)
        return Value(self, register) if register in self.body.held[self.handle] else None


class Op:
    """One instruction."""

    __slots__ = ("__weakref__", "_handle", "body", "operation")

    def __init__(self, body: Body, handle: Handle) -> None:
        self.body = body
        self.bind(handle)

    def bind(self, handle: Handle | None) -> None:
        """Follow the instruction to a new MLIR op, or to none: the bindings crash on one that is gone."""
        self._handle = handle
        if handle is not None:
            self.operation: Operation = parse_signature(handle.attributes["asm"].value).operation
            self.body.views[handle.location.start_line] = self

    @property
    def handle(self) -> Handle:
        if self._handle is None:
            raise RefusalError(f"a pass used a {self.operation.opcode} that it had erased")
        return self._handle

    @property
    def block(self) -> Block:
        return Block(self.body, self.handle.operation.block)

    @property
    def control(self) -> Control | None:
        control = self.handle.attributes.get("control")
        return None if control is None else parse_control(control.value)

    @property
    def offset(self) -> int | None:
        """Where it stood in the kernel that was lifted. None for an inserted instruction."""
        at = self.handle.attributes.get("at")
        return None if at is None else int(at.value)

    @property
    def operands(self) -> list[Value]:
        """A value for each of `effects.reads`, and then the old values that a possible write may keep."""
        registers, operands = operand_registers(self.operation.effects), self.handle.operands
        handles = [operands[index] for index in range(len(registers))]
        return list(map(self.body.value, grouping_of(registers).ungroup(handles)))

    @property
    def results(self) -> list[Value]:
        return [Value(self, register) for register in self.operation.effects.writes]

    @property
    def pinned(self) -> bool:
        """Whether a relocation or an attribute names it, or it names a code position. It stays as it is."""
        attributes = self.handle.attributes
        return "pinned" in attributes or "target" in attributes or self._ends_block()

    @property
    def observed(self) -> bool:
        """Whether more than its SSA users depend on it: a performance monitor, or see `observed_writes`."""
        if (offset := self.offset) is None:
            return False
        source, index = self.body.source, offset // WORD_BYTES
        return bool(source.instructions[index].control.monitor) or index in source.analysis(observed_writes)

    def value_handle(self, register: Register) -> Handle:
        writes = self.operation.effects.writes
        backwards = grouping_of(writes).group(writes)[::-1]  # of two writes to one register, the last counts
        return self.handle.results[len(writes) - 1 - backwards.index(register)]

    def value_in(self, register: Register) -> Value:
        """The value that a register holds just before this instruction. It searches back through the code."""
        block = self.block
        ops = block.ops
        found, seen, pending = set(), set(), [(block, ops[: ops.index(self)])]
        while pending:
            block, before = pending.pop()
            value = block.value_after(register, before)
            if value is not None or not block.predecessors:
                found.add(value)
                continue
            for predecessor in block.predecessors:
                if predecessor not in seen:
                    seen.add(predecessor)
                    pending.append((predecessor, predecessor.ops))
        value = found.pop()
        if found or value is None:
            raise self.refusal(f"{NAME_OF[register]} does not hold one known value on every path")
        return value

    def drop_word(self) -> None:
        """Have it encoded afresh from its fields."""
        if "word" in self.handle.attributes:
            del self.handle.attributes["word"]

    def insert_before(self, operation: Operation, *, reading: Iterable[Value] = ()) -> "Op":
        """Its operands are those of `reading` that lie in its registers, and else what the registers hold."""
        return self._build(operation, self._find_operands(operation, reading), None)

    def replace(
        self,
        operation: Operation,
        *,
        reading: Iterable[Value] = (),
        control: Control | None = None,
        absorbing: "Op | None" = None,
        heirs: Iterable[Value] = (),
    ) -> None:
        """Do something else in this place, with this origin and no raw word.

        Operands are found as for `insert_before`, but that this op's own come before a search. Users of a
        register that is still written move to the new result; any other result must be unused. An op that
        is absorbed lends its operands and its users in the same way, and is erased. `heirs` are earlier
        values that take the users of the results in their registers, if those are no longer written here.
        """
        gone = [self] if absorbing is None else self._in_order_with(absorbing)
        kept = {value.register: value for op in gone for value in op.results}
        taking = {each.register: each for each in heirs if each.register not in operation.effects.writes}
        bequeathed = {value: taking[register] for register, value in kept.items() if register in taking}
        kept = {register: kept[register] for register in operation.effects.writes if register in kept}
        for op in gone:
            op._require_unused(gone, [*kept.values(), *bequeathed])
            if op is not self or not kept.keys() >= set(self.operation.effects.writes):
                op.require_erasable()
        self._require_unpinned()
        known = [value for op in reversed(gone) for value in op.operands if value.definition not in gone]
        operands = self._find_operands(operation, [*known, *reading])
        if any(value.definition in gone for value in operands):
            raise self.refusal("a replacement cannot read a result of what it replaces")

        new = self._build(operation, operands, control)
        if (at := self.handle.attributes.get("at")) is not None:
            new.handle.attributes["at"] = at
        for register, value in kept.items():
            value.handle.replace_all_uses_with(new.value_handle(register))
        for value, heir in bequeathed.items():
            value.handle.replace_all_uses_with(heir.handle)
        for op in reversed(gone):
            op.discard()
        self.bind(new.handle)

    def move_before(self, other: "Op") -> None:
        if self._ends_block():
            raise self.refusal("the instruction that ends a block cannot move")
        if other is not self:
            self.handle.move_before(other.handle)

    def erase(self) -> None:
        """Refuses an instruction that is pinned, observed or still used."""
        self.require_erasable()
        self.discard()

    def require_erasable(self) -> None:
        self._require_unpinned()
        if self.observed:
            raise self.refusal("more than its users depend on this instruction")

    def _require_unpinned(self) -> None:
        if self.pinned:
            raise self.refusal("this instruction is pinned by metadata or by a code position")

    def _require_unused(self, going: "Sequence[Op]", kept: Iterable[Value]) -> None:
        for value in set(self.results).difference(kept):
            if any(user not in going for user in value.users):
                raise self.refusal(f"a result of this {self.operation.opcode} is still used")

    def discard(self) -> None:
        """Erase it, pinned or not. MLIR would crash later on a use that is left."""
        self._require_unused((), ())
        self.handle.erase()
        self.bind(None)

    def refusal(self, reason: str) -> RefusalError:
        return RefusalError(reason, *([] if self.offset is None else [self.offset]))

    def _ends_block(self) -> bool:
        return bool(self.handle.operation.name != "sass.inst")

    def _in_order_with(self, other: "Op") -> "list[Op]":
        if other is self or other.block != self.block:
            raise self.refusal("only another instruction of the same block can be absorbed")
        return [self, other] if self.handle.is_before_in_block(other.handle) else [other, self]

    def _find_operands(self, operation: Operation, known: Iterable[Value]) -> list[Value]:
        if Trait.JUMPS in traits_of(operation):
            raise self.refusal("an edit cannot add an instruction that jumps")
        given = {value.register: value for value in known}
        return [given.get(each) or self.value_in(each) for each in operand_registers(operation.effects)]

    def _build(self, operation: Operation, operands: list[Value], control: Control | None) -> "Op":
        builder, place = self.body.builder, ir.InsertionPoint(self.handle)
        attributes = {} if control is None else {"control": builder.control(control)}
        handles = [value.handle for value in operands]
        return Op(self.body, builder.instruction(operation, handles, attributes, place))
