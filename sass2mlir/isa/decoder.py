"""From a word to its operation. This runs for every distinct word, so it only joins what is cached."""

import functools

from sass2mlir.isa.effects import HAS_IMPLICIT_EFFECTS, UNKNOWN_EFFECTS, with_implicit_effects
from sass2mlir.isa.operation import ALWAYS, Effects, Operation
from sass2mlir.isa.variants import GUARD_MASK, variant_of

_make = tuple.__new__  # a named tuple's own constructor is a Python function, and three times slower


@functools.lru_cache(maxsize=1 << 17)
def decode_body(body: int) -> Operation:
    """Decode a word whose control code is cleared."""
    variant = variant_of(body)
    if variant is None:
        return Operation("", (), (), ALWAYS, body, UNKNOWN_EFFECTS, None, None, hash(body))
    guard, uses, reads, read_mask, defs, writes, write_mask = variant.guards[body & GUARD_MASK]
    found = []
    for mask, reader in variant.readers:
        part = reader[body & mask]
        found.append(part[0])
        if part[1]:
            uses, reads, read_mask = uses + part[1], reads + part[2], read_mask | part[3]
        if part[4]:
            defs, writes, write_mask = defs + part[4], writes + part[5], write_mask | part[6]
    form, modifiers, operands = variant.form, variant.modifiers, tuple(found)
    effects = _make(Effects, (uses, defs, reads, writes, read_mask, write_mask, guard is not ALWAYS))
    if form.opcode in HAS_IMPLICIT_EFFECTS:
        effects = with_implicit_effects(form.opcode, modifiers, operands, effects)
    return _make(
        Operation,
        (form.opcode, modifiers, operands, guard, variant.spare, effects, form, variant, hash(body)),
    )
