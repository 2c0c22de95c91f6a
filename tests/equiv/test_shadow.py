"""An output's term, evaluated on the launch's contents, is what the emulator computed."""

import numpy as np
import pytest

from sass2mlir.binary.cubin import read_cubin
from sass2mlir.contracts.equivalence import samples
from sass2mlir.contracts.equivalence.attempts import for_strangers
from sass2mlir.contracts.equivalence.making import Reasoning
from sass2mlir.contracts.equivalence.meanings import Meanings
from sass2mlir.equiv.families import Families
from sass2mlir.equiv.ledger import DERIVED, INPUT, STEADY, Ledger
from sass2mlir.equiv.recipes import terms_of
from sass2mlir.equiv.shadow import Shadow
from sass2mlir.kernel.numerics import EXACT
from sass2mlir.launch.file import read_launches
from sass2mlir.machine.emulate import emulate
from tools.toolchain import KERNELS, compile_cubin

LAUNCHES = {launch.kernel: launch for launch in read_launches(KERNELS / "workloads_tiny.json")}


class Remembering(Shadow):
    def begin(self, machine):
        super().begin(machine)
        self.initial = machine.memory.views[4].copy()


def evaluated(family, initial, attempt):
    reasoning, lanes = Reasoning(attempt), np.zeros(1, np.uint64)
    terms, meanings = terms_of(family.recipe, reasoning), Meanings(reasoning.terms)
    words = {terms[step]: initial[at - INPUT] if at >= STEADY else at for step, at in family.symbols.items()}
    values = {term: np.array([word], np.uint64) for term, word in words.items()}
    for term in range(terms[family.recipe.a] + 1):
        expr, operands = meanings.of(term)
        if expr is not None:
            values[term] = samples.evaluate(expr, [values[operand] for operand in operands], lanes)
    return int(values[terms[family.recipe.a]][0])


@pytest.mark.parametrize("kernel", ["masked_add", "horner_f64", "conv9", "oscillator", "relu"])
def test_terms_evaluate_to_the_outputs(kernel):
    shadow = Remembering(ledger := Ledger())
    emulate(read_cubin(compile_cubin(KERNELS / "workloads.cu")), [LAUNCHES[kernel]], observer=shadow)
    memory = shadow.machine.memory
    places = np.flatnonzero(shadow.shade(memory).words)
    values = shadow.shade(memory).read_words(places)
    outputs = np.flatnonzero(values >= DERIVED)
    for output in np.random.default_rng(0).choice(outputs, 3):
        (family,) = Families(ledger).of(np.full((2, 1), values[output]))
        for attempt in for_strangers(EXACT)[:2]:  # with no rule, and with the exact ones
            assert evaluated(family, shadow.initial, attempt) == memory.views[4][places[output]]
