"""What the prover remembers saves questions, and answers none wrongly."""

import itertools
import random

from sass2mlir.traffic.prover import Prover
from sass2mlir.traffic.symbols import all_of, symbol


def test_it_rules_out_what_brute_force_does_in_any_order_of_questions():
    x, chance = symbol("in any order", 3), random.Random(0)
    atoms = [(x.below(n), set(range(n))) for n in (2, 5)] + [(x.equals(n), {n}) for n in (1, 4)]
    atoms += [(~truth, set(range(8)) - values) for truth, values in atoms]
    atoms += [(~(a & b), set(range(8)) - (p & q)) for (a, p), (b, q) in itertools.pairwise(atoms[::2])]
    prover = Prover()
    for _ in range(150):
        truths, values = zip(*chance.sample(atoms, chance.randint(1, 4)), strict=True)
        assert prover.assuming(*truths[1:]).rules_out(truths[0]) == (not set.intersection(*values)), truths


def test_assuming_more_needs_no_new_proof(monkeypatch):
    x, y = symbol("assuming more x"), symbol("assuming more y")
    assert Prover(x.below(4)).proves(x.below(8))
    monkeypatch.delattr(Prover, "_ask")
    assert Prover(all_of(y.below(2), x.below(4))).proves(x.below(8))
