"""The ops and their verifiers. IRDL checks the counts and kinds, and these methods shapes and data flow."""

# The bindings have no type stubs, and make these base classes at run time.
# mypy: disable-error-code="call-arg, misc, name-defined"

import math
import sys
import types
from collections.abc import Iterator
from typing import Any

from torch_mlir import ir
from torch_mlir.dialects import ext

from sass2mlir.ir.tiles.spelling import CHOICES, ELEMENTS, FORMATS
from sass2mlir.isa.meaning.formula import Primitive
from sass2mlir.tiles.recovery.result import Step
from sass2mlir.tiles.scalars import SIGNATURES

sys.modules["torch_mlir.dialects.tile"] = sys.modules[__name__]  # as for `sass`

_Matrices, _Memory, _Scalar = ir.RankedTensorType, ir.MemRefType, Any
_SCALAR_TYPES = {*FORMATS, *(f"i{width}" for width in range(1, 65))}


class Tile(ext.Dialect, name="tile"): ...


class _Op(Tile.Operation):
    optional = frozenset[str]()  # IRDL has no optional attributes, and lets any other pass

    def faults(self) -> Iterator[str]:
        """Each may rely on IRDL's checks, and on there being no fault before it."""
        yield from ()


class _Step(_Op):
    optional = frozenset(["witnesses"])


class ProgramOp(_Step, name="program", traits=[ir.IsIsolatedFromAboveTrait, ir.NoTerminatorTrait]):
    """Nested regions are verified first, so this is where all of them are known to be well formed."""

    symbol: ir.StringAttr
    version: ir.IntegerAttr
    body: ext.Region

    def verify_region_invariants(self) -> bool:
        for op in _walk(self):
            if fault := next(_faults(op), None):
                op.location.emit_error(f"{op.operation.name}: {fault}")
                return False
        return True

    def faults(self) -> Iterator[str]:
        kinds = [type(op) for block in self.body.blocks for op in block]
        *chain, last = _GEMM if EpilogueOp in kinds else _ATTENTION
        steps = [kind for kind in kinds if kind not in (ViewOp, TransposeOp, last)]
        if len(self.body.blocks) != 1 or steps != chain or last not in kinds:
            names = ", ".join(kind.OPERATION_NAME for kind in chain)
            yield f"it must hold views, then {names}, then each {last.OPERATION_NAME}"
        if last is OutputOp and TransposeOp in kinds:
            yield "only the factors of a GEMM may be transposed"


class ViewOp(_Step, name="view"):
    """Matrices in global memory, behind the pointer at byte `offset` of a parameter."""

    parameter: ir.IntegerAttr
    offset: ir.IntegerAttr
    start: ir.IntegerAttr
    strides: ir.ArrayAttr  # in bytes, of all dimensions but the last
    view: ext.Result[_Memory]

    def faults(self) -> Iterator[str]:
        kind = self.view.type
        if (
            not kind.has_static_shape
            or kind.rank < 2
            or 0 in kind.shape
            or _element(self.view) not in ELEMENTS
        ):
            yield "it must give matrices of floats, of known sizes"
        if [type(stride) for stride in self.strides] != [ir.IntegerAttr] * (kind.rank - 1):
            yield "it needs a stride for each dimension but the last"
        if any(each.value < 0 for each in (self.parameter, self.offset, *self.strides)):
            yield "a parameter, an offset or a stride is negative"


class TransposeOp(_Op, name="transpose"):
    view: ext.Operand[_Memory]
    transposed: ext.Result[_Memory]

    def faults(self) -> Iterator[str]:
        *batch, rows, columns = self.view.type.shape
        yield from _made_by(self.view, ViewOp)
        yield from _shaped(self.transposed, [*batch, columns, rows], _element(self.view))


class ProductOp(_Step, name="product"):
    """Each row of the first times each row of the second."""

    q: ext.Operand[_Memory]
    k: ext.Operand[_Memory]
    product: ext.Result[_Matrices]

    def faults(self) -> Iterator[str]:
        *batch, queries, depth = self.q.type.shape
        keys = self.k.type.shape[-2]
        yield from _shaped(
            self.k, [*batch, keys, depth], _element(self.k if self.k.type.element_type.width == 8 else self.q)
        )
        yield from _shaped(self.product, [*batch, queries, keys])


class ScoreOp(_Step, name="score"):
    """A scalar function of each product."""

    product: ext.Operand[_Matrices]
    score: ext.Result[_Matrices]
    body: ext.Region

    def faults(self) -> Iterator[str]:
        yield from _made_by(self.product, ProductOp)
        yield from _shaped(self.score, self.product.type.shape)
        yield from _function_faults(self.body, 1, 32)


class MaskOp(_Step, name="mask"):
    """Query i sees key j only if j <= i + `diagonal`. With none, it sees all."""

    score: ext.Operand[_Matrices]
    seen: ext.Result[_Matrices]

    optional = _Step.optional | {"diagonal"}

    def faults(self) -> Iterator[str]:
        yield from _made_by(self.score, ScoreOp)
        yield from _shaped(self.seen, self.score.type.shape)
        diagonal = self.attributes.get("diagonal")
        if diagonal is not None and not (isinstance(diagonal, ir.IntegerAttr) and diagonal.value >= 0):
            yield "`diagonal` must be a whole number that is not negative"


class SoftmaxOp(_Step, name="softmax"):
    """Along each row: the maximum, 2 ** (`rate` * (score - maximum)), and the sum of those."""

    seen: ext.Operand[_Matrices]
    rate: ir.FloatAttr
    top: ext.Result[_Matrices]
    weights: ext.Result[_Matrices]
    mass: ext.Result[_Matrices]

    def faults(self) -> Iterator[str]:
        shape = self.seen.type.shape
        yield from _made_by(self.seen, MaskOp)
        yield from _shaped(self.weights, shape)
        yield from (fault for each in (self.top, self.mass) for fault in _shaped(each, [*shape[:-1], 1]))
        if not 0 < self.rate.value < math.inf:
            yield "`rate` must be positive"


class RoundOp(_Step, name="round"):
    """To the nearest of a narrower type."""

    weights: ext.Operand[_Matrices]
    rounded: ext.Result[_Matrices]

    def faults(self) -> Iterator[str]:
        yield from _made_by(self.weights, SoftmaxOp, 1)
        yield from _shaped(self.rounded, self.weights.type.shape, _element(self.rounded))


class AccumulateOp(_Step, name="accumulate"):
    """The weights times the values."""

    rounded: ext.Operand[_Matrices]
    v: ext.Operand[_Memory]
    total: ext.Result[_Matrices]

    def faults(self) -> Iterator[str]:
        (*batch, queries, keys), columns = self.rounded.type.shape, self.v.type.shape[-1]
        yield from _made_by(self.rounded, RoundOp)
        yield from _shaped(self.v, [*batch, keys, columns], _element(self.rounded))
        yield from _shaped(self.total, [*batch, queries, columns])


class OutputOp(_Step, name="output"):
    """Stores a scalar function of the three in each element of the view."""

    top: ext.Operand[_Matrices]
    mass: ext.Operand[_Matrices]
    total: ext.Operand[_Matrices]
    view: ext.Operand[_Memory]
    body: ext.Region

    def faults(self) -> Iterator[str]:
        yield from _made_by(self.top, SoftmaxOp, 0)
        yield from _made_by(self.mass, SoftmaxOp, 2)
        yield from _made_by(self.total, AccumulateOp)
        yield from _function_faults(self.body, 3, self.view.type.element_type.width)
        if self.view.type.shape != self.top.type.shape or any(self.body.blocks[0].arguments[2].uses):
            yield from _shaped(self.view, self.total.type.shape, _element(self.view))


class EpilogueOp(_Step, name="epilogue"):
    """Stores a scalar function of each product in the view."""

    product: ext.Operand[_Matrices]
    view: ext.Operand[_Memory]
    body: ext.Region

    def faults(self) -> Iterator[str]:
        yield from _made_by(self.product, ProductOp)
        yield from _made_by(self.view, ViewOp)
        yield from _shaped(self.view, self.product.type.shape, _element(self.view))
        yield from _function_faults(self.body, 1, self.view.type.element_type.width)


class ElementOp(_Op, name="element"):
    """In an epilogue: the view's element at the product's place. One row or one column is broadcast."""

    view: ext.Operand[_Memory]
    element: ext.Result[_Scalar]

    def faults(self) -> Iterator[str]:
        if not isinstance(epilogue := self.parent.opview, EpilogueOp):
            yield "it must be in a tile.epilogue"
        shape, own = epilogue.product.type.shape, self.view.type.shape
        sizes = (size if old > 1 else 1 for size, old in zip(shape[-2:], own[-2:], strict=True))
        yield from _made_by(self.view, ViewOp)
        yield from _shaped(self.view, [*shape[:-2], *sizes], str(self.element.type))


class ConstantOp(_Op, name="constant"):
    value: ir.IntegerAttr | ir.FloatAttr
    constant: ext.Result[_Scalar]

    def faults(self) -> Iterator[str]:
        if self.value.type != self.constant.type:
            yield "its value has another type than its result"


class YieldOp(_Op, name="yield", traits=[ir.IsTerminatorTrait]):
    value: ext.Operand[_Scalar]


class ScalarOp(_Op):
    """One for each primitive. A value is its bits, so a float may stand for an integer as wide."""

    def faults(self) -> Iterator[str]:
        signature, widths = SIGNATURES[self.primitive], [value.type.width for value in self.operands]
        for name in signature.details:
            if self.attributes[name].value not in CHOICES[name]:
                yield f"`{name}` cannot be {self.attributes[name]}"
        width = self.results[0].type.width
        taken, given = (self._width(name) for name in (signature.takes, signature.gives))
        match self.primitive:
            case Primitive.SELECT:
                fits = widths == [1, width, width]
            case Primitive.JOIN:
                fits = sum(widths) == width
            case Primitive.EXTRACT:
                fits = self.lowest.value + width <= widths[0]
            case Primitive.SIGN_EXTEND:
                fits = widths[0] < width
            case Primitive.FLOAT_TO_INTEGER | Primitive.INTEGER_TO_FLOAT:
                fits = taken == widths[0] or given == width
            case primitive:
                is_test = primitive.name.endswith(("EQUAL", "BELOW", "LESS"))
                fits = set(widths) == {taken or widths[0]} and width == (
                    given or (1 if is_test else widths[0])
                )
        if not fits:
            yield "the widths of its operands and its result do not agree"

    def _width(self, detail: str) -> int | None:
        return FORMATS[self.attributes[detail].value].width if detail else None


def _define(primitive: Primitive) -> None:
    arity, details, _, _ = SIGNATURES[primitive]
    kinds = {"signed": ir.IntegerAttr, "lowest": ir.IntegerAttr}
    fields = dict.fromkeys("abc"[:arity], ext.Operand[_Scalar]) | {"scalar": ext.Result[_Scalar]}
    members = {
        "primitive": primitive,
        "__annotations__": fields | {n: kinds.get(n, ir.StringAttr) for n in details},
    }
    types.new_class(
        primitive.name, (ScalarOp,), {"name": primitive.name.lower()}, lambda it: it.update(members)
    )


for _primitive in SIGNATURES:
    _define(_primitive)

_ATTENTION = (ProductOp, ScoreOp, MaskOp, SoftmaxOp, RoundOp, AccumulateOp, OutputOp)
_GEMM = (ProductOp, EpilogueOp)


def _walk(op: Any) -> Iterator[Any]:
    yield op
    for inner in (inner for region in op.regions for block in region.blocks for inner in block):
        yield from _walk(inner)


def _faults(op: Any) -> Iterator[str]:
    if not isinstance(op, _Op):
        yield "it is not of this dialect"
    known = op.optional | {field.name for field in op._fields}
    yield from (f"unknown attribute `{name}`" for name, _ in op.attributes.items() if name not in known)
    if (witnesses := op.attributes.get("witnesses")) is not None and not _are_witnesses(witnesses):
        yield "`witnesses` must give an array of offsets for each step"
    yield from op.faults()


def _are_witnesses(attribute: Any) -> bool:
    return isinstance(attribute, ir.DictAttr) and all(
        each.name in list(Step) and isinstance(each.attr, ir.DenseI32ArrayAttr) for each in attribute
    )


def _element(value: Any) -> str:
    return str(value.type.element_type)


def _shaped(value: Any, shape: list[int], element: str = "f32") -> Iterator[str]:
    if (value.type.shape, _element(value)) != (shape, element):
        yield f"{value.type} must be {'x'.join(map(str, [*shape, element]))}"


def _made_by(value: Any, kind: Any, number: int = 0) -> Iterator[str]:
    if not (isinstance(value.owner, kind) and value == value.owner.results[number]):
        yield f"it must take result {number} of {kind.OPERATION_NAME}"


def _function_faults(region: Any, arity: int, width: int) -> Iterator[str]:
    if len(region.blocks) != 1 or list(map(str, region.blocks[0].arguments.types)) != ["f32"] * arity:
        yield f"its function must be one block of {arity} f32 arguments"
    *ops, end = region.blocks[0]
    if not isinstance(end, YieldOp) or not all(
        isinstance(op, ScalarOp | ConstantOp | ElementOp) for op in ops
    ):
        yield "its function must hold scalar ops, and end in tile.yield"
    values = (
        value
        for op in (*ops, end)
        for value in (*(() if isinstance(op, ElementOp) else op.operands), *op.results)
    )
    if any(str(value.type) not in _SCALAR_TYPES for value in values):
        yield "its function must work on floats and integers"
    if end.value.type.width != width:
        yield f"its function must give {width} bits"
