"""A theorem is a function of a shipped module. It states its premises with `given`, and returns its claim.

As a test, it passes if the claim holds on every path, if in each case some path meets the premises, and if
z3 refutes the claim for each broken variant of the module.
"""

import functools
import inspect
import types
from typing import NamedTuple

import z3

from proofs.paths import explore, formula


class Counterexample(NamedTuple):
    case: object
    choices: list
    values: z3.ModelRef


class Theorem(NamedTuple):
    statement: object
    about: types.ModuleType
    broken: dict[str, str]  # for each variant, a piece of the module's source and what replaces it
    cases: object
    solver: object

    def check(self):
        assert self.broken, "the theorem has no broken variant"
        met, counterexample = self._search(self.about)
        assert not counterexample, f"the theorem is false: {counterexample}"
        assert met and all(met), "in some case, nothing meets the premises"
        for old, new in self.broken.items():
            _, counterexample = self._search(variant(self.about, old, new))
            assert counterexample, f"the theorem also holds with `{new}` for `{old}`"

    def _search(self, module):
        """For each case so far, whether its premises were met; and the first counterexample."""
        met = []
        for case in [()] if self.cases is None else [(case,) for case in self.cases]:
            met.append(False)
            for path, claims in explore(functools.partial(self._claims, module, *case), self.solver()):
                met[-1] = met[-1] or (bool(claims) and path.allows())
                for claim in claims:
                    if claim is not True and path.allows(z3.Not(formula(claim))):
                        return met, Counterexample(case, path.choices, path.solver.model())
        return met, None

    def _claims(self, *arguments):
        claims = self.statement(*arguments)
        return list(claims) if inspect.isgenerator(claims) else [claims]


def incremental():
    """A solver for many small questions along a path."""
    solver = z3.SimpleSolver()
    solver.set("relevancy", 0)
    return solver


def theorem(about, *, broken, cases=None, solver=incremental):
    """Makes a test of a statement, which takes the module and a case. It may yield several claims."""

    def as_test(statement):
        def test():
            test.theorem.check()

        test.theorem = Theorem(statement, about, broken, cases, solver)
        return test

    return as_test


def on_floats():
    """A solver for IEEE arithmetic, which turns all of it into bits."""
    to_vectors = z3.Then("simplify", "propagate-values", "fpa2bv", "simplify", "ackermannize_bv", "simplify")
    return z3.Then(to_vectors, "bit-blast", "aig", "sat").solver()


def variant(module, old, new):
    """A private copy of a module, with one edit to its source."""
    source = inspect.getsource(module)
    assert source.count(old) == 1, f"{module.__name__} has `{old}` {source.count(old)} times, not once"
    copy = types.ModuleType(module.__name__)
    exec(compile(source.replace(old, new), f"<broken {module.__name__}>", "exec"), vars(copy))
    return copy
