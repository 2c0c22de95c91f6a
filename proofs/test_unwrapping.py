"""Outside the rare range, nothing changes where the pass `ftz` removes a wrapper or the rule `ftz` lets it.

Both are run on each shape that ptxas gives a wrapper, and on near misses. MUFU is an uninterpreted function.
"""

import z3

from proofs.arithmetic import abstracted, is_identical
from proofs.integers import Truth
from proofs.paths import any_of, given, patch
from proofs.programs import Registers, as_float, bits, holds, program, rewritten
from proofs.theorem import theorem
from sass2mlir.contracts.equivalence import flushing, making
from sass2mlir.contracts.equivalence.execution import Executor
from sass2mlir.contracts.equivalence.pairing import Side
from sass2mlir.contracts.equivalence.rules import Rule, Rules
from sass2mlir.contracts.equivalence.terms import Sort, Terms
from sass2mlir.isa.meaning.formula import FALSE, TRUE, Primitive, nodes
from sass2mlir.isa.registers import NAME_OF
from sass2mlir.passes.ftz import Ftz, unwrapping, wrappers
from tests.support.assemble import assemble
from tests.support.routines import after
from tests.support.wrappers import SPOILED, WRAPPED, spoiled

SHAPES = [name for name, (source, _) in WRAPPED.items() if "BRA" not in source]
STORE = "STS [R20], R8"


def any_source(shape):
    return any_of([WRAPPED[shape][0], *(spoiled(*change) for change in SPOILED if change[0] == shape)])


def decided(node, arguments):
    """On each path a comparison has one outcome. test_flushing.py says why a factor of one may then go."""
    if node.primitive in (Primitive.FLOAT_LESS, Primitive.FLOAT_EQUAL):
        return TRUE if Truth(holds(abstracted(node))) else FALSE
    if node.primitive is Primitive.FLOAT_MULTIPLY and bits(1) in arguments:
        return arguments[arguments[0] is bits(1)]
    return None


def store_the_same(shape, wrapped, bare):
    old, new = (Registers(program(source)).stored for source in (wrapped, bare))
    (function,) = (node for node in nodes(new) if node.primitive is Primitive.APPROXIMATE)
    x = as_float(abstracted(function.arguments[0]))
    is_rare = x < -126 if function.detail[0] == "EX2" else z3.Or(z3.fpIsSubnormal(x), z3.fpIsZero(x))
    given(z3.Not(is_rare), shape != "reciprocal" or z3.Not(z3.fpAbs(x) > 2.0**126))
    for values in zip(old, new, strict=True):
        yield is_identical(*(rewritten(value, decided) for value in values))


@theorem(wrappers, cases=SHAPES, broken={"False, -126.0)": "False, -125.0)", "= 2.0**-126": "= 2.0**-125"})
def test_what_the_pass_leaves_stores_the_same(wrappers, shape):
    patch(unwrapping, "wrapper_of", wrappers.wrapper_of)
    wrapped = f"{any_source(shape)}; {STORE}"
    listing, result = after(Ftz(), f"{wrapped}; EXIT")
    given(result.edits > 0)
    yield from store_the_same(shape, wrapped, ";".join(listing[:-1]))


def stored_terms(rules, source):
    steps = range(len(program(source)))
    maker = making.Maker(rules, None, making.Licensed(removed=steps), is_candidate=False)
    executor = Executor(Side(assemble(f"{source}; EXIT"), {0: steps}, lambda index: index), maker, {0: 0})
    run = executor.run(0, [rules.terms.make(Sort.INITIAL, name) for name in NAME_OF])
    return [event.inputs for event in run.effects]


@theorem(
    flushing,
    cases=SHAPES,
    broken={"return test == (subject, rare.relation, _bits(rare.threshold))": "return True"},
)
def test_what_the_rule_takes_for_the_bare_function_stores_the_same(flushing, shape):
    patch(making, "Flushing", flushing.Flushing)
    rules = Rules(Terms(), frozenset((Rule.COPY, Rule.COMMUTATION, Rule.SIGN, Rule.SELECT, Rule.FTZ)))
    wrapped, bare = f"{any_source(shape)}; {STORE}", f"{WRAPPED[shape][1]}; {STORE}"
    given(stored_terms(rules, wrapped) == stored_terms(rules, bare))
    yield from store_the_same(shape, wrapped, bare)
