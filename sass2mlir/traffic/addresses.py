"""Where two accesses lie relative to each other."""

from collections.abc import Iterable
from typing import NamedTuple

from sass2mlir.isa.meaning.formula import FALSE, TRUE, Expr, Primitive, number
from sass2mlir.isa.meaning.primitives import signed
from sass2mlir.traffic.accesses import Access
from sass2mlir.traffic.prover import Prover
from sass2mlir.traffic.symbols import Substitution, any_of, is_pointer, leaves


class Location(NamedTuple):
    pointer: Expr | None  # the one that the address is an offset from, if that is proved
    offset: Expr  # else the address itself


def overlap(first: Expr, first_size: Expr | int, second: Expr, second_size: Expr | int) -> Expr:
    """Whether two runs of bytes have one in common."""
    distance = difference(first, second)
    sizes = [
        number(size, first.width) if isinstance(size, int) else size for size in (first_size, second_size)
    ]
    is_met = distance.below(sizes[1]) | (-distance).below(sizes[0])
    # That the low words meet too adds nothing, but it has no carries, and z3 often rules it out at once.
    return (
        is_met
        if first.width == 32
        else is_met & overlap(first[:32], sizes[0][:32], second[:32], sizes[1][:32])
    )


def difference(first: Expr, second: Expr) -> Expr:
    """A number, if the two differ only in what they add to one base."""
    (base, added), (other, subtracted) = _split(first), _split(second)
    return base - other + (added - subtracted)


def _split(address: Expr) -> tuple[Expr, int]:
    added = 0
    while address.primitive is Primitive.ADD and (step := address.arguments[1].value) is not None:
        address, added = address.arguments[0], added + step
    return address, added


class Addresses:
    def __init__(self, prover: Prover) -> None:
        self.prover = prover
        self.has_kept_apart = False  # whether an answer rested on two pointers not overlapping
        self._locations: dict[tuple[Expr, Expr], Location] = {}

    def location(self, access: Access) -> Location:
        base, added = _split(access.address)
        if (base, access.guard) not in self._locations:
            self._locations[base, access.guard] = self._locate(base, access.guard)
        pointer, offset = self._locations[base, access.guard]
        return Location(pointer, offset + added)

    def comparable(self, first: Access, second: Access) -> tuple[Expr, Expr] | None:
        """Their addresses, less a pointer that they share. None if they lie in different memory."""
        if first.space is not second.space:
            return None
        (pointer, offset), (other, other_offset) = self.location(first), self.location(second)
        if pointer is None or other is None:
            return first.address, second.address
        self.has_kept_apart |= pointer is not other
        return (offset, other_offset) if pointer is other else None

    def collision(self, first: Access, second: Access, moved: Substitution | None = None) -> Expr:
        """Whether both happen and meet. `moved` gives the second to another thread."""
        if not (pair := self.comparable(first, second)):
            return FALSE
        address, guard = (moved(each) if moved else each for each in (pair[1], second.guard))
        return overlap(pair[0], first.size, address, second.size) & first.guard & guard

    def culprit(self, collisions: Iterable[tuple[Access, Expr]], given: Expr = TRUE) -> Access | None:
        """An access whose collision cannot be ruled out."""
        possible = [(access, truth) for access, truth in collisions if truth is not FALSE]
        if self.prover.rules_out(given, whole := any_of(*(truth for _, truth in possible))):
            return None
        example = self.prover.example(given, whole)
        return next(access for access, truth in possible if example is None or example(truth))

    def distance(self, first: Access, second: Access, given: Expr, within: range) -> int | None:
        """By how many bytes the second always lies above the first, if that is in the range."""
        if not (pair := self.comparable(first, second)):
            return None
        apart = difference(pair[1], pair[0])
        if apart.value is not None:
            return found if (found := signed(apart.value, apart.width)) in within else None
        example = self.prover.example(given)
        if example is None or (found := signed(example(apart), apart.width)) not in within:
            return None
        bases, added = _split(apart)
        return found if self.prover.proves(bases.equals(found - added), given) else None

    def _locate(self, address: Expr, guard: Expr) -> Location:
        if len(pointers := list(filter(is_pointer, leaves(address)))) == 1:
            offset = Substitution.of({pointers[0]: number(0, 64)})(address)
            if address.width == 64 and self.prover.proves(address.equals(pointers[0] + offset), guard):
                return Location(pointers[0], offset)
        return Location(None, address)
