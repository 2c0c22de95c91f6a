"""From text to tile programs. MLIR parses and verifies it."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from torch_mlir import ir

from sass2mlir.errors import BadInputError
from sass2mlir.ir.lower import line_of
from sass2mlir.ir.tiles import dialect
from sass2mlir.ir.tiles.spelling import CHOICES, ELEMENTS, FORMAT_VERSION, FORMATS
from sass2mlir.isa.meaning.formula import Expr, make, number
from sass2mlir.launch.sidecar.model import Place
from sass2mlir.machine.lanes.rounding import narrow
from sass2mlir.tiles.program import MASS, PRODUCT, TOP, TOTAL, Attention, Factor, Gemm, Output, Program, View
from sass2mlir.tiles.recovery.result import Step
from sass2mlir.tiles.scalars import SIGNATURES, detail_from

_VERSION = re.compile(r"\bversion = (\d+)")


class Lowered(NamedTuple):
    symbol: str
    program: Program
    witnesses: dict[Step, tuple[int, ...]]


def lower_programs(text: str) -> list[Lowered]:
    """Raises BadInputError, with the line, for text that does not verify."""
    for version in map(int, _VERSION.findall(text)):  # first, since another version may not even parse
        if version != FORMAT_VERSION:
            raise BadInputError(f"the program has format version {version}, not {FORMAT_VERSION}")
    with ir.Context(load_on_create_dialects=["irdl"]) as context:
        context.enable_multithreading(False)
        dialect.Tile.load()
        try:
            module = ir.Module.parse(text)
        except ir.MLIRError as error:
            first = error.error_diagnostics[0]
            raise BadInputError(f"{line_of(first)}: {' '.join(first.message.split())}") from None
        return [_program(op) for op in module.body]


def _program(op: Any) -> Lowered:
    if not isinstance(op, dialect.ProgramOp):
        raise BadInputError(f"{line_of(op)}: expected tile.program, found {op.operation.name}")
    ops = list(op.body.blocks[0])
    epilogues = [each for each in ops if isinstance(each, dialect.EpilogueOp)]
    program = _gemm(epilogues) if epilogues else _attention(ops)
    lists = (named for each in (*ops, op) for named in each.attributes.get("witnesses") or ())
    return Lowered(op.symbol.value, program, {Step(named.name): tuple(named.attr) for named in lists})


def _gemm(epilogues: list[Any]) -> Gemm:
    def factor(value: Any) -> Factor:
        is_k_major = isinstance(value.owner, dialect.ViewOp)
        return Factor(_view(value if is_k_major else value.owner.view), is_k_major)

    product, read = epilogues[0].product.owner, [op for each in epilogues for op in each.body.blocks[0]]
    used = {op.view for op in read if isinstance(op, dialect.ElementOp)}
    views = [
        op.view
        for op in product.parent.regions[0].blocks[0]
        if isinstance(op, dialect.ViewOp) and op.view in used
    ]
    program = Gemm(
        tuple(product.q.type.shape[:-2]), factor(product.q), factor(product.k), tuple(map(_view, views)), ()
    )
    inputs = dict(zip(views, program.leaves[1:], strict=True))
    outputs = (Output(_view(each.view), _function(each.body, PRODUCT, inputs=inputs)) for each in epilogues)
    return replace(program, outputs=tuple(outputs))


def _attention(ops: list[Any]) -> Attention:
    of = {type(each): each for each in ops}
    product, diagonal = of[dialect.ProductOp], of[dialect.MaskOp].attributes.get("diagonal")
    return Attention(
        batch=tuple(product.q.type.shape[:-2]),
        q=_view(product.q),
        k=_view(product.k),
        v=_view(of[dialect.AccumulateOp].v),
        score=_function(of[dialect.ScoreOp].body, PRODUCT),
        rate=of[dialect.SoftmaxOp].rate.value,
        diagonal=None if diagonal is None else diagonal.value,
        outputs=tuple(
            Output(_view(each.view), _function(each.body, TOP, MASS, TOTAL))
            for each in ops
            if isinstance(each, dialect.OutputOp)
        ),
    )


def _view(value: Any) -> View:
    op, (*_, rows, columns) = value.owner, value.type.shape
    *batch_strides, row_stride = (stride.value for stride in op.strides)
    pointer, element = Place(op.parameter.value, op.offset.value), ELEMENTS[str(value.type.element_type)]
    return View(pointer, element, rows, columns, row_stride, tuple(batch_strides), op.start.value)


def _function(region: Any, *leaves: Expr, inputs: Mapping[Any, Expr] = {}) -> Expr:
    (block,) = region.blocks
    values: dict[Any, Expr] = dict(zip(block.arguments, leaves, strict=True))
    *ops, end = block
    for op in ops:
        (result,) = op.results
        if isinstance(op, dialect.ElementOp):
            values[result] = inputs[op.view]
        elif isinstance(op, dialect.ConstantOp):
            values[result] = number(_bits(op.value), result.type.width)
        else:
            details = {
                name: CHOICES[name][op.attributes[name].value] for name in SIGNATURES[op.primitive].details
            }
            arguments = tuple(values[each] for each in op.operands)
            values[result] = make(
                op.primitive, result.type.width, arguments, detail_from(op.primitive, details)
            )
    return values[end.value]


def _bits(attribute: Any) -> int:
    if isinstance(attribute, ir.FloatAttr):
        return int(narrow(np.array([attribute.value]), FORMATS[str(attribute.type)])[0])
    return int(attribute.value)
