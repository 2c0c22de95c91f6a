"""Makes the dialect's ops, in an MLIR context of its own."""

import functools
from collections.abc import Sequence
from typing import Any, TypeAlias

from torch_mlir import ir

from sass2mlir.ir.attributes import spell_control
from sass2mlir.ir.dialect import TYPE_OF, Sass
from sass2mlir.ir.grouping import FILES, grouping_of
from sass2mlir.ir.signature import signature_of
from sass2mlir.isa.control import Control
from sass2mlir.isa.operation import Operation
from sass2mlir.isa.registers import FILE_OF, NAME_OF, Register

Handle: TypeAlias = Any  # an MLIR op, block, value, type or attribute: the bindings have no type stubs
Attributes: TypeAlias = dict[str, Handle]
_OPS_PER_CONTEXT = 5000


class Builder:
    """Owns a context, which keeps each attribute until it dies and takes a few milliseconds to make."""

    def __init__(self) -> None:
        self.context = context = ir.Context(load_on_create_dialects=["irdl"])
        context.enable_multithreading(False)
        with context:
            Sass.load()
            self._unknown = ir.Location.unknown()
            self.unit = ir.UnitAttr.get()
            self._i64 = ir.IntegerType.get_signless(64)
            types = {file: kind.get() for file, kind in TYPE_OF.items()}
        self.made = 0  # ops
        self._type_of = [types[file] for file in FILE_OF]
        # These caches do not refer to the builder: a cycle would keep the context until a collection.
        self._sizes = functools.cache(lambda sizes: ir.DenseI32ArrayAttr.get(sizes, context))
        self._types = functools.cache(
            lambda sizes: [types[file] for file, size in zip(FILES, sizes, strict=True) for _ in range(size)]
        )
        self._control = functools.cache(lambda control: ir.StringAttr.get(spell_control(control), context))

    def parse(self, text: str) -> Handle:
        """The module lives as long as the builder does: its ops do not keep it."""
        self._module = ir.Module.parse(text, self.context)
        return self._module

    def string(self, text: str) -> Handle:
        return ir.StringAttr.get(text, self.context)

    def strings(self, texts: Sequence[str]) -> Handle:
        return ir.ArrayAttr.get([self.string(text) for text in texts], self.context)

    def integer(self, number: int) -> Handle:
        return ir.IntegerAttr.get(self._i64, number)

    def control(self, control: Control) -> Handle:
        return self._control(control)

    def holds(self, registers: Sequence[Register]) -> Handle:
        return self.string(" ".join([NAME_OF[register] for register in registers]))

    def kernel(self, attributes: Attributes) -> Handle:
        return ir.Operation.create("sass.kernel", attributes=attributes, regions=1, loc=self._unknown)

    def block(self, kernel: Handle, registers: Sequence[Register], label: Attributes) -> Handle:
        """Append a block, with an argument for each register."""
        types = [self._type_of[register] for register in registers]
        block = kernel.regions[0].blocks.append(*types, arg_locs=[self._unknown] * len(types))
        label["holds"] = self.holds(registers)
        ir.Operation.create("sass.label", attributes=label, loc=self._unknown, ip=ir.InsertionPoint(block))
        return block

    def instruction(
        self, operation: Operation, operands: Sequence[Handle], attributes: Attributes, place: Handle
    ) -> Handle:
        """A `sass.inst`. `operands` come in the order of `operand_registers`."""
        _, asm, uses, defs = signature_of(operation)
        attributes["asm"] = ir.StringAttr.get(asm, self.context)
        attributes["operandSegmentSizes"] = self._sizes(uses.sizes)
        attributes["resultSegmentSizes"] = self._sizes(defs.sizes)
        types, operands = self._types(defs.sizes), uses.group(operands)
        return ir.Operation.create("sass.inst", types, operands, attributes, None, 0, self._numbered(), place)

    def terminator(
        self,
        name: str,
        operation: Operation | None,
        operands: Sequence[Handle],
        successors: Sequence[Handle],
        passed: Sequence[tuple[Register, Handle]],
        attributes: Attributes,
        place: Handle,
    ) -> Handle:
        """`passed` holds the arguments of each successor in turn."""
        edges = grouping_of(tuple([register for register, _ in passed]))
        values, sizes = edges.group([value for _, value in passed]), edges.sizes
        if operation is not None:
            _, asm, uses, _ = signature_of(operation)
            values, sizes = [*uses.group(operands), *values], uses.sizes + sizes
            attributes["asm"] = self.string(asm)
        attributes["operandSegmentSizes"] = self._sizes(sizes)
        return ir.Operation.create(name, [], values, attributes, successors, 0, self._numbered(), place)

    def _numbered(self) -> Handle:
        """MLIR hashes an op by its contents, so the line of its location serves as its identity."""
        self.made += 1
        return ir.Location.file("", self.made, 0, self.context)


@functools.cache
def _latest() -> Builder:
    return Builder()


def shared_builder() -> Builder:
    """Small routines share a context, and a full one is left to die with the last of its routines."""
    if _latest().made > _OPS_PER_CONTEXT:
        _latest.cache_clear()
    return _latest()
