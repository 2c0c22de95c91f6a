"""Contraction of a multiply and an add: find the pairs, fuse their operands, choose a place for each."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING

from sass2mlir.errors import RefusalError
from sass2mlir.ir.passes import Declined, Pass, PassResult
from sass2mlir.isa.operation import Operation
from sass2mlir.kernel.numerics import Grant
from sass2mlir.passes.fma.fusion import MULTIPLY_OF, fuse
from sass2mlir.passes.fma.placement import Pair, place

if TYPE_CHECKING:
    from sass2mlir.ir.ops import Op
    from sass2mlir.ir.routine import Routine

_NO_PLACE = "the operands are available neither at the add nor at the multiply"


@dataclass(frozen=True)
class Fma(Pass):
    """Contract FMUL+FADD into FFMA and DMUL+DADD into DFMA, keeping every register as it is."""

    name = "fma"
    needs = Grant.CONTRACT

    def run(self, routine: "Routine") -> PassResult:
        edits = 0
        declined: list[Declined] = []
        for block in routine.blocks:
            ops = block.ops
            pairs, reasons = _pairs(ops)
            for pair, slot in place([op.operation for op in ops], pairs).items():
                ops[slot].replace(pair.fused, absorbing=ops[pair.multiply + pair.add - slot])
                del reasons[pair.add]
                edits += 1
            declined += [Declined(ops[add].offset or 0, reason) for add, reason in reasons.items()]
        return PassResult(edits, tuple(declined))


def _pairs(ops: "list[Op]") -> tuple[list[Pair], dict[int, str]]:
    """The pairs that lack only a place, and for each add of a product, why it stays if none is found."""
    slots = {op: slot for slot, op in enumerate(ops)}
    pairs, reasons = [], {}
    for slot, add in enumerate(ops):
        for multiply, operand in _products(add):
            try:
                fused = _fused(multiply, add, operand, slots)
                pairs.append(Pair(slots[multiply], slot, fused, may_hoist=not add.observed))
                reasons[slot] = _NO_PLACE
            except RefusalError as refusal:
                reasons.setdefault(slot, refusal.reason)
    return pairs, reasons


def _products(add: "Op") -> "Iterator[tuple[Op, int]]":
    """Each multiply whose whole result is an operand of this add, and which operand that is."""
    opcode = MULTIPLY_OF.get(add.operation.opcode)
    if opcode is None:
        return
    values = iter(add.operands)
    for access in add.operation.effects.uses:
        used = list(islice(values, access.width))
        source = used[0].op
        if source is not None and source.operation.opcode == opcode and source.results == used:
            yield source, access.operand


def _fused(multiply: "Op", add: "Op", operand: int, slots: "Mapping[Op, int]") -> Operation:
    if multiply.operation.guarded or add.operation.guarded:
        raise RefusalError("the pair is guarded")
    if multiply.observed or any(value.users != [add] for value in multiply.results):
        raise RefusalError("the product is still needed")
    if multiply not in slots:
        raise RefusalError("the multiply is in another block")
    if multiply.pinned or add.pinned:
        raise RefusalError("a relocation or an attribute names one of the pair")
    return fuse(multiply.operation, add.operation, operand)
