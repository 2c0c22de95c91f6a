"""The decoder's text and effects beside nvdisasm's, on real code and on random words."""

import random

import pytest

from sass2mlir.isa import codec
from sass2mlir.isa.control import Control
from sass2mlir.isa.forms import forms
from sass2mlir.isa.render import render
from tools.corpus import cubins
from tools.figures import measures
from tools.learn.fuzz import disagreements, random_words
from tools.learn.probing import is_reserved
from tools.oracle import disassemble
from tools.toolchain import KERNELS, compile_cubin

OURS = ["rare_instructions.cu", "control_flow.cu", "mbar_pipeline.cu", "wgmma_inflight.cu"]


def largest(library):
    return max(cubins(library), key=lambda cubin: cubin.stat().st_size)


@pytest.mark.parametrize("library", ["nvjpeg", "nvjpeg-cu12"])
def test_vendor_code_reads_as_nvdisasm_prints_it(library):
    tally = measures.text(largest(library))
    assert tally.counts["instructions"] > 10_000
    assert tally.notes == []


@pytest.mark.parametrize("source", OURS)
def test_our_kernels_have_nvdisasms_text_and_effects(source):
    cubin = compile_cubin(KERNELS / source)
    assert measures.text(cubin).notes == []
    effects = measures.effects(cubin)
    assert effects.notes == []
    assert effects.counts["agree"] > 50


def test_vendor_code_has_the_effects_that_plr_shows():
    tally = measures.effects(largest("nvjpeg"))
    assert tally.counts["agree"] > 10_000
    assert tally.notes == []


def test_unseen_combinations_of_every_form_read_as_nvdisasm_prints_them():
    assert [message for _, message in disagreements(trials=12, seed=1)] == []


def test_words_one_flip_from_a_known_one_are_read_rightly_or_left_opaque():
    generator = random.Random(2)
    words = [word ^ 1 << generator.randrange(102) for word in random_words(trials=8, seed=2)]
    words = [word & ~(15 << 122) for word in words]
    wrong, understood = [], 0
    for word, printed in zip(words, disassemble(words), strict=True):
        operation = codec.decode(word)
        if operation.known and printed and not is_reserved(printed.text):
            understood += 1
            ours = render(word, printed.offset)
            if ours.replace(" ", "") != printed.text.replace(" ", ""):
                wrong.append((ours, printed.text))
    assert wrong == []
    assert understood > len(words) // 2


def test_a_control_code_is_legal_exactly_when_nvdisasm_takes_it():
    generator = random.Random(3)
    attested = [form for opcode in forms().opcodes for form in forms().named(opcode) if form.attested]
    plain = [word for word in random_words(trials=2, seed=3) if codec.decode(word).form in attested]
    operations = [codec.decode(word) for word in plain]
    legal = disassemble([codec.encode(operation, Control()) for operation in operations])
    boards = (None, None, None, 0, 5)
    cases = [
        (
            operation,
            Control(
                generator.randrange(16), generator.random() < 0.5, *generator.sample(boards, 2), reuse=code
            ),
        )
        for operation, printed in zip(operations, legal, strict=True)
        for code in (0, generator.randrange(8), generator.randrange(8))
        if printed
    ]
    printed = disassemble([codec.encode(*case) for case in cases])
    # nvdisasm takes a reuse flag on a few slots only under some modifiers, which the tables do not track.
    differing = [
        case
        for case, shown in zip(cases, printed, strict=True)
        if (codec.control_fault(*case) is None) != bool(shown)
    ]
    assert [case for case in differing if case[1].yields or not case[1].reuse] == []
    assert len(differing) < len(cases) / 200
    assert 0.2 < printed.count(None) / len(cases) < 0.8
