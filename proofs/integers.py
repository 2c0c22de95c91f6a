"""Python's integers as z3 terms, for code that was written for plain ones.

Each result is a bit-vector wide enough to hold it, so nothing wraps round. Taking a truth value, an index or
a hash forks the path. Bits that are sure are tracked, so masking the others off gives a plain integer.
"""

import functools
import operator

import z3

from proofs.paths import Path, formula, given

_numeral = functools.cache(z3.BitVecVal)


class Truth:
    def __init__(self, formula):
        self.formula = formula

    def __bool__(self):
        return z3.is_true(Path.current.value_of(self.formula))

    def __eq__(self, other):
        return Truth(self.formula == formula(other))

    def __and__(self, other):
        return both(self, other)


def both(*truths):
    """`and`, without a fork."""
    return Truth(z3.And(*map(formula, truths)))


def either(*truths):
    return Truth(z3.Or(*map(formula, truths)))


def implies(condition, consequence):
    return Truth(z3.Implies(formula(condition), formula(consequence)))


def _width(value):
    return value.width if isinstance(value, Int) else value.bit_length() + 1


def bits_of(value, width):
    """The low bits of its two's complement."""
    if not isinstance(value, Int):
        return _numeral(int(value), width)
    if width == value.width:
        return value.bits
    more = width - value.width
    return z3.SignExt(more, value.bits) if more > 0 else z3.Extract(width - 1, 0, value.bits)


def _binary(operation, width_for=max, result=None):
    def apply(left, right):
        if not all(isinstance(value, int | Int) for value in (left, right)):
            return NotImplemented
        width = width_for(_width(left), _width(right))
        return (result or Int)(operation(bits_of(left, width), bits_of(right, width)))

    return apply, lambda right, left: apply(left, right)


def _sure(value):
    return (value.ones, value.maybe) if isinstance(value, Int) else (value, value)


def _with_sure_bits(make, ones, maybe):
    return ones if ones == maybe else Int(make().bits, ones, maybe)


def _bitwise(operation, sure_bits):
    apply, _ = _binary(operation)
    return lambda a, b: _with_sure_bits(lambda: apply(a, b), *sure_bits(*_sure(a), *_sure(b)))


def _with_carry(*widths):
    return max(widths) + 1


def _remainder(dividend, divisor):
    if Truth(divisor == 0):
        raise ZeroDivisionError
    return dividend % divisor  # z3's also takes the divisor's sign


_divide, _ = _binary(operator.truediv, _with_carry)


def _shift(operation, value, count):
    if count < 0:
        raise ValueError("negative shift count")
    furthest = (1 << count.width - 1) - 1 if isinstance(count, Int) else count
    width = max(_width(value) + furthest * (operation is operator.lshift), _width(count))
    sure = (0, -1) if isinstance(count, Int) else (operation(bits, count) for bits in _sure(value))
    return _with_sure_bits(lambda: Int(operation(bits_of(value, width), bits_of(count, width))), *sure)


class Int:
    def __init__(self, bits, ones=0, maybe=-1):
        """`ones`: the bits that are sure to be set. `maybe`: all that are not sure to be clear."""
        self.bits, self.width, self.ones, self.maybe = bits, bits.size(), ones, maybe

    __add__, __radd__ = _binary(operator.add, _with_carry)
    __sub__, __rsub__ = _binary(operator.sub, _with_carry)
    __mul__, __rmul__ = _binary(operator.mul, operator.add)
    __mod__, __rmod__ = _binary(_remainder)
    __and__ = __rand__ = _bitwise(operator.and_, lambda a, may_a, b, may_b: (a & b, may_a & may_b))
    __or__ = __ror__ = _bitwise(operator.or_, lambda a, may_a, b, may_b: (a | b, may_a | may_b))
    __xor__ = __rxor__ = _bitwise(
        operator.xor, lambda a, may_a, b, may_b: (a & ~may_b | b & ~may_a, may_a & ~b | may_b & ~a)
    )
    __lt__, __gt__ = _binary(operator.lt, result=Truth)
    __le__, __ge__ = _binary(operator.le, result=Truth)
    __eq__, _ = _binary(operator.eq, result=Truth)
    __ne__, _ = _binary(operator.ne, result=Truth)

    def __floordiv__(self, divisor):
        whole = self - self % divisor
        return _divide(whole, divisor)

    def __rfloordiv__(self, dividend):
        return _divide(dividend - dividend % self, self)

    def __lshift__(self, count):
        return _shift(operator.lshift, self, count)

    def __rlshift__(self, value):
        return _shift(operator.lshift, value, self)

    def __rshift__(self, count):
        return _shift(operator.rshift, self, count)

    def __rrshift__(self, value):
        return _shift(operator.rshift, value, self)

    def __neg__(self):
        return 0 - self

    def __invert__(self):
        return Int(~self.bits, ~self.maybe, ~self.ones)

    def __bool__(self):
        return bool(self != 0)

    def __index__(self):
        return Path.current.value_of(self.bits).as_signed_long()

    def __hash__(self):
        return hash(self.__index__())

    def __format__(self, _specification):
        return "a symbol"


def integer(name, width):
    """Any that so many bits hold in two's complement."""
    return Int(z3.BitVec(name, width))


def natural(name, width):
    """Any below 2 ** width."""
    return Int(z3.ZeroExt(1, z3.BitVec(name, width)), maybe=(1 << width) - 1)


def within(name, low, high):
    """Any from `low` up to `high`, which is left out."""
    value = integer(name, max(_width(low), _width(high)))
    given(low <= value, value < high)
    return value
