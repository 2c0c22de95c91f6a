"""Whatever the tables can encode either runs or stops the run with a reason."""

import contextlib
import random

from sass2mlir.isa.codec import decode
from sass2mlir.isa.forms import GUARD_FIELD, forms
from sass2mlir.machine.errors import EmulationError
from sass2mlir.machine.instructions import is_formula
from tools.figures.emulation import COVERED, coverage
from tools.toolchain import KERNELS, compile_cubin

# Small numbers in the first registers, and the address of `data` in R2, give most accesses a chance.
SETUP = "MOV R1, RZ; MOV R4, 0x400; MOV R5, RZ; UMOV UR0, URZ; UMOV UR1, URZ; UMOV UR2, URZ; UMOV UR3, URZ"


def random_word(chance, form):
    word = form.blank & ~GUARD_FIELD.mask | GUARD_FIELD.place(7)
    for choice in form.choices:
        word = word & ~choice.field.mask | choice.field.place(chance.choice(list(choice.options)))
    for slot in (slot for layout in form.operands for slot in layout.registers):
        number = chance.choice((0, 2, 4, slot.file.size - 2, slot.file.size - 1))
        word = word & ~slot.field.mask | slot.field.place(number)
    return word


def test_no_form_crashes_the_emulator(emulated):
    chance, finished = random.Random(0), set()
    for form in (form for opcode in forms().opcodes for form in forms().named(opcode)):
        for _ in range(4):
            word = random_word(chance, form)
            if not is_formula(decode(word)):
                with contextlib.suppress(EmulationError):
                    emulated(f"{SETUP}; .word {word:#x}", threads=40, step_limit=100)
                    finished.add(form.opcode)
    assert finished >= {"ATOMS", "BAR", "BRA", "LDS", "SHFL", "STS", "VOTE"}


def test_the_coverage_figure_counts_what_is_missing(unfused):
    assert set(coverage(unfused).counts) == {COVERED}
    assert {"TEX without", "LDGMC without"} < set(
        coverage(compile_cubin(KERNELS / "rare_instructions.cu")).counts
    )
