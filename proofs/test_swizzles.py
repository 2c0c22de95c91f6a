"""Theorems about `swizzle`, which z3 runs on symbolic addresses: the function that ships, not a copy."""

import pytest
import z3

from sass2mlir.machine.hopper.swizzles import ATOM_ROWS, CHUNK, SPANS, swizzle

ONE, OTHER, FIRST_LINE = z3.BitVecs("one other first_line", 32)


def block(address, size):
    return z3.UDiv(address, size)


def involution(move, span):
    return z3.BoolVal(True), move(move(ONE)) == ONE


def injection(move, span):
    """With `stays_in_its_atom`, this makes it a bijection of each atom, which is finite."""
    return ONE != OTHER, move(ONE) != move(OTHER)


def stays_in_its_atom(move, span):
    return block(ONE, ATOM_ROWS * span) == OTHER, block(move(ONE), ATOM_ROWS * span) == OTHER


def stays_in_its_row(move, span):
    return block(ONE, span) == OTHER, block(move(ONE), span) == OTHER


def moves_whole_chunks(move, span):
    return block(ONE, CHUNK) == block(OTHER, CHUNK), move(ONE) - ONE == move(OTHER) - OTHER


def spreads_a_column_over_the_banks(move, span):
    same_atom = block(ONE, ATOM_ROWS * span) == block(OTHER, ATOM_ROWS * span)
    same_column = z3.URem(ONE, span) == z3.URem(OTHER, span)
    return z3.And(same_atom, same_column, ONE != OTHER), z3.URem(move(ONE), 128) != z3.URem(move(OTHER), 128)


# Each theorem, with a function for which it fails.
BROKEN = {
    involution: lambda address: address & ~0x70 | address + (address >> 3 & 0x70) & 0x70,  # rotates
    injection: lambda address: address | address >> 3 & 0x70,
    stays_in_its_atom: lambda address: address ^ (address & 0x70) << 6,
    stays_in_its_row: lambda address: address ^ (address & 0x70) << 3,  # swaps rows instead of chunks
    moves_whole_chunks: lambda address: address ^ (address & 0x7) << 4,
    spreads_a_column_over_the_banks: lambda address: swizzle(address, 64),
}


def solve(*formulas):
    solver = z3.Solver()
    solver.add(*formulas)
    return solver.check()


@pytest.mark.parametrize("span", SPANS)
@pytest.mark.parametrize("theorem", BROKEN, ids=lambda theorem: theorem.__name__)
def test_it_holds_for_every_address_and_first_line(theorem, span):
    premise, conclusion = theorem(lambda address: swizzle(address, span, FIRST_LINE), span)
    assert solve(premise) == z3.sat
    assert solve(premise, z3.Not(conclusion)) == z3.unsat


@pytest.mark.parametrize("theorem", BROKEN, ids=lambda theorem: theorem.__name__)
def test_a_broken_swizzle_is_refuted(theorem):
    premise, conclusion = theorem(BROKEN[theorem], 128)
    assert solve(premise, z3.Not(conclusion)) == z3.sat
