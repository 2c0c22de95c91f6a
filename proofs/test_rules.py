"""The named rules of `equivalence`: programs to which they give one term compute one value.

Nothing here says what a rule does. Each theorem has a family of programs, and compares those that it merges.
"""

from itertools import permutations, product

from proofs.arithmetic import is_identical, is_same, with_rounded_product
from proofs.programs import FLUSHINGS, ROUNDINGS, SATURATIONS, SIGNS, program, result_of, spellings
from proofs.theorem import on_floats, theorem
from sass2mlir.contracts.equivalence import rules
from sass2mlir.contracts.equivalence.terms import Sort, Terms

EXACT = ("copy", "commutation", "sign placement", "select")


def terms_of(engine, operations, contracted):
    held = {}
    for operation in operations:
        inputs = [held.get(r, engine.terms.make(Sort.INITIAL, r)) for r in operation.effects.reads]
        is_new = contracted and operation.opcode in rules.FUSED
        meaning = engine.meaning(operation, (lambda product: product) if is_new else None)
        if meaning is None:
            return operations  # no rule applies, so it stands for itself
        held.update(zip(operation.effects.writes, results := meaning(inputs), strict=True))
    return tuple(results)


def merged_are_equal(rules, sources, contracted=False):
    """Yields nothing if no two are merged, and so the theorem's premises are not met."""
    allowed = frozenset(map(rules.Rule, EXACT + ("contract",) * contracted))
    engine, first = rules.Rules(Terms(), allowed), {}
    for source in sources:
        operations = tuple(program(source))
        if (other := first.setdefault(terms_of(engine, operations, contracted), operations)) != operations:
            results = result_of(other), result_of(operations)
            yield is_same(*map(with_rounded_product, results)) if contracted else is_identical(*results)


def signed(register, signs=SIGNS):
    return [sign.format(register) for sign in signs]


def in_any_order(opcode, *sources):
    return [
        f"{opcode} R0, {', '.join(order)}" for chosen in product(*sources) for order in permutations(chosen)
    ]


@theorem(
    rules,
    cases=[
        in_any_order("FADD", signed("R2"), signed("R4")),
        in_any_order("FMUL", signed("R2"), signed("R4")) + in_any_order("DMUL", ["R2"], ["R4"]),
        in_any_order("FFMA", signed("R2", SIGNS[:2]), signed("R4", SIGNS[2:]), ["R6"]),
        [f"FMUL R0, {x}, {constant}" for x in signed("R2") for constant in ("2.5", "-2.5", "0", "RZ", "-RZ")],
        in_any_order("IADD3", signed("R2", SIGNS[:2]), ["R4"], ["R6"]),
        in_any_order("IMAD", ["R2"], ["R4"], ["R6"]),
    ],
    broken={
        "left.negated != right.negated": "left.negated or right.negated",
        'opcode.startswith("D") and Rule.CONTRACT not in self.allowed': "False",
    },
)
def test_commutation_and_signs_between_factors(rules, family):
    yield from merged_are_equal(rules, family)


@theorem(
    rules,
    cases=("FMUL", "FFMA"),
    broken={"Arithmetic(opcode, modifiers, ": "Arithmetic(opcode, modifiers - {'RZ'}, "},
    solver=on_floats,
)
def test_commutation_and_signs_under_every_modifier_but_a_scale(rules, opcode):
    factors, addend = (" R0, -R2, R4", " R0, -R4, R2"), ", R6" * (opcode == "FFMA")
    yield from merged_are_equal(
        rules, spellings([opcode], FLUSHINGS, ROUNDINGS, SATURATIONS, factors, [addend])
    )


def pairs(multiply, add, factors):
    return [f"{multiply} R8, {each}; {add} R0, {seen}, R6" for each in factors for seen in signed("R8")]


@theorem(
    rules,
    broken={'("RN", "RZ", "FTZ")': '("RN", "RZ", "FTZ", "RM")', "if addend.absolute else": "if False else"},
)
def test_a_sign_moves_into_a_product_only_where_that_is_odd(rules):
    factors = ("R2, R4", "-R2, R4", "|R2|, |R4|", "-|R2|, |R4|")
    multiplies = spellings(["FMUL"], FLUSHINGS, ROUNDINGS, SATURATIONS)
    yield from merged_are_equal(rules, [it for each in multiplies for it in pairs(each, "FADD", factors)])


@theorem(
    rules,
    cases=[("F", FLUSHINGS, SATURATIONS), ("D", [""], [""])],
    broken={'modifiers - {"SAT"}': "modifiers"},
)
def test_contraction_only_leaves_out_the_rounding_of_a_product(rules, case):
    precision, flushings, saturations = case
    multiplies = spellings([f"{precision}MUL"], flushings, ROUNDINGS, saturations, [" R8, -R2, R4; "])
    adds = spellings([f"{precision}ADD"], flushings[:2], ROUNDINGS, saturations, [" R0, R8, |R6|"])
    fused = spellings([f"{precision}FMA"], flushings, ROUNDINGS, saturations, [" R0, -R2, R4, |R6|"])
    yield from merged_are_equal(rules, fused + spellings(multiplies, adds), contracted=True)


@theorem(
    rules,
    cases=("FADD R0, {}, R6", "MUFU.EX2 R0, {}"),
    broken={"arms.reverse()": "pass", '"-" in marks, True)': "self.negated, True)"},
)
def test_a_copy_or_a_selection_passes_its_source_on_with_its_signs(rules, reader):
    copies = [f"FSEL R8, {source}, R4, PT" for source in signed("R2")]
    copies += ["MOV R8, R2", "IMAD.MOV.U32 R8, RZ, RZ, R2", "FSEL R8, R2, R4, !PT", "MOV R8, R4"]
    copies += ["FSEL R8, R2, R4, P0", "FSEL R8, R4, R2, !P0", "FSEL R8, R4, R2, P0"]
    family = [reader.format(source) for source in signed("R2")]
    family += [f"{copy}; {reader.format(seen)}" for copy in copies for seen in signed("R8")]
    yield from merged_are_equal(rules, family)
