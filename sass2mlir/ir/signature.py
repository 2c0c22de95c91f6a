"""What an op's `asm` says about its shape in MLIR. It is worked out once for each distinct instruction."""

import functools
from typing import NamedTuple

from sass2mlir.errors import BadInputError
from sass2mlir.ir.grouping import Grouping, grouping_of
from sass2mlir.isa import text
from sass2mlir.isa.operation import Effects, EncodingError, Operation
from sass2mlir.isa.registers import Register

_MOST_REMEMBERED = 1 << 17


class Signature(NamedTuple):
    operation: Operation
    asm: str
    uses: Grouping  # of `operand_registers`
    defs: Grouping


_by_asm: dict[str, Signature] = {}


def operand_registers(effects: Effects) -> tuple[Register, ...]:
    """What an instruction reads, and then the registers whose old value it may keep."""
    return effects.reads + effects.writes if effects.keeps_old else effects.reads


@functools.lru_cache(maxsize=_MOST_REMEMBERED)
def signature_of(operation: Operation) -> Signature:
    effects = operation.effects
    uses, defs = grouping_of(operand_registers(effects)), grouping_of(effects.writes)
    signature = Signature(operation, text.spell(operation), uses, defs)
    # Lowering reads this text next, and parsing it would cost more than lifting.
    return _remember(signature.asm, signature)


def parse_signature(asm: str) -> Signature:
    try:
        return _by_asm.get(asm) or _remember(asm, signature_of(text.parse(asm)))
    except EncodingError as error:
        raise BadInputError(f"cannot assemble {asm!r}: {error}") from None


def _remember(asm: str, signature: Signature) -> Signature:
    if len(_by_asm) >= _MOST_REMEMBERED:
        _by_asm.clear()
        signature_of.cache_clear()
    _by_asm[asm] = signature
    return signature
