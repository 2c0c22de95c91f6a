"""Recompute geometry, and what a fusion needs beyond it."""

import itertools

import z3

from proofs.paths import any_of, given
from proofs.theorem import theorem
from sass2mlir.machine.smt import translate
from sass2mlir.traffic import addresses, geometry
from sass2mlir.traffic.chain import Shape
from sass2mlir.traffic.symbols import symbol


def on_bits():
    return z3.Then("simplify", "bit-blast", "sat").solver()


def vectors(names, width):
    """Each as a symbol of a trace, and as z3 has that."""
    symbols = [symbol(name, width) for name in names.split()]
    return symbols, [translate(each, {}) for each in symbols]


def holds(truth):
    return translate(truth, {}) == 1


@theorem(
    addresses,
    cases=list(itertools.product((32, 64), (1, 16), (2, 16))),
    solver=on_bits,
    broken={
        "distance.below(sizes[1]) | ": "distance.below(sizes[0]) | ",
        " | (-distance).below(sizes[0])": "",
        "sizes[0][:32], second": "sizes[0][:32] - 1, second",
    },
)
def test_two_accesses_overlap_just_if_they_share_a_byte(addresses, case):
    width, size, other_size = case
    (base, apart), (_, distance) = vectors("base apart", width)
    shared = z3.Or([distance + own == other for own in range(size) for other in range(other_size)])
    return holds(addresses.overlap(base + apart + 48, size, base + 48, other_size)) == shared


@theorem(
    geometry,
    cases=[Shape((65536, 1, 1), (256, 1, 1)), Shape((5, 3, 2), (3, 7, 2))],
    solver=on_bits,
    broken={"rank * size + ": "rank * (size - 1) + ", "(*thread, *block)": "(*block, *thread)"},
)
def test_threads_have_one_rank_just_if_they_are_one(geometry, shape):
    ranks, places = [], []
    for side in "pc":
        symbols, values = vectors(" ".join(side + axis for axis in "xyzXYZ"), 32)
        given(*map(z3.ULT, values, shape.block + shape.grid))
        ranks.append(translate(geometry.rank_of(symbols[3:], symbols[:3], shape), {}))
        places.append(values)
    return (ranks[0] == ranks[1]) == z3.And([a == b for a, b in zip(*places, strict=True)])


@theorem(
    addresses,
    cases=list(itertools.product((4, 16), (4, 12, 16, 36))),
    solver=on_bits,
    broken={"distance.below(sizes[1]) | ": "distance.below(sizes[1] + 16) | "},
)
def test_a_window_over_tiles_costs_its_width_in_producers(addresses, case):
    """Producer p writes the tile from byte p * tile on. Those that a window meets lie this close together."""
    tile, window = case
    (start, first, last), (begin, low, high) = vectors("start first last", 64)
    given(z3.ULT(begin, 1 << 40), z3.ULE(low, high), z3.ULT(high, 1 << 32))
    given(*(holds(addresses.overlap(start, window, each * tile, tile)) for each in (last, first)))
    return z3.ULE(high - low + 1, -(-(window - 1) // tile) + 1)


def ends_of(steps, order):
    """Each step is a thread's kernel, which reads one cell and writes another."""
    memory = z3.Array("memory", z3.BitVecSort(32), z3.IntSort())
    for index in order:
        read, written = steps[index]
        compute = z3.Function(f"step{index}", z3.IntSort(), z3.IntSort())
        memory = z3.Store(memory, written, compute(memory[read]))
    return memory


@theorem(
    geometry,
    solver=z3.Solver,
    broken={
        '("overwrites", "read"): (reads, later.writes(through))': '("overwrites", "read"): (reads, [])',
        '("reads", "wrote"): (writes, ': '("reads", "wrote"): ([], ',
        '("overwrites", "wrote"): (writes, ': '("overwrites", "wrote"): ([], ',
    },
)
def test_threads_that_meet_only_themselves_need_no_kernel_boundary(geometry):
    """Two threads run a producer and then a consumer, in any interleaving."""
    steps = [z3.BitVecs(f"read{index} written{index}", 32) for index in range(4)]  # both producers first

    class Stage:
        def __init__(self, step):
            self.reads, self.writes = (lambda _, cell=cell: [cell] for cell in step)

    for earlier, later in ((0, 3), (1, 2), (0, 1), (2, 3)):  # the last two: neither kernel has a race
        ways = geometry.conflicts(Stage(steps[earlier]), Stage(steps[later]), None).values()
        given(*(a != b for first, second in ways for a in first for b in second))
    orders = [
        each
        for each in itertools.permutations(range(4))
        if each.index(0) < each.index(2) and each.index(1) < each.index(3)
    ]
    return ends_of(steps, orders[any_of(range(len(orders)))]) == ends_of(steps, range(4))
