"""Random words of every form, to test the tables on combinations that no compiler has shown us."""

import random
from collections.abc import Iterator

from sass2mlir.isa.codec import decode
from sass2mlir.isa.control import Control
from sass2mlir.isa.fields import Field
from sass2mlir.isa.forms import GUARD_FIELD, Form, forms
from sass2mlir.isa.render import render
from tools.learn.probing import is_reserved
from tools.oracle import disassemble


def random_words(trials: int, seed: int) -> list[int]:
    generator = random.Random(seed)
    every_form = [form for opcode in forms().opcodes for form in forms().named(opcode)]
    return [_random_word(form, generator) for form in every_form for _ in range(trials)]


def _random_word(form: Form, generator: random.Random) -> int:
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


def disagreements(trials: int, seed: int) -> Iterator[tuple[Form, str]]:
    """Where nvdisasm prints a random word otherwise than we do, spaces aside."""
    words = random_words(trials, seed)
    for word, printed in zip(words, disassemble(words), strict=True):
        operation = decode(word)
        if operation.form and printed and not is_reserved(printed.text):
            ours = render(word, printed.offset)
            if ours.replace(" ", "") != printed.text.replace(" ", ""):
                yield operation.form, f"'{ours}' should be '{printed.text}'"
