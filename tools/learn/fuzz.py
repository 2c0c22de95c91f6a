"""Random words of every form, to test the tables on combinations that no compiler has shown us."""

import random

from sass2mlir.isa.control import Control
from sass2mlir.isa.fields import Field
from sass2mlir.isa.forms import GUARD_FIELD, Form


def random_word(form: Form, generator: random.Random) -> int:
    """Each number is often zero, all ones or a power of two, where the text has its special cases."""

    def number(field: Field) -> int:
        bits = generator.getrandbits(128) & field.mask
        return generator.choice((bits, bits, bits, 0, field.mask, bits & -bits))

    word = form.blank | (number(GUARD_FIELD) if form.guard else 0)
    for layout in form.operands:
        for field in (*(slot.field for slot in layout.registers), layout.value, layout.bank):
            word |= number(field)
    for choice in form.choices:
        word |= choice.field.place(generator.choice(list(choice.options)))
    return word | Control(yields=False, reuse=generator.choice(sorted(form.reuse_codes))).bits()
