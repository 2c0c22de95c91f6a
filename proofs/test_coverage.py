"""What each grade of coverage says, for every set of read bytes and of written ones in a small frame."""

import itertools

import numpy as np
import z3

from proofs.paths import given
from proofs.theorem import theorem
from sass2mlir.contracts.concurrency import coverage

BYTES, WRITERS = 16, 4


def truths(name):
    return np.array(z3.BoolVector(name, BYTES), object)


def any_so_far(each):
    return np.array([*itertools.accumulate(each, z3.Or)], object)


LOGIC = coverage.Logic(all=lambda each: z3.And(*each), any_so_far=any_so_far)
READ, WRITTEN = truths("read"), truths("written")


@theorem(
    coverage,
    broken={
        "~read | written": "read | written",
        "logic.all(~read | written)": "logic.all(~read | logic.any_so_far(written))",
    },
)
def test_strict_coverage_with_injective_writes_gives_each_read_one_writer(coverage):
    writes = np.array([truths(f"writer_{number}") for number in range(WRITERS)])
    given(*(z3.AtMost(*writers, 1) for writers in writes.T))
    given(coverage.is_strict(READ, np.bitwise_or.reduce(writes), LOGIC))
    for is_read, writers in zip(READ, writes.T, strict=True):
        yield z3.Implies(is_read, z3.PbEq([(writer, 1) for writer in writers], 1))


@theorem(
    coverage,
    cases=range(1, BYTES - 1),
    broken={
        "logic.any_so_far(written) & ": "written & ",
        "logic.all(~read | written)": "logic.all(~read | logic.any_so_far(written))",
    },
)
def test_slack_does_not_imply_strict(coverage, hole):
    """The prover requires that the premises can be met, so each case has a witness."""
    given(READ[hole], ~WRITTEN[hole], z3.Or(*WRITTEN[:hole]), z3.Or(*WRITTEN[hole:]))
    given(*np.delete(~READ | WRITTEN, hole))
    return coverage.is_slack(READ, WRITTEN, LOGIC) & ~coverage.is_strict(READ, WRITTEN, LOGIC)


@theorem(
    coverage,
    broken={"(written) & logic": "(written) | logic", "(written[::-1])[::-1]": "(written[::-1])"},
)
def test_slack_is_to_lie_within_the_written_range(coverage):
    within = [z3.Or(*WRITTEN[: byte + 1]) & z3.Or(*WRITTEN[byte:]) for byte in range(BYTES)]
    is_slack = coverage.is_slack(READ, WRITTEN, LOGIC)
    yield is_slack == z3.And(*map(z3.Implies, READ, within))
    yield z3.Implies(coverage.is_strict(READ, WRITTEN, LOGIC), is_slack)
