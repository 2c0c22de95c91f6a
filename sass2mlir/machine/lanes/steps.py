"""Each primitive as a function of arrays."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from sass2mlir.isa.meaning.formula import Expr, Primitive
from sass2mlir.machine.lanes import floats
from sass2mlir.machine.lanes.approximations import approximate
from sass2mlir.machine.lanes.storage import Array, as_signed, storage, stored

Step: TypeAlias = Callable[..., Array]

_EXACT: dict[Primitive, Step] = {  # these cannot set a bit above the width
    Primitive.AND: np.bitwise_and,
    Primitive.OR: np.bitwise_or,
    Primitive.XOR: np.bitwise_xor,
    Primitive.EQUAL: np.equal,
    Primitive.BELOW: np.less,
    Primitive.SELECT: np.where,
}
_WRAPPING: dict[Primitive, Step] = {
    Primitive.ADD: np.add,
    Primitive.SUBTRACT: np.subtract,
    Primitive.MULTIPLY: np.multiply,
    Primitive.NOT: np.invert,
    Primitive.SHIFT_LEFT: np.left_shift,  # NumPy defines a shift by the width or more as the primitives do
    Primitive.SHIFT_RIGHT: np.right_shift,
}
FLOAT_STEPS: dict[Primitive, Step] = {  # these take the detail after the arguments
    Primitive.FLOAT_ADD: floats.add,
    Primitive.FLOAT_MULTIPLY: floats.multiply,
    Primitive.FLOAT_FUSED: floats.fused,
    Primitive.FLUSHED_MULTIPLY: floats.flushed_multiply,
    Primitive.FLUSHED_FUSED: floats.flushed_fused,
    Primitive.FLOAT_TO_FLOAT: floats.convert,
    Primitive.FLOAT_TO_WHOLE: floats.to_whole,
    Primitive.FLOAT_TO_INTEGER: floats.to_integer,
    Primitive.INTEGER_TO_FLOAT: floats.from_integer,
    Primitive.FLOAT_LESS: floats.less,
    Primitive.FLOAT_EQUAL: floats.equal,
    Primitive.FLOAT_MINIMUM: floats.minimum,
    Primitive.FLOAT_MAXIMUM: floats.maximum,
    Primitive.FLUSH: floats.flush,
    Primitive.APPROXIMATE: approximate,
}
_REVERSED_BYTES = np.array([int(f"{byte:08b}"[::-1], 2) for byte in range(256)], np.uint8)


def step_of(node: Expr) -> Step:
    """It holds no reference to the node."""
    primitive, width, detail, kind = node.primitive, node.width, node.detail, storage(node.width)
    if primitive is Primitive.NUMBER:
        return lambda: np.array([detail], kind)
    if primitive in _EXACT:
        return _EXACT[primitive]
    if primitive in _WRAPPING:
        return _wrapping(_WRAPPING[primitive], width)
    if primitive in FLOAT_STEPS:
        return _on_floats(node)
    given = node.arguments[-1].width
    match primitive:
        case Primitive.SHIFT_RIGHT_SIGNED:
            return lambda a, n: stored(as_signed(a, width) >> np.minimum(n, width - 1).astype(np.int8), width)
        case Primitive.LESS:
            return lambda a, b: as_signed(a, given) < as_signed(b, given)
        case Primitive.EXTRACT:
            return (lambda a: stored(a >> detail, width)) if detail else lambda a: stored(a, width)
        case Primitive.JOIN if node.arguments[0].value == 0:
            return lambda _, low: low.astype(kind, copy=False)
        case Primitive.JOIN:
            return lambda high, low: high.astype(kind, copy=False) << given | low
        case Primitive.SIGN_EXTEND:
            return lambda a: stored(as_signed(a, given), width)
        case Primitive.POPULATION:
            return lambda a: np.bitwise_count(a).astype(kind)
        case Primitive.LEADING_ZEROS:
            return lambda a: (width - _bit_length(a)).astype(kind)
        case Primitive.REVERSE:
            return lambda a: _reversed(a.astype(np.uint64), width).astype(kind)
    raise ValueError(f"{primitive.name} is no function of its arguments")


def _wrapping(function: Step, width: int) -> Step:
    if width in (32, 64) or (width == 1 and function is np.invert):
        return function
    if width == 1:
        return lambda a, b: stored(function(a.view(np.uint8), b.view(np.uint8)), 1)
    return lambda *values: function(*values) & (1 << width) - 1


def _on_floats(node: Expr) -> Step:
    function, detail = (
        FLOAT_STEPS[node.primitive],
        node.detail if type(node.detail) is tuple else (node.detail,),
    )
    if node.primitive is Primitive.FLOAT_TO_INTEGER:
        detail = (node.width, *detail)
    elif node.primitive is Primitive.INTEGER_TO_FLOAT:
        detail = (node.arguments[0].width, *detail)
    return lambda *values: function(*values, *detail)


def _bit_length(value: Array) -> Array:
    value = value.astype(np.uint64)
    for distance in (1, 2, 4, 8, 16, 32):
        value |= value >> distance
    return np.bitwise_count(value)


def _reversed(value: Array, width: int) -> Array:
    return _REVERSED_BYTES[value.byteswap().view(np.uint8)].view(np.uint64) >> 64 - width
