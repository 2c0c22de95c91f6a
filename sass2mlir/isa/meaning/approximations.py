"""MUFU's functions, whose last bits the hardware chooses, and the check that guards a division by them."""

from sass2mlir.isa.meaning import ieee
from sass2mlir.isa.meaning.conversions import in_registers, part
from sass2mlir.isa.meaning.formula import BF16, F16, F32, Expr, Format, Primitive, make
from sass2mlir.isa.meaning.reading import Reading, Results, meaning
from sass2mlir.isa.operation import Kind

HIGH_WORD = Format(11, 20)  # of a double
_FUNCTIONS = {name: (name, F32) for name in ("COS", "SIN", "EX2", "LG2", "RCP", "RSQ", "SQRT", "TANH")}
_FUNCTIONS |= {"RCP64H": ("RCP", HIGH_WORD), "RSQ64H": ("RSQ", HIGH_WORD)}


@meaning("MUFU")
def approximate(it: Reading) -> Results:
    (source,), (name, format) = it.sources, it.pick(_FUNCTIONS)
    if name in ("EX2", "TANH"):
        format = it.pick({"F16": F16, "BF16": BF16}, format)
    value = source.bits(64)[32:] if source.kind is Kind.F64 else part(source, format.width)
    (value,) = ieee.signs_applied(source, [value], format)
    return [in_registers(make(Primitive.APPROXIMATE, format.width, (value,), (name, format)))]


@meaning("FCHK")
def check_division(it: Reading) -> Results:
    """Whether a / b must take the slow path. Only the exponents count."""
    a, b = (ieee.operand(source, F32)[23:31].zero_extended(32) for source in it.sources)
    return [~(_within(a, 25, 254) & _within(b, 2, 251) & _within(a - b, -124, 126))]


def _within(value: Expr, least: int, greatest: int) -> Expr:
    return (value - least).below(greatest - least + 1)
