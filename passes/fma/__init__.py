"""Contraction of a multiply and an add: find the pairs, fuse their operands, choose a place for each."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING

from sass2mlir.errors import RefusalError
from sass2mlir.ir.passes import Declined, Pass, PassResult, option
from sass2mlir.isa.operation import WORD_BYTES, Operation
from sass2mlir.kernel.numerics import Grant
from sass2mlir.passes.fma.fusion import MULTIPLY_OF, fuse
from sass2mlir.passes.fma.placement import Pair, place

if TYPE_CHECKING:
    from sass2mlir.ir.ops import Op
    from sass2mlir.ir.routine import Routine

_NO_PLACE = "the operands are available neither at the add nor at the multiply, and renaming does not pay"


@dataclass(frozen=True)
class Fma(Pass):
    """Contract FMUL+FADD into FFMA and DMUL+DADD into DFMA, renaming registers where that takes it."""

    name = "fma"
    needs = Grant.CONTRACT

    rename: int = option(1, "0 keeps every register as it is")

    def run(self, routine: "Routine") -> PassResult:
        from sass2mlir.passes.fma.renaming import Renaming, Stranded

        edits, stranded = 0, []
        declined: dict[int, str] = {}  # by the origin of the add
        for block in routine.blocks:
            ops = block.ops
            origins = [(op.offset or 0) // WORD_BYTES for op in ops]
            pairs, reasons = _pairs(ops)
            for pair, slot in place([op.operation for op in ops], pairs).items():
                del reasons[pair.add]
                if routine.tally.allows(ops[pair.add].offset):
                    ops[slot].replace(
                        pair.fused, absorbing=ops[pair.multiply if slot == pair.add else pair.add]
                    )
                    edits += 1
            declined |= {origins[add]: reason for add, reason in reasons.items()}
            stranded += [
                Stranded(origins[p.multiply], origins[p.add], p.fused) for p in pairs if p.add in reasons
            ]
        stranded = [each for each in stranded if self.rename and routine.tally.allows(each.add * WORD_BYTES)]
        renaming = Renaming(stranded)
        if stranded:
            routine.recode(renaming)
        for contracted in renaming.contracted:
            del declined[contracted.add]
        left = tuple(Declined(add * WORD_BYTES, reason) for add, reason in declined.items())
        return PassResult(edits + len(renaming.contracted), left, has_controls=bool(renaming.contracted))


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
