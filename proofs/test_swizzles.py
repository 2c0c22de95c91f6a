"""The shared-memory swizzles, for every 32-bit address, every span and every first line."""

import functools

import z3

from proofs.paths import given
from proofs.theorem import theorem
from sass2mlir.machine.hopper import swizzles
from sass2mlir.machine.hopper.swizzles import ATOM_ROWS, CHUNK, SPANS

ONE, OTHER, FIRST_LINE = z3.BitVecs("one other first_line", 32)
BANK_BYTES = 128
about_swizzles = functools.partial(theorem, swizzles, cases=SPANS)


def moved(swizzles, span, address):
    return swizzles.swizzle(address, span, FIRST_LINE)


@about_swizzles(broken={"address ^ (": "address + 16 ^ ("})
def test_a_swizzle_is_an_involution(swizzles, span):
    return moved(swizzles, span, moved(swizzles, span, ONE)) == ONE


@about_swizzles(broken={"address ^ (": "address | ("})
def test_a_swizzle_is_an_injection(swizzles, span):
    """As each address stays in its atom, which is finite, this makes it a bijection of the atom."""
    given(ONE != OTHER)
    return moved(swizzles, span, ONE) != moved(swizzles, span, OTHER)


@about_swizzles(broken={"(span - CHUNK)": "span"})
def test_an_address_stays_in_its_row_and_its_atom(swizzles, span):
    for size in (span, ATOM_ROWS * span):
        yield z3.UDiv(moved(swizzles, span, ONE), size) == z3.UDiv(ONE, size)


@about_swizzles(broken={"(address >> 7)": "(address >> 3)"})
def test_a_swizzle_moves_whole_chunks(swizzles, span):
    given(z3.UDiv(ONE, CHUNK) == z3.UDiv(OTHER, CHUNK))
    return moved(swizzles, span, ONE) - ONE == moved(swizzles, span, OTHER) - OTHER


@about_swizzles(broken={"(address >> 7)": "(address >> 8)"})
def test_a_swizzle_spreads_a_column_over_the_banks(swizzles, span):
    atom = ATOM_ROWS * span
    given(
        ONE != OTHER, z3.UDiv(ONE, atom) == z3.UDiv(OTHER, atom), z3.URem(ONE, span) == z3.URem(OTHER, span)
    )
    return z3.URem(moved(swizzles, span, ONE), BANK_BYTES) != z3.URem(
        moved(swizzles, span, OTHER), BANK_BYTES
    )
