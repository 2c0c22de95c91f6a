"""A scalar function in float64, with a bound on how far its own arithmetic may be from that.

The bound is a running one: each step is tried at the ends of its operands' ranges, and adds its own rounding.
"""

import itertools
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from sass2mlir.errors import RefusalError
from sass2mlir.isa.meaning.formula import BF16, F32, Expr, Format, Primitive, Rounding, nodes, number
from sass2mlir.launch.arrays import Array
from sass2mlir.machine.lanes.approximations import bound_of
from sass2mlir.machine.lanes.rounding import narrow, widen
from sass2mlir.machine.lanes.steps import step_of
from sass2mlir.machine.lanes.storage import storage
from sass2mlir.tiles.scalars import details_of, operand_format, result_format

_ON_REALS: dict[Primitive | str, Callable[..., Array]] = {
    **dict.fromkeys((Primitive.FLOAT_MULTIPLY, Primitive.FLUSHED_MULTIPLY), np.multiply),
    **dict.fromkeys((Primitive.FLOAT_FUSED, Primitive.FLUSHED_FUSED), lambda a, b, c: a * b + c),
    **dict.fromkeys((Primitive.FLOAT_TO_FLOAT, Primitive.FLUSH), np.positive),
    Primitive.FLOAT_ADD: np.add,
    Primitive.FLOAT_MINIMUM: np.fmin,
    Primitive.FLOAT_MAXIMUM: np.fmax,
    "COS": lambda turns: np.cos(2 * np.pi * turns),
    "SIN": lambda turns: np.sin(2 * np.pi * turns),
    "EX2": np.exp2,
    "LG2": np.log2,
    "RCP": np.reciprocal,
    "RSQ": lambda a: a**-0.5,
    "SQRT": np.sqrt,
    "TANH": np.tanh,
}
_ON_A_FLOATS_BITS = (Primitive.SELECT, Primitive.AND, Primitive.OR, Primitive.XOR)


class Estimate(NamedTuple):
    value: Array
    error: Array
    format: Format | None = F32  # None for an integer or a truth


def estimate(function: Expr, leaves: Mapping[Expr, Estimate], format: Format = F32) -> Estimate:
    found = dict(leaves)
    with np.errstate(all="ignore"):
        for node in nodes([function]):
            if node not in found:
                found[node] = _step(node, [found[each] for each in node.arguments])
        result = found[function]
        return _over(lambda value: _real(value, result.format, format), [result], format)


def rounding_error(value: Array, format: Format, ulps: float = 0.5) -> Array:
    """Where f32 has subnormals they may flush to zero."""
    least = 2.0 ** (1 - format.bias) * (
        1 if format.exponent == F32.exponent else ulps * 2.0**-format.fraction
    )
    error: Array = np.where(np.isfinite(value), np.abs(value) * ulps * 2.0**-format.fraction + least, 0)
    return error


def _step(node: Expr, operands: list[Estimate]) -> Estimate:
    if node.value is not None:
        return Estimate(np.array([node.value], np.float64), np.zeros(1), None)
    if node.primitive is Primitive.JOIN and operands[0].format == BF16 and node.arguments[1] is number(0, 16):
        return operands[0]._replace(format=F32)
    details, taken, given = details_of(node), operand_format(node), result_format(node)
    if node.primitive in _ON_A_FLOATS_BITS:
        given = next((each.format for each in operands if each.format), None)
    if not given and node.width > F32.width:
        raise RefusalError("a scalar function with integers of more than 32 bits has no reference")
    on_reals = _ON_REALS.get(details.get("function", node.primitive))

    def compute(*values: Array) -> Array:
        if on_reals and taken:
            return on_reals(*(_real(x, each.format, taken) for x, each in zip(values, operands, strict=True)))
        triples = zip(values, operands, node.arguments, strict=True)
        bits = step_of(node)(*(_bits(x, each.format, part.width) for x, each, part in triples))
        return widen(bits, given) if given else bits.astype(np.float64)

    value, error, _ = _over(compute, operands, given)
    if given and node.primitive not in _ON_A_FLOATS_BITS:
        ulps, absolute = 0.5 if details.get("rounding", Rounding.RN) is Rounding.RN else 1, 0.0
        if "function" in details:
            ulps, absolute = bound_of(details["function"], given)
        error = error + rounding_error(np.abs(value) + error, given, ulps) + absolute
    return Estimate(value, error, given)


def _over(function: Callable[..., Array], operands: list[Estimate], format: Format | None) -> Estimate:
    value = function(*(each.value for each in operands))
    error = np.zeros_like(value)
    for ends in itertools.product(*map(_ends, operands)):
        other = function(*ends)
        error = np.maximum(error, np.where(other == value, 0, np.abs(other - value)))
    return Estimate(value, error, format)


def _ends(operand: Estimate) -> Iterator[Array]:
    yield operand.value - operand.error
    if operand.error.any():
        yield operand.value + operand.error


def _bits(value: Array, format: Format | None, width: int) -> Array:
    return (narrow(value, format) if format else np.clip(value, 0, 2**width - 1)).astype(storage(width))


def _real(value: Array, held: Format | None, wanted: Format) -> Array:
    return value if held == wanted else widen(_bits(value, held, wanted.width), wanted)
