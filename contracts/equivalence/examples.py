"""A counterexample in words, with what it leaves uncertain."""

from typing import TYPE_CHECKING

from sass2mlir.contracts.equivalence.relation import SLOTS_PER_SIDE, Relation
from sass2mlir.contracts.equivalence.terms import Sort, Term
from sass2mlir.isa.operation import WORD_BYTES
from sass2mlir.isa.registers import NAME_OF

if TYPE_CHECKING:
    from sass2mlir.contracts.equivalence.solver import Counterexample

_SHOWN = 6
_CAVEAT = " (not certain: the kernel may rule these values out, or hide the difference)"


def describe(relation: Relation, found: "Counterexample", observed: bool, index: int) -> str:
    """`observed`: the two values are the very operands of the candidate's unguarded effect `index`."""
    settings = [f"{_name(relation, term)} is {value:#x}" for term, value in sorted(found.values.items())]
    settings[_SHOWN:] = ["so on"] if settings[_SHOWN:] else []
    where = f"where {' and '.join(settings)}, " if settings else ""
    certain = (
        observed
        and index in relation.candidate.side.spans[relation.flow.order[0]]
        and all(relation.terms.head(term).sort is Sort.INITIAL for term in found.values)
    )
    return (
        f"{where}the original has {found.old:#x} and the candidate {found.new:#x}{'' if certain else _CAVEAT}"
    )


def _name(relation: Relation, term: Term) -> str:
    sides = ("original", relation.original), ("candidate", relation.candidate)
    match relation.terms.head(term):
        case Sort.INITIAL, (_, int(register)):
            return NAME_OF[register]
        case Sort.JOIN, (int(block), int(slot)):
            side, register = divmod(slot, SLOTS_PER_SIDE)
            whose, executor = sides[side]
            return f"the {whose}'s {NAME_OF[register]} at {executor.side.spans[block].start * WORD_BYTES:#x}"
        case Sort.FUNCTION, ("bank", int(bank), int(address)):
            return f"c[{bank:#x}][{address:#x}]"
    for whose, executor in sides:
        if (index := executor.makers.get(term)) is not None:
            return f"the {whose}'s {executor.side.operations[index].opcode} at {index * WORD_BYTES:#x}"
    return "a value on the way"
