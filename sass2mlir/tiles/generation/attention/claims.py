"""What must hold of attention's schedule."""

from collections.abc import Iterator

import z3

from sass2mlir.tiles.generation.attention.schedule import Schedule
from sass2mlir.tiles.generation.claims import Claim, Number, Term, below


def of_single_tiles(schedule: Schedule[Number]) -> Iterator[Claim]:
    sizes = schedule.sizes
    yield Claim("there is a block for each tile", z3.BoolVal(True), sizes.blocks.equals(sizes.tiles.term))


def of_the_static_order(schedule: Schedule[Number]) -> Iterator[Claim]:
    """In lap n, the blocks take the n-th run of tiles: forwards if n is even, and else backwards."""
    blocks, tiles = schedule.sizes.blocks.term, schedule.sizes.tiles.term
    block, run = z3.Ints("block run")  # the run's first tile
    laps = (run + block, 2 * (blocks - block) - 1), (run + blocks - 1 - block, 2 * block + 1)
    is_block = below(block, blocks)
    starts = z3.And(schedule.first_stride(Number(block)).equals(laps[0][1]), block < tiles)
    yield Claim("each block starts in the first lap", is_block, starts)
    for (tile, stride), (next_tile, next_stride) in zip(laps, laps[::-1], strict=True):
        moved, turned = schedule.following(Number(tile), Number(stride))
        follows = z3.And(moved.equals(next_tile + blocks), turned.equals(next_stride), moved.term > tile)
        goes_on = schedule.exists(moved).equals(moved.term < tiles)
        yield Claim(
            "each lap leads to the next", z3.And(is_block, run >= 0, tile < tiles), z3.And(follows, goes_on)
        )


def of_the_counter(schedule: Schedule[Number]) -> Iterator[Claim]:
    """From zero, the counter gives each count once, and there is one draw for each finished tile."""
    blocks, tiles, count = schedule.sizes.blocks.term, schedule.sizes.tiles.term, z3.Int("count")
    tile = schedule.drawn(Number(count))
    goes_on = schedule.exists(tile).equals(blocks + count < tiles)
    conclusion = z3.And(blocks > 0, blocks <= tiles, tile.equals(blocks + count), goes_on)
    yield Claim("the counter gives the tiles that no block starts with", below(count, tiles), conclusion)


def of_places(schedule: Schedule[Number], queries: Term, problems: Term) -> Iterator[Claim]:
    """Tiles and places correspond one to one, if each undoes the other."""
    sizes, rows = schedule.sizes, schedule.rows
    group, tiles, end = sizes.group.value.term, sizes.tiles.term, sizes.end.term
    tile, row, problem = z3.Ints("tile row problem")

    def holder(row: Term, problem: Term) -> Term:
        return problem / group * sizes.section.value.term + (end - 1 - row) / rows * group + problem % group

    first, found = schedule.place(Number(holder(row, problem)))
    is_held = z3.And(below(holder(row, problem), tiles), below(row - first.term, rows), found.equals(problem))
    yield Claim("some tile holds each row", z3.And(below(row, queries), below(problem, problems)), is_held)
    first, found = schedule.place(Number(tile))
    is_sound = z3.And(
        first.is_exact, found.is_exact, below(found.term, problems), _is_tile(schedule, first.term, queries)
    )
    yield Claim("each tile holds a row of a problem", below(tile, tiles), is_sound)
    is_in_tile = z3.And(below(tile, tiles), below(row - first.term, rows))
    yield Claim("no two tiles hold one row", is_in_tile, holder(row, found.term) == tile)


def of_steps(schedule: Schedule[Number], queries: Term, keys: Term, diagonal: Term | None) -> Iterator[Claim]:
    """The steps are the multiples of their size from the first down to zero, so no key is in two."""
    first_row, lowest_row, row, count, key, lane = z3.Ints("first_row lowest_row row count key lane")
    size, first = schedule.keys, schedule.first_step(Number(first_row))
    step, is_tile = Number(count * size), _is_tile(schedule, first_row, queries)
    is_seen = z3.And(below(key, keys), True if diagonal is None else key <= row + diagonal)
    is_row = z3.And(is_tile, first_row <= lowest_row, lowest_row <= row, row < first_row + schedule.rows)
    yield Claim(
        "just the queries are stored", is_row, schedule.is_stored(Number(row)).equals(below(row, queries))
    )
    starts = z3.And(first.is_exact, first.term >= 0, first.term % size == 0)
    yield Claim("the first step is a multiple of its size", is_tile, starts)
    is_query = z3.And(is_row, below(row, queries))
    yield Claim("no key beyond the first step is seen", z3.And(is_query, is_seen), key < first.term + size)
    is_step = z3.And(count >= 0, step.term <= first.term)
    descends = z3.And(
        schedule.has_next(step).equals(count > 0), schedule.next_step(step).equals((count - 1) * size)
    )
    yield Claim("the steps go down to zero, one by one", z3.And(is_tile, is_step), descends)

    needs_mask = schedule.needs_mask(Number(lowest_row), step)
    may_mask = z3.If(step.term == first.term, schedule.may_mask(True), schedule.may_mask(False))
    is_masked = schedule.is_masked(
        schedule.reach(Number(row), step + Number(lane)), Number(key - step.term - lane)
    )
    counts = z3.Not(z3.And(may_mask, needs_mask.term, is_masked.term))
    yield Claim(
        "a step leaves just the keys that a query sees, whether or not it masks",
        z3.And(is_query, is_step, below(key - step.term, size), below(lane, size)),
        z3.And(needs_mask.is_exact, is_masked.is_exact, counts == is_seen),
    )


def _is_tile(schedule: Schedule[Number], first_row: Term, queries: Term) -> Term:
    return z3.And(first_row + schedule.rows > 0, first_row < queries)
