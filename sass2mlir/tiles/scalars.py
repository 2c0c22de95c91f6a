"""The primitives that a scalar function may use: their operands, and their details by name."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from sass2mlir.errors import RefusalError
from sass2mlir.isa.meaning.formula import BF16, F16, Expr, Format, Primitive
from sass2mlir.launch.model import Element

HALVES: dict[Format | None, Element] = {F16: Element.F16, BF16: Element.BF16}


class Signature(NamedTuple):
    arity: int
    details: tuple[str, ...] = ()  # in the order of the primitive's own
    takes: str = ""  # the detail that has its operands' format, if they are floats
    gives: str = ""  # likewise, of its result


def _each(names: str, signature: Signature) -> dict[Primitive, Signature]:
    return {Primitive[name]: signature for name in names.split()}


_ROUNDED = ("format", "rounding")
SIGNATURES = {
    **_each("NOT SIGN_EXTEND POPULATION LEADING_ZEROS REVERSE", Signature(1)),
    **_each("ADD SUBTRACT MULTIPLY AND OR XOR EQUAL BELOW LESS JOIN", Signature(2)),
    **_each("SHIFT_LEFT SHIFT_RIGHT SHIFT_RIGHT_SIGNED", Signature(2)),
    **_each("FLOAT_ADD FLOAT_MULTIPLY FLUSHED_MULTIPLY", Signature(2, _ROUNDED, "format", "format")),
    **_each("FLOAT_FUSED FLUSHED_FUSED", Signature(3, _ROUNDED, "format", "format")),
    **_each("FLOAT_MINIMUM FLOAT_MAXIMUM", Signature(2, ("format",), "format", "format")),
    **_each("FLOAT_LESS FLOAT_EQUAL", Signature(2, ("format",), "format")),
    Primitive.SELECT: Signature(3),
    Primitive.EXTRACT: Signature(1, ("lowest",)),
    Primitive.FLUSH: Signature(1, ("format",), "format", "format"),
    Primitive.APPROXIMATE: Signature(1, ("function", "format"), "format", "format"),
    Primitive.FLOAT_TO_WHOLE: Signature(1, _ROUNDED, "format", "format"),
    Primitive.FLOAT_TO_FLOAT: Signature(1, ("source", *_ROUNDED), "source", "format"),
    Primitive.FLOAT_TO_INTEGER: Signature(1, ("format", "signed", "rounding"), "format"),
    Primitive.INTEGER_TO_FLOAT: Signature(1, ("signed", *_ROUNDED), gives="format"),
}


def details_of(node: Expr) -> dict[str, Any]:
    if node.primitive not in SIGNATURES:
        raise RefusalError(f"a scalar function cannot use {node.primitive.name}")
    names = SIGNATURES[node.primitive].details
    return dict(zip(names, node.detail if len(names) > 1 else [node.detail], strict=False))


def detail_from(primitive: Primitive, details: Mapping[str, Any]) -> Any:
    values = tuple(details[name] for name in SIGNATURES[primitive].details)
    return values if len(values) > 1 else next(iter(values), None)


def operand_format(node: Expr) -> Format | None:
    return details_of(node).get(SIGNATURES[node.primitive].takes)


def result_format(node: Expr) -> Format | None:
    return details_of(node).get(SIGNATURES[node.primitive].gives)
