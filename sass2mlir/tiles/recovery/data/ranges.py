"""Tests of a row's maximum or sum that come out one way for all finite scores."""

import functools

import z3

from sass2mlir.isa.meaning.formula import F32, Expr
from sass2mlir.machine.smt import translate
from sass2mlir.tiles.recovery.data.terms import Role, Term, leaf

# The greatest weight is one, up to rounding, and no row has 2 ** 32 keys.
_LEAST_MASS, _GREATEST_MASS = F32.power_of_two(-1), F32.power_of_two(32)
_EFFORT = 2_000_000  # in z3's own units, which all machines agree on


def verdict_on(truth: Term) -> bool | None:
    roles = tuple(atom.kind.role for atom in truth.atoms)
    masses = [atom for atom in truth.atoms if atom.kind.role is Role.MASS]
    keys = functools.reduce(int.__or__, (atom.keys for atom in masses), 0)
    is_whole = all((a.kind, a.row, a.top) == (masses[0].kind, masses[0].row, keys) for a in masses)
    return decided(truth.expr, roles) if is_whole else None


@functools.lru_cache(maxsize=1 << 10)
def decided(truth: Expr, roles: tuple[Role, ...]) -> bool | None:
    """The masses are the parts of one row's sum."""
    if not {Role.TOP, Role.MASS}.issuperset(roles):
        return None
    context = z3.Context()
    values = [z3.BitVec(f"atom {index}", 32, context) for index in range(len(roles))]
    solver = z3.Solver(ctx=context)
    solver.set(rlimit=_EFFORT)
    masses = [value for value, role in zip(values, roles, strict=True) if role is Role.MASS]
    solver.add(*(value & F32.infinity != F32.infinity for value in values))
    solver.add(*(z3.ULE(mass, _GREATEST_MASS) for mass in masses))
    if masses:
        solver.add(z3.Or(*(mass >= _LEAST_MASS for mass in masses)))
    outcome = translate(truth, {leaf(index): value for index, value in enumerate(values)}, context)
    return next((holds for holds in (True, False) if solver.check(outcome != int(holds)) == z3.unsat), None)
