"""The `sass` dialect, registered in MLIR through IRDL. docs/dialect.md is its reference.

IRDL binds a variadic group to one concrete type, so operands and results come in a group per register file.
"""

# The bindings have no type stubs, and make these base classes at run time.
# mypy: disable-error-code="call-arg, misc, name-defined"

import sys
from collections import Counter
from collections.abc import Sequence
from typing import Any

from torch_mlir import ir
from torch_mlir.dialects import ext

from sass2mlir.isa.registers import FILE_OF, REGISTER_NAMED, File

FORMAT_VERSION = 1

# The bindings retry a failing import of this name for every object that they wrap, at ten times the cost.
sys.modules["torch_mlir.dialects.sass"] = sys.modules[__name__]


class Sass(ext.Dialect, name="sass"): ...


class R(Sass.Type, name="r"): ...


class UR(Sass.Type, name="ur"): ...


class P(Sass.Type, name="p"): ...


class UP(Sass.Type, name="up"): ...


class B(Sass.Type, name="b"): ...


TYPE_OF: dict[File, Any] = {File.R: R, File.UR: UR, File.P: P, File.UP: UP, File.B: B}


class KernelOp(Sass.Operation, name="kernel", traits=[ir.IsIsolatedFromAboveTrait]):
    """One text section. Its blocks stand in layout order, after a first block that holds no code."""

    symbol: ir.StringAttr
    version: ir.IntegerAttr
    size: ir.IntegerAttr  # of the text that was lifted, in bytes
    sha256: ir.StringAttr  # of the same
    body: ext.Region

    def verify_region_invariants(self) -> bool:
        blocks = list(self.body.blocks)
        if not blocks or not all(isinstance(block.operations[0], LabelOp) for block in blocks):
            return _fail(self, 'each block must begin with a "sass.label"')
        names = Counter(block.operations[0].id.value for block in blocks)
        name, count = names.most_common(1)[0]
        if count > 1:
            return _fail(self, f"{count} labels have the id {name}")
        if [type(op) for op in blocks[0]] != [LabelOp, EntryOp]:
            return _fail(self, 'the first block must hold only its label and a "sass.entry"')
        return True


class LabelOp(Sass.Operation, name="label"):
    """Names its block as a code position, and says which register holds each of the block's arguments."""

    id: ir.StringAttr
    holds: ir.StringAttr

    def verify_invariants(self) -> bool:
        block = self.operation.block
        if block.operations[0] != self:
            return _fail(self, "a label must be the first op of its block")
        if not _has(self, "holds", ir.StringAttr):
            return True
        names = self.holds.value.split()
        if unknown := [name for name in names if name not in REGISTER_NAMED]:
            return _fail(self, f"unknown register {unknown[0]}")
        if [TYPE_OF[FILE_OF[REGISTER_NAMED[name]]] for name in names] != _classes(block.arguments):
            return _fail(self, "`holds` must name a register of the right file for each block argument")
        return True


class _Using(Sass.Operation):
    """Within a file, what an instruction reads comes first, and then the old values that it may keep."""

    r: Sequence[ext.Operand[R]]
    ur: Sequence[ext.Operand[UR]]
    p: Sequence[ext.Operand[P]]
    up: Sequence[ext.Operand[UP]]
    b: Sequence[ext.Operand[B]]


class InstOp(_Using, name="inst"):
    """An instruction that does not end its block."""

    asm: ir.StringAttr
    r_results: Sequence[ext.Result[R]]
    ur_results: Sequence[ext.Result[UR]]
    p_results: Sequence[ext.Result[P]]
    up_results: Sequence[ext.Result[UP]]
    b_results: Sequence[ext.Result[B]]


class AsmOp(Sass.Operation, name="asm"):
    """An instruction added by hand, whose values are found from its registers."""

    asm: ir.StringAttr


class _Terminator(_Using):
    """Its last five groups are passed on: within a file, the arguments of each successor in turn."""

    least_successors, most_successors = 0, sys.maxsize

    def verify_invariants(self) -> bool:
        # Ops defined in Python have no BranchOpInterface, so MLIR does not check their edges.
        if not self.least_successors <= len(self.successors) <= self.most_successors:
            return _fail(self, f"{self.OPERATION_NAME} cannot have {len(self.successors)} successors")
        if not _has(self, "operandSegmentSizes", ir.DenseI32ArrayAttr):
            return True
        wanted = Counter(kind for block in self.successors for kind in _classes(block.arguments))
        passed = list(self.attributes["operandSegmentSizes"])[-len(TYPE_OF) :]
        if passed != [wanted[kind] for kind in TYPE_OF.values()]:
            return _fail(self, "the values passed do not match the arguments of the successors")
        return True


class _Jump(_Terminator):
    """An instruction that ends its block."""

    asm: ir.StringAttr
    r_passed: Sequence[ext.Operand[R]]
    ur_passed: Sequence[ext.Operand[UR]]
    p_passed: Sequence[ext.Operand[P]]
    up_passed: Sequence[ext.Operand[UP]]
    b_passed: Sequence[ext.Operand[B]]


_TERMINATOR = [ir.IsTerminatorTrait]


class EntryOp(_Terminator, name="entry", traits=_TERMINATOR):
    """No instruction: leads to each place where execution can begin."""

    least_successors = 1


class NextOp(_Terminator, name="next", traits=_TERMINATOR):
    """No instruction: leads to the next block, or nowhere after a trap and in unreachable code."""

    most_successors = 1


class BranchOp(_Jump, name="branch", traits=_TERMINATOR):
    """Leads to its target, and then to the next block if it may not be taken."""

    least_successors, most_successors = 1, 2


class CallOp(_Jump, name="call", traits=_TERMINATOR):
    """Leads to a callee in the same section, and then to the next block if it may not be taken."""

    least_successors, most_successors = 1, 2


class IndirectCallOp(_Jump, name="call_indirect", traits=_TERMINATOR):
    """Leads to each callee that a function-pointer table names."""

    least_successors = 1


class SwitchOp(_Jump, name="switch", traits=_TERMINATOR):
    """Leads to the blocks that its jump table names."""

    table: ir.ArrayAttr

    least_successors = 1


class ReturnOp(_Jump, name="return", traits=_TERMINATOR):
    """Leads to the return site of each call that can reach it."""


class ExitOp(_Jump, name="exit", traits=_TERMINATOR):
    """Ends the thread. Leads to the next block if it is predicated."""

    most_successors = 1


def _has(op: Any, name: str, kind: type) -> bool:
    """These verifiers run before IRDL's, which is left to report a required attribute that is wrong."""
    return isinstance(op.attributes.get(name), kind)


def _classes(values: Any) -> list[type]:
    return [type(kind) for kind in values.types]


def _fail(op: Any, message: str) -> bool:
    op.location.emit_error(message)
    return False
