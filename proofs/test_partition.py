"""Stream-K, for every size: its partition, its reductions, and its waits."""

import types

import z3

from proofs.integers import both, implies, natural
from proofs.paths import any_of, given, patch
from proofs.theorem import theorem
from sass2mlir.tiles.generation.claims import Number
from sass2mlir.tiles.generation.gemm import claims, partition
from sass2mlir.tiles.generation.integers import MAX_COUNT, Divisor

BITS = MAX_COUNT.bit_length()


def of_any_size(partition):
    """Over the integers. That 32 bits and a multiplier compute the same is proved for each launch."""

    def divided(number, by):
        quotient, remainder = z3.FreshInt(), z3.FreshInt()
        given(number.term == quotient * by.value.term + remainder, remainder >= 0, remainder < by.value.term)
        return Number(quotient), Number(remainder)

    def unbounded(self, other, operation):
        return Number(operation(self.term, z3.IntVal(other) if isinstance(other, int) else other.term))

    patch(partition, "divided", divided)
    patch(Number, "_with", unbounded)
    tiles, steps, blocks, units = z3.Ints("tiles steps blocks units")
    given(tiles > 0, steps > 0, blocks > 0, blocks <= units, units == tiles * steps)
    divisors = {"steps": steps, "blocks": blocks, "units": units}
    sizes = {name: Divisor(Number(value), None, None) for name, value in divisors.items()}
    return partition.Partition(types.SimpleNamespace(tiles=Number(tiles), **sizes), 64, 64)


def one_of(found):
    claim = any_of(range(len(found := list(found))))
    given(found[claim].premise)
    return found[claim].conclusion


@theorem(
    partition,
    solver=z3.Solver,
    broken={
        "block * self.sizes.units.value,": "block * self.sizes.units.value + 1,",
        "blocks.value - 1,": "blocks.value,",
    },
)
def test_the_blocks_share_the_units_evenly_and_each_has_one_holder(partition):
    return one_of(claims.of_shares(of_any_size(partition)))


@theorem(partition, solver=z3.Solver, broken={"step + end - unit": "end - unit", "- segment.first_step": ""})
def test_a_blocks_segments_take_each_of_its_units_once(partition):
    return one_of(claims.of_segments(of_any_size(partition)))


@theorem(partition, solver=z3.Solver, broken={"value - 1) - first + 1": "value) - first + 1"})
def test_a_team_is_the_blocks_of_a_tile_and_a_block_hands_over_at_most_once(partition):
    return one_of(claims.of_teams(of_any_size(partition)))


def is_a_distance(number, is_tree):
    return both(number > 0, not is_tree or number & number - 1 == 0)


def naturals(names):
    return [natural(name, BITS) for name in names.split()]


@theorem(
    partition,
    cases=(False, True),
    broken={"distance + 1": "distance + 2", "distance * 2 if": "distance * 4 if"},
)
def test_a_block_stops_gathering_only_after_its_last_peer(partition, is_tree):
    """So, by induction from 1, it adds the sums at just the distances for which `gathers` holds."""
    rank, size, distance, other = naturals("rank size distance other")
    given(is_a_distance(distance, is_tree), is_a_distance(other, is_tree), other > distance)
    following = partition.next_distance(distance, is_tree)
    yield both(is_a_distance(following, is_tree), following > distance, following <= other)
    yield implies(
        partition.gathers(rank, other, size, is_tree), partition.gathers(rank, distance, size, is_tree)
    )


@theorem(
    partition,
    cases=(False, True),
    broken={
        "distance * 2 - 1 if": "distance - 1 if",
        "else rank) < 1": "else rank) < 2",
        "rank > 0": "rank > 1",
        "distance < size": "distance + 1 < size",
    },
)
def test_each_part_is_added_exactly_once(partition, is_tree):
    """To the sums of a lower rank, and so in the end to those of the one block that stores."""
    giver, size, rank, distance = naturals("giver size rank distance")
    given(giver < size, is_a_distance(distance, is_tree))
    own = giver & -giver if is_tree else giver
    is_taken = both(
        is_a_distance(own, is_tree), giver >= own, partition.gathers(giver - own, own, size, is_tree)
    )
    yield partition.hands_over(giver) == (giver != 0)
    yield implies(partition.hands_over(giver), is_taken)
    yield implies(
        both(partition.gathers(rank, distance, size, is_tree), rank + distance == giver), distance == own
    )


@theorem(
    partition,
    cases=(False, True),
    broken={"distance < size": "distance < size + 1", "block + distance": "block - distance"},
)
def test_the_waits_have_no_cycle(partition, is_tree):
    """A block waits only for a higher one of its team, which does hand over. The highest waits for none."""
    rank, size, distance = naturals("rank size distance")
    given(is_a_distance(distance, is_tree), partition.gathers(rank, distance, size, is_tree))
    awaited = partition.peer(rank, distance)
    return both(awaited > rank, awaited < size, partition.hands_over(awaited))
