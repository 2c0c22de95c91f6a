"""The rescaling identity, of the code that the generator emits, read over the reals."""

import contextlib

import z3

from proofs.paths import any_of, given
from proofs.theorem import theorem
from sass2mlir.tiles.generation.attention import softmax
from sass2mlir.tiles.generation.ptx import Code, Register

POWER = z3.Function("exp2", z3.RealSort(), z3.RealSort())
RATE = z3.Real("rate")


def power(exponent):
    return POWER(z3.simplify(exponent, som=True))


MEANINGS = {
    "mov": lambda a: a,
    "add": lambda a, b: a + b,
    "sub": lambda a, b: a - b,
    "mul": lambda a, b: a * b,
    "fma": lambda a, b, c: a * b + c,
    "ex2": power,
}


class OverTheReals(Code):
    """One thread. What another lane sends is any number, and a branch goes either way."""

    def __init__(self):
        super().__init__()
        self.values, self.exponents, self.is_skipping = {}, [], False

    def emit(self, opcode, result, *operands):
        name, fresh = opcode.split(".")[0], z3.Real(f"{result.name} by {opcode}")
        values = [self[each] if isinstance(each, Register) else each for each in operands]
        if name == "ex2":
            self.exponents.append(*values)
        if name == "max":  # it gets a name, which keeps the products with it simple
            given(fresh == z3.If(values[0] < values[1], values[1], values[0]))
        if not self.is_skipping:
            self.values[result] = MEANINGS[name](*values) if name in MEANINGS else fresh

    @contextlib.contextmanager
    def only_if(self, _):
        self.is_skipping = any_of([False, True])
        yield
        self.is_skipping = False

    def __getitem__(self, register):
        return self.values.setdefault(register, z3.Real(register.name))


@theorem(
    softmax,
    cases=(False, True),
    solver=z3.Solver,
    broken={
        '"sub.rn.f32", top, highest': '"sub.rn.f32", highest, top',
        "mass, factor, added": "added, factor, mass",
        'total.update("mul.rn.f32", factor)': "pass",
        "offset.assign(0.0)": "pass",
    },
)
def test_a_step_keeps_the_sums_relative_to_the_running_maximum(softmax, is_first):
    """With w(t) = 2 ** (rate * t): mass * w(top) is the sum of w(score), and likewise the total's."""
    code = OverTheReals()
    online, rows, totals = softmax.Softmax(code, RATE), [code.registers(2) for _ in "ab"], code.registers(2)

    def weight(score):
        return power(RATE * score)

    scores, old_top = [code[each] for each in rows[0]], code[online.tops[0]]
    old_mass, old_total = (code[each] * weight(old_top) for each in (online._masses[0], totals[0]))
    online.weigh(rows, is_first)
    if not is_first:
        online.rescale([totals[:1], totals[1:]])
    top = code[online.tops[0]]
    for exponent in code.exponents:  # all that is believed of the exponential
        given(power(exponent) * weight(top) == power(exponent + RATE * top))

    yield z3.And(*(top >= each for each in scores), is_first or top >= old_top)
    for score, register in zip(scores, rows[0], strict=True):
        yield code[register] * weight(top) == weight(score)
    added = sum(map(weight, scores))
    yield code[online._masses[0]] * weight(top) == (added if is_first else old_mass + added)
    yield is_first or code[totals[0]] * weight(top) == old_total
