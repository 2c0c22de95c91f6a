"""Recognizes the scaling around one MUFU, in the shapes that ptxas gives it."""

from typing import NamedTuple

from sass2mlir.errors import RefusalError
from sass2mlir.ir.operands import guard_of, value_at
from sass2mlir.ir.ops import Op
from sass2mlir.isa.operation import GUARD
from sass2mlir.passes.ftz.predicates import Comparison, Condition, condition_of
from sass2mlir.passes.ftz.sources import Source, Variable, maker_of, readers_of, signed, source_at, source_in

_SMALLEST_NORMAL = 2.0**-126
_UP, _DOWN = 2.0**24, 0.25
# By function: what scales a rare input, and the instruction and the constant that put the result right.
_SCALINGS = {
    "EX2": (0.5, "FMUL", None),  # the result is squared
    "LG2": (_UP, "FADD", -24.0),
    "RSQ": (_UP, "FMUL", 4096.0),
    "SQRT": (_UP, "FMUL", 1 / 4096),
}
_UNTESTED = "its input is scaled under another condition than the subnormal range"
_UNCORRECTED = "its result is also used without the correction"


class Choice(NamedTuple):
    """A guarded multiply or add, which is the rare case itself, or an FSEL."""

    op: Op
    condition: Condition | None
    usual: Source
    usual_operand: int | None  # of an FSEL
    rare: Op | Source


class Wrapper(NamedTuple):
    choices: list[Choice]  # each is to take its usual way
    units: dict[Op, int]  # the multiplies that will then be by 1, and their other operand
    changed: list[Op]  # those whose results will differ by more than flushing
    members: set[Op]  # those that may read such results


def wrapper_of(function: Op) -> Wrapper | None:
    """None for a bare MUFU. Raises RefusalError for one that is scaled in a way that must stay."""
    name, argument = function.operation.modifiers[0], source_at(function, 1)
    if name == "RCP":
        return _division(function, argument) or _reciprocal(function, argument)
    scale, opcode, constant = _SCALINGS[name]
    opening = _choice(maker_of(argument))
    if opening is None or not _scales(opening, scale):
        return None
    x = _under(argument, opening.usual)
    comparison = Comparison(x, False, -126.0) if name == "EX2" else _tiny(x)
    if not _tests(opening, comparison, function):
        raise RefusalError(_UNTESTED)
    result = Variable(function.results[0])
    correction = [result, result if constant is None else constant]
    closings = [
        closing
        for reader in _reading(function)
        if (closing := _choice(reader))
        and closing.usual == result
        and _tests(closing, comparison, function)
        and closing.condition
        and closing.condition.within == guard_of(function)
        and _operands(closing.rare, opcode) == correction
    ]
    if not closings:
        raise RefusalError("its input is scaled, and its result is not corrected to match")
    corrections = [rare for op, *_, rare in closings if isinstance(rare, Op) and rare is not op]
    members = {function, *corrections, *(closing.op for closing in closings)}
    return Wrapper([opening, *closings], {}, [opening.op, function, *corrections], members)


def _division(function: Op, argument: Source) -> Wrapper | None:
    """Divisor and dividends are all scaled up if the divisor is tiny. It may have been scaled down before."""
    divisor = _choice(maker_of(argument))
    if divisor is None or not _scales(divisor, _UP):
        return None
    tested, earlier = divisor.usual, _choice(maker_of(divisor.usual))
    if earlier and earlier.condition and earlier.condition.comparison == _huge(earlier.usual):
        tested = earlier.usual
    if not _tests(divisor, _tiny(tested), function):
        raise RefusalError(_UNTESTED)
    choices = [divisor]
    units: dict[Op, int] = {}
    products = _products(function)
    for product, (own, other) in products.items():
        dividend = _choice(maker_of(factor := source_at(product, other)))
        if not dividend or dividend.condition != divisor.condition or not _scales(dividend, _UP):
            raise RefusalError(_UNCORRECTED)
        choices.append(dividend)
        units |= _unit(product, own, _under(factor, dividend.usual))
    return Wrapper(choices, units, [function, *(choice.op for choice in choices)], {function, *products})


def _reciprocal(function: Op, argument: Source) -> Wrapper | None:
    """One factor, chosen from three, scales both the input and the result."""
    scaling = maker_of(argument)
    factors = _operands(scaling, "FMUL")
    if scaling is None or not factors or scaling.operation.guarded:
        return None
    x, factor = factors
    outer = _choice(maker_of(factor))
    inner = outer and _choice(maker_of(outer.usual))
    if not outer or not inner or (outer.rare, inner.rare, inner.usual) != (_DOWN, _UP, 1.0):
        return None
    if factor != Variable(outer.op.results[0]) or not (_tests(outer, _huge(x)) and _tests(inner, _tiny(x))):
        raise RefusalError(_UNTESTED)
    units, products = {scaling: 1}, _products(function)
    for product, (own, other) in products.items():
        if maker_of(factor := source_at(product, other)) is not outer.op:
            raise RefusalError(_UNCORRECTED)
        units |= _unit(product, own, _under(factor, 1.0))
    members = {outer.op, scaling, function, *products}
    return Wrapper([inner, outer], units, [inner.op, outer.op, scaling, function], members)


def _choice(op: Op | None) -> Choice | None:
    if op is None or op.operation.modifiers or op.operation.spare or not op.results:
        return None
    operation = op.operation
    if operation.opcode == "FSEL":
        condition = condition_of(value_at(op, 3))
        # With no condition, the first way is taken for the rare one, only to say why the site stays.
        is_first_rare = condition is None or condition.rare_if != bool(operation.operands[3].marks)
        rare, usual = (source_at(op, 1), 2) if is_first_rare else (source_at(op, 2), 1)
        maker = maker_of(rare) if isinstance(rare, Variable) and rare == Variable(rare.name) else None
        return Choice(op, condition, source_at(op, usual), usual, maker or rare)
    if operation.opcode in ("FMUL", "FADD") and operation.guarded:
        condition = condition_of(value_at(op, GUARD))
        if condition and condition.rare_if == bool(operation.guard.marks):
            condition = None
        return Choice(op, condition, source_in(op.operands[-1]), None, op)
    return None


def _scales(choice: Choice, scale: float) -> bool:
    usual = choice.usual
    if isinstance(usual, float) and choice.rare == usual * scale:
        return True
    return _operands(choice.rare, "FMUL") in ([usual, scale], [-usual, -scale])


def _tests(choice: Choice, comparison: Comparison, function: Op | None = None) -> bool:
    """Whether it chooses by this comparison, at least wherever the function runs."""
    condition, guard = choice.condition, function and guard_of(function)
    return condition is not None and condition.comparison == comparison and condition.within in (None, guard)


def _operands(op: Op | Source | None, opcode: str) -> list[Source] | None:
    if (
        op is None
        or isinstance(op, Variable | float)
        or op.operation[:2] != (opcode, ())
        or op.operation.spare
    ):
        return None
    return [source_at(op, 1), source_at(op, 2)]


def _products(function: Op) -> dict[Op, tuple[int, int]]:
    """The multiplies of a reciprocal, with the operand that it is and the other factor's."""
    products: dict[Op, tuple[int, int]] = {}
    for reader in _reading(function):
        is_product = reader.operation[:2] in (("FMUL", ()), ("FFMA", ())) and not reader.operation.spare
        sources = range(1, len(reader.operation.operands)) if is_product else ()
        match [index for index in sources if maker_of(source_at(reader, index)) is function]:
            case [1 | 2 as own]:
                products[reader] = own, 3 - own
    if not products:
        raise RefusalError(_UNCORRECTED)
    return products


def _unit(product: Op, own: int, factor: Source) -> dict[Op, int]:
    is_plain = product.operation.opcode == "FMUL" and not product.operation.operands[own].marks
    return {product: own} if is_plain and factor == 1.0 else {}


def _reading(function: Op) -> list[Op]:
    return [reader for reader in dict.fromkeys(readers_of(function)) if isinstance(reader, Op)]


def _under(operand: Source, value: Source) -> Source:
    """What the operand would be, with its signs, if its register held this."""
    return signed(value, operand.negated, operand.absolute) if isinstance(operand, Variable) else value


def _tiny(x: Source) -> Comparison:
    return Comparison(signed(x, absolute=True), False, _SMALLEST_NORMAL)


def _huge(x: Source) -> Comparison:
    return Comparison(signed(x, absolute=True), True, 1 / _SMALLEST_NORMAL)
