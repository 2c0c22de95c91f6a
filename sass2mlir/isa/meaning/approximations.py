"""MUFU's functions, whose last bits the hardware chooses, and the check that guards a division by them."""

from sass2mlir.isa.meaning import ieee
from sass2mlir.isa.meaning.conversions import float_part, in_registers
from sass2mlir.isa.meaning.formula import BF16, F16, F32, Format, Primitive, make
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
    value = source.bits(64)[32:] if source.kind is Kind.F64 else float_part(source, format)
    return [in_registers(make(Primitive.APPROXIMATE, format.width, (value,), (name, format)))]


@meaning("FCHK")
def check_division(it: Reading) -> Results:
    a, b = (ieee.operand(source, F32)[23:31].zero_extended(32) for source in it.sources)
    return [~((a - 64).below(128) & (b - 96).below(64))]
