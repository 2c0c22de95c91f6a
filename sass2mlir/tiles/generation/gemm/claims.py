"""What must hold of a GEMM's partition. proofs/ has these for every size, and the reductions too."""

from collections.abc import Iterator

import z3

from sass2mlir.tiles.generation.claims import Claim, Number, Term, below
from sass2mlir.tiles.generation.gemm.partition import Partition


def of_places(partition: Partition[Number], problems: Term) -> Iterator[Claim]:
    """Tiles and places correspond one to one, if each undoes the other."""
    sizes, rows, columns = partition.sizes, partition.rows, partition.columns
    height, (tile, problem, row, column) = sizes.height.value.term, z3.Ints("tile problem row column")

    def holder(problem: Term, row: Term, column: Term) -> Term:
        within = row / rows / height * sizes.band.value.term + column / columns * height + row / rows % height
        return problem * sizes.problem.value.term + within

    def exists(problem: Term, row: Term, column: Term) -> Term:
        return z3.And(
            below(problem, problems), below(row, sizes.rows.term), below(column, sizes.columns.term)
        )

    held = holder(problem, row, column)
    corner = map(
        Number.equals, partition.place(Number(held)), (problem, row - row % rows, column - column % columns)
    )
    yield Claim(
        "some tile holds each element",
        exists(problem, row, column),
        z3.And(below(held, sizes.tiles.term), *corner),
    )
    place = partition.place(Number(tile))
    terms = [each.term for each in place]
    is_own = z3.And(*(each.is_exact for each in place), exists(*terms), holder(*terms) == tile)
    yield Claim("no two tiles hold one element", below(tile, sizes.tiles.term), is_own)


def of_whole_tiles(partition: Partition[Number], is_persistent: bool) -> Iterator[Claim]:
    blocks, tiles, tile = partition.sizes.blocks.value.term, partition.sizes.tiles.term, z3.Int("tile")
    following = partition.following(Number(tile))
    goes_on = z3.And(
        following.equals(tile + blocks), partition.exists(following).equals(tile + blocks < tiles)
    )
    conclusion = z3.And(blocks > 0, blocks <= tiles, goes_on if is_persistent else blocks == tiles)
    yield Claim(
        "a block takes the tiles that leave its index as their remainder", below(tile, tiles), conclusion
    )


def of_shares(partition: Partition[Number]) -> Iterator[Claim]:
    """Ranges that follow one another from the first unit to the last hold each once."""
    sizes, (block, unit) = partition.sizes, z3.Ints("block unit")
    blocks, units = sizes.blocks.value.term, sizes.tiles.term * sizes.steps.value.term
    start, end = (partition.first_unit(Number(each)) for each in (block, block + 1))
    ends = z3.And(z3.Implies(block == 0, start.equals(0)), z3.Implies(block == blocks - 1, end.equals(units)))
    yield Claim("the blocks' units go from the first to the last", below(block, blocks), ends)
    excess = (end.term - start.term) * blocks - units
    is_even = z3.And(start.is_exact, end.is_exact, start.term < end.term, -blocks < excess, excess < blocks)
    yield Claim("each block has some units, and within one of the mean", below(block, blocks), is_even)
    is_own = z3.And(below(block, blocks), start.term <= unit, unit < end.term)
    yield Claim(
        "a unit's holder is the block that has it", is_own, partition.holder(Number(unit)).equals(block)
    )


def of_segments(partition: Partition[Number]) -> Iterator[Claim]:
    steps, tiles, (unit, end) = (
        partition.sizes.steps.value.term,
        partition.sizes.tiles.term,
        z3.Ints("unit end"),
    )
    tile, first, last = segment = partition.segment(Number(unit), Number(end))
    after = partition.after(Number(unit), segment)
    is_sound = z3.And(
        *(each.is_exact for each in segment),
        below(tile.term, tiles),
        tile.term * steps + first.term == unit,
        below(first.term, last.term),
        last.term <= steps,
        after.equals(tile.term * steps + last.term),
        z3.Or(after.term == end, z3.And(after.term < end, last.term == steps)),
    )
    text = "a segment has a block's next units, to the end of those or of their tile"
    yield Claim(text, z3.And(below(unit, end), end <= tiles * steps), is_sound)


def of_teams(partition: Partition[Number]) -> Iterator[Claim]:
    """So a block hands over at most once, and its one place in the workspace is enough."""
    sizes, (block, tile) = partition.sizes, z3.Ints("block tile")
    start, end = (partition.first_unit(Number(each)).term for each in (block, block + 1))
    steps, (rank, size) = sizes.steps.value.term, partition.standing(Number(block), Number(tile))
    exist = z3.And(below(block, sizes.blocks.value.term), below(tile, sizes.tiles.term))
    has_a_segment = z3.And(start < (tile + 1) * steps, tile * steps < end)
    are_the_same = z3.And(rank.is_exact, size.is_exact, has_a_segment == below(rank.term, size.term))
    yield Claim("the ranks below a team's size are the blocks with a segment", exist, are_the_same)
    text = "only in its first segment has a block a rank above zero"
    yield Claim(text, z3.And(exist, has_a_segment), (rank.term > 0) == (start > tile * steps))
