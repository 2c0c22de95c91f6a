"""The kernels that `equiv` compares: by name, and between containers also by member."""

from collections.abc import Iterator
from pathlib import Path

from sass2mlir.equiv.judging import Pair, matched
from sass2mlir.errors import BadInputError
from sass2mlir.pipeline.selection import Part, choose, matching


def paired(a: Path, b: Path, glob: str | None) -> tuple[int, Iterator[tuple[str, str | None, Pair]]]:
    """How many there are, and each with its name and member. Cubins are parsed as their turn comes."""
    sides = [choose(a), choose(b)]
    names = matching((choice.name for side in sides for choice in side.choices), glob or "*")
    sides = [side.only(names) for side in sides]
    couples: list[tuple[Part | None, Part | None]]
    if all(side.container for side in sides) and any(len(side.parts) != 1 for side in sides):
        first, second = ({part.label: part for part in side.parts} for side in sides)
        couples = [(first.get(label), second.get(label)) for label in first | second]
    else:
        one, other = (side.sole_part() if side.parts else None for side in sides)
        couples = [(one, other)]
    if not any(_names(one) & _names(other) for one, other in couples):
        chosen = "" if glob is None else f" that matches '{glob}'"
        nouns = "files" if any(side.container for side in sides) else "cubins"
        raise BadInputError(f"the two {nouns} have no kernel in common{chosen}")
    count = sum(len(_names(one) | _names(other)) for one, other in couples)
    return count, (each for couple in couples for each in _pairs(*couple))


def _pairs(one: Part | None, other: Part | None) -> Iterator[tuple[str, str | None, Pair]]:
    member = (one and one.label) or (other and other.label) or None
    names = _names(one) | _names(other)
    for pair in matched(*(part.cubin() if part else None for part in (one, other))):
        if (name := next(build.function.name for build in pair if build)) in names:
            yield name, member, pair


def _names(part: Part | None) -> set[str]:
    return {choice.name for choice in part.choices} if part else set()
