"""A seeded part of `python -m tools.mutants`, on the kernels that are quick to run."""

from itertools import islice

from tools.mutants import mutants, verdicts


def test_no_mutant_is_proved_and_nearly_all_have_a_witness():
    drawn = list(islice(mutants(seed=7, without=("nbody", "sgemm", "conv9", "softmax")), 12))
    given, guessed, by_terms = zip(*map(verdicts, drawn), strict=True)
    assert "proved" not in given + guessed + by_terms
    assert min(given.count("violated"), guessed.count("violated")) >= 0.9 * len(drawn)
    assert len({mutant.fault for mutant in drawn}) >= 4
