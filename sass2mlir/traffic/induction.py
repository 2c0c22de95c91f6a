"""A value that each trip of a loop raises by the same step is its first value plus so many steps."""

from collections.abc import Iterator
from typing import NamedTuple

from sass2mlir.isa.meaning.formula import TRUE, Expr, join, number
from sass2mlir.isa.registers import Register
from sass2mlir.traffic.prover import Prover
from sass2mlir.traffic.symbols import Substitution, all_of, is_followed, leaves, symbol

_COUNTED_TRIPS = 8  # up to here every trip's test is spelled out, which a countdown to zero needs
_MOST_TRIPS = 1 << 24


class Loop(NamedTuple):
    header: int
    values: dict[Register, tuple[Expr, Expr, Expr]]  # at first, as a trip begins, and as the next does
    is_entered: Expr
    goes_on: Expr

    @property
    def trip(self) -> Expr:
        return symbol(f"trip of {self.header}", 64)


class Induction:
    def __init__(self, loops: list[Loop]) -> None:
        """Outer loops come before those that they hold, and earlier ones before later ones."""
        self.loops = loops
        self._homes = {
            now: (loop, register) for loop in loops for register, (_, now, _) in loop.values.items()
        }
        self._prover = Prover() if loops else None
        self.solved = Substitution(self._closed_form) if loops else lambda value: value

    def bounds(self, prover: Prover) -> Expr:
        """Of the trips. Without them a counter could wrap round, and reach any cell."""
        facts = TRUE
        for loop in self.loops:
            facts &= self._bounds(loop, prover.assuming(facts))
        return facts

    def _closed_form(self, leaf: Expr) -> Expr:
        if leaf not in self._homes or leaf.width == 1:
            return leaf
        loop, register = self._homes[leaf]
        for registers in _tuples_with(register, loop):
            first, now, later = (
                join(*column) for column in zip(*map(loop.values.__getitem__, registers), strict=True)
            )
            step = Substitution.of(dict.fromkeys(leaves(now), number(0)))(later)
            if self._is_steady(step, loop) and self._prover and self._prover.proves(later.equals(now + step)):
                value = self.solved(first) + loop.trip[: now.width] * self.solved(step)
                return value.parts(32)[registers[::-1].index(register)]
        return leaf

    def _is_steady(self, step: Expr, loop: Loop) -> bool:
        """Whether it is made of what was known before the loop."""
        homes = [self._homes.get(leaf) for leaf in leaves(step) if not is_followed(leaf)]
        return all(home and self.loops.index(home[0]) < self.loops.index(loop) for home in homes)

    def _bounds(self, loop: Loop, prover: Prover) -> Expr:
        goes_on, trip = self.solved(loop.goes_on), loop.trip
        inner = {each.trip for each in self.loops[self.loops.index(loop) + 1 :]}
        if not is_followed(goes_on) or inner & leaves(goes_on):
            return TRUE

        def after(trips: Expr) -> Expr:
            return Substitution.of({trip: trips})(goes_on)

        early = [after(number(done, 64)) for done in range(_COUNTED_TRIPS)]
        facts = all_of(
            trip.equals(0) | after(trip - 1), *(trip.below(n + 1) | each for n, each in enumerate(early))
        )
        most = _COUNTED_TRIPS
        while most <= _MOST_TRIPS and not prover.rules_out(*early, after(number(most - 1, 64))):
            most *= 2
        return facts & trip.below(most) if most <= _MOST_TRIPS else facts


def _tuples_with(register: Register, loop: Loop) -> Iterator[list[Register]]:
    """The 64-bit values that it may be half of, high word first, and then itself."""
    own = {now: each for each, (_, now, _) in loop.values.items() if now.width == 32}
    for high in own.values():
        carried = {own[leaf] for leaf in leaves(loop.values[high][2]) if leaf in own}
        if len(carried) == 2 and {high, register} <= carried:
            yield [high, *carried - {high}]
    yield [register]
