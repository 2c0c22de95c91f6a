"""The allocator's bounds, its injectivity, and that it never gives out R1.

Each problem is built from a real kernel. Its groups' shapes or live ranges are then made symbolic.
"""

import functools
from itertools import combinations
from typing import NamedTuple
from unittest import mock

from proofs.integers import both, either, implies, integer, natural, within
from proofs.paths import any_of, given, patch
from proofs.theorem import theorem
from sass2mlir.codegen.allocation import colouring, points, problem
from sass2mlir.codegen.allocation.variables import Group
from sass2mlir.ir.lift import lift
from sass2mlir.ir.lower import lower
from sass2mlir.isa.registers import PT, RZ, STACK_POINTER, UPT, URZ, File
from sass2mlir.kernel.intent import IntentBlock
from tests.support.assemble import assemble

KERNEL = """
            CS2R R4, SRZ; MOV R2, 0x1; MOV R3, 0x2
    loop:   STS.64 [R2], R4; @P0 BRA `loop
            STS [R2], R3; EXIT
"""
POINTS = 64
LAST = {File.R: RZ, File.UR: URZ, File.P: PT, File.UP: UPT}  # of each file, the register that holds nothing


@functools.cache
def lowered():
    kernel = assemble(KERNEL)
    return kernel, lower(lift(kernel))


def problem_of(module=problem, count=255):
    return module.Problem(*lowered(), *module.variables_of(*lowered()), count)


def pair_and_singles(problem):
    """With any live ranges."""
    groups = [next(group for group in problem.groups if group.home == home) for home in (4, 2, 3)]
    assert [group.width for group in groups] == [2, 1, 1]
    for member in (member for group in groups for member, _ in group.members):
        problem.ranges[member] = natural(f"range{member}", POINTS)
    return groups


class Range(NamedTuple):
    """Stands for the built-in, which would fork on each value of its bounds."""

    start: int
    stop: int
    step: int

    def holds(self, value):
        return both(self.start <= value, value < self.stop, (value - self.start) % self.step == 0)


def offered(module, file, count):
    """Any group of this file, and any place that is offered to it."""
    built = problem_of(module, count)
    home, width = within("home", file.first, LAST[file]), within("width", 1, 256)
    group, base = Group(file, home, [], width, 1 << natural("log_alignment", 2)), integer("base", 11)
    patch(module, "range", Range)
    given(built.places(group).holds(base))
    return group, base


@theorem(
    problem,
    cases=LAST,
    broken={"(group.home - lowest) %": "(group.home + 1) %", "file.size - 1": "file.size"},
)
def test_a_place_keeps_the_alignment_and_lies_in_the_file(problem, file):
    group, base = offered(problem, file, 255)
    yield base % group.alignment == group.home % group.alignment
    yield both(file.first <= base, base + group.width <= LAST[file])


@theorem(problem, cases=(3, 24, 25, 32, 63, 128, 168, 255), broken={"group.width + 1": "group.width + 2"})
def test_a_place_leaves_the_top_two_registers_of_the_count(problem, count):
    group, base = offered(problem, File.R, count)
    return base + group.width <= count - 2


def is_injective(problem, bases):
    """No two values that are live at one point share a register."""
    held = [(base + at, problem.ranges[v]) for group, base in bases.items() for v, at in group.members]
    return both(*(a[1] & b[1] == 0 for a, b in combinations(held, 2) if a[0] == b[0]))


def place_if_it_fits(state, group, bases):
    base = any_of(bases)
    given(state.fits(group, base))
    state.place(group, base)


def started(colouring):
    """Two registers are also taken at any points, which stands for whatever else was placed before."""
    state = colouring.Colouring(problem_of())
    for register in (8, 9):
        state._taken[register] = state.problem.closed[register] = natural(f"closed{register}", POINTS)
    return state, pair_and_singles(state.problem)


@theorem(
    colouring,
    broken={
        "if taken[base + offset] & ranges[member]:": "if taken[base] & ranges[member]:",
        "self._taken[base + offset] |= ": "self._taken[base + offset] = ",
    },
)
def test_what_fits_shares_no_register_with_a_live_value(colouring):
    state, (pair, first, second) = started(colouring)
    for group in (pair, first, second) if any_of([True, False]) else (first, second, pair):
        place_if_it_fits(state, group, [8] if group is pair else [8, 9])
    yield is_injective(state.problem, state.bases)
    yield all(state.problem.is_open(group, state.bases[group]) for group in (pair, first, second))


@theorem(colouring, broken={"self._taken[base + offset] ^= ": "self._taken[base + offset] &= "})
def test_removing_a_group_frees_its_own_points_and_no_others(colouring):
    state, (pair, first, _) = started(colouring)
    place_if_it_fits(state, pair, [8])
    place_if_it_fits(state, first, [8, 9])
    state.remove((pair, first)[any_of(range(2))])
    expected = state.problem.closed.copy()
    for group, base in state.bases.items():
        for member, offset in group.members:
            expected[base + offset] |= state.problem.ranges[member]
    return both(*(state._taken[register] == expected[register] for register in (8, 9)))


@theorem(colouring, broken={"if mask & where": "if mask & where == where"})
def test_a_group_fits_an_open_place_once_its_blockers_are_evicted(colouring):
    state, (pair, first, second) = started(colouring)
    for group in (first, second):
        place_if_it_fits(state, group, [8, 9])
    given(state.problem.is_open(pair, 8))
    for victim in state.blockers(pair, 8):
        state.remove(victim)
    return state.fits(pair, 8)


@theorem(
    problem, broken={"1 << STACK_POINTER | ": "", "self.closed[register] |=": "self.closed[register] &="}
)
def test_no_live_value_is_given_the_stack_pointer(problem):
    state = colouring.Colouring(problem_of(problem))
    group, intent = pair_and_singles(state.problem)[any_of(range(3))], state.problem.intent
    member, offset = any_of(group.members)
    point = within("point", 0, points.block_points(intent, len(intent.blocks) - 1)[1] + 1)
    given(state.problem.ranges[member] >> point & 1 == 1)
    base = STACK_POINTER - offset
    return not state.fits(group, base) and not state.problem.is_open(group, base)


@theorem(points, broken={"(2 << last)": "(1 << last)"})
def test_a_range_has_the_points_between_its_ends(points):
    first, last, point = (natural(name, 6) for name in ("first", "last", "point"))
    given(first <= last)
    return (points.points(first, last) >> point & 1 == 1) == both(first <= point, point <= last)


@theorem(points, broken={"2 * (index + number)": "2 * index", "block.start) - 1": "block.start)"})
def test_blocks_and_instructions_have_points_of_their_own_with_none_between(points):
    number, start, middle, end, index = (natural(name, 12) for name in ("number", *"abc", "index"))
    given(start <= middle, middle <= end)

    def span(number, start, end):
        intent = mock.MagicMock()
        intent.blocks.__getitem__.return_value = IntentBlock(start, end, (), ())
        return points.block_points(intent, number)

    (first, last), (following, _) = span(number, start, middle), span(number + 1, middle, end)
    read = points.read_point(number, index)
    yield both(first < last, following == last + 1, points.read_point(number, index + 1) == read + 2)
    yield implies(both(start <= index, index < middle), both(first < read, read + 1 < last))
    yield either(number != 0, start != 0, first == 0)
