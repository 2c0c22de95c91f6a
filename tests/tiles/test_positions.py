"""Arithmetic for all blocks at once, against the same arithmetic block by block."""

import random

import numpy as np
import pytest

from sass2mlir.isa.meaning.formula import Formula, Primitive, join, make, number, select
from sass2mlir.isa.meaning.formula import substituted as exactly
from sass2mlir.machine.plain import evaluate
from sass2mlir.tiles.recovery.data.exprs import substituted
from sass2mlir.tiles.recovery.data.terms import leaf
from sass2mlir.tiles.recovery.positions.cohort import Cohort, SplitError, TripError
from sass2mlir.tiles.recovery.positions.forms import TRIP, at_trip, of_symbols, of_table, table_of, wrapped
from sass2mlir.tiles.recovery.positions.integers import Evaluation

GRID = 5, 3, 1
BINARY = ("ADD", "SUBTRACT", "MULTIPLY", "AND", "OR", "XOR")
SHIFTS = ("SHIFT_LEFT", "SHIFT_RIGHT", "SHIFT_RIGHT_SIGNED")
EDGES = (0, 1, 7, 128, 0xFF00, 2**31 - 3, 2**31, 2**32 - 16, 2**32 - 1)


def formula(rng, depth):
    if not depth:
        return leaf(rng.randrange(3)) if rng.random() < 0.7 else number(rng.choice(EDGES))
    a, b = formula(rng, depth - 1), formula(rng, rng.randrange(depth))
    truth = make(Primitive[rng.choice(("LESS", "BELOW", "EQUAL"))], 1, (a, b))
    return rng.choice(
        [
            make(Primitive[rng.choice(BINARY)], 32, (a, b)),
            make(Primitive[rng.choice(SHIFTS)], 32, (a, number(rng.randrange(34)))),
            select(truth, a, formula(rng, 0)),
            (a.zero_extended(64) + b.zero_extended(64))[32:],
            (a.sign_extended(64) * 48)[rng.choice((4, 32)) :][:32],
            join(a[:16], b[16:]),
        ]
    )


def operand(rng, slopes):
    x, y, _ = np.indices(GRID)
    table = rng.choice(EDGES) + x * rng.choice((0, 1, -64, 2**30)) + y * rng.choice((0, 5, 2**16))
    return wrapped(of_table(table) + of_symbols({TRIP: rng.choice(slopes)}))


def block_by_block(value, trip):
    return (np.broadcast_to(table_of(at_trip(trip)(value)), GRID) % 2**32).astype(np.uint32)


@pytest.mark.parametrize("slopes", [(0,), (0, 0, 16, -128)], ids=["still", "moving"])
def test_a_result_holds_in_every_member_up_to_its_last_trip(slopes):
    rng, answered = random.Random(0), 0
    for _ in range(600):
        members = np.array([rng.random() < 0.8 for _ in np.ndindex(GRID)]).reshape(GRID)
        expr, reads, cohort = formula(rng, 3), [operand(rng, slopes) for _ in range(3)], Cohort(members)
        try:
            result = Evaluation(cohort, reads).result(expr)
        except (SplitError, TripError):
            continue
        answered += 1
        last = np.broadcast_to(np.minimum(cohort.last_trip, 2**20), GRID)
        for trip in (0, of_table(last // 2), of_table(last)):
            (expected,) = evaluate(Formula((expr,)), [block_by_block(each, trip).ravel() for each in reads])
            assert (block_by_block(result, trip) == np.resize(expected, GRID))[members].all(), expr
    assert answered > 400


def test_bits_that_were_parked_in_a_word_come_back_without_it():
    rng, words = random.Random(0), np.array(EDGES, np.uint32)
    for _ in range(200):
        plain = folded = leaf(0)
        for primitive in (*rng.choices((Primitive.AND, Primitive.OR), k=3), Primitive.AND):
            bits = number(rng.randrange(1, 15) | rng.choice((0, 2**32 - 16)))
            plain = make(primitive, 32, (plain, bits))
            folded = substituted(make(primitive, 32, (leaf(1), bits)), {leaf(1): folded})
        expected, found = (
            np.resize(*evaluate(Formula((each,)), [words]), len(words)) for each in (plain, folded)
        )
        assert (expected == found).all()
    assert substituted(leaf(1) & 4, {leaf(1): leaf(0) & ~4 | 4}).value == 4


def test_bytes_that_arithmetic_has_packed_come_apart_again():
    rng, words = random.Random(0), [np.array(EDGES, np.uint32), np.array(EDGES[::-1], np.uint32) * 77]
    for _ in range(200):
        parts = {
            leaf(n): leaf(n)[rng.choice((0, 8)) :][: rng.choice((8, 16))].zero_extended(32) for n in (0, 1)
        }
        moved = rng.choice(
            [leaf(1) * (1 << rng.choice((4, 8, 16, 24))), leaf(1) << rng.choice((4, 8, 16, 24))]
        )
        packed = rng.choice([moved + leaf(0), leaf(0) | moved])
        results = evaluate(Formula((exactly(packed, parts), substituted(packed, parts))), words)
        assert (results[0] == results[1]).all()
    bytes_alone = {leaf(n): leaf(n)[:8].zero_extended(32) for n in (0, 1)}
    assert substituted(leaf(1) * 256 + leaf(0), bytes_alone)[8:16] is leaf(1)[:8]
