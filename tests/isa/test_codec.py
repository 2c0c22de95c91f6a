import random

import pytest

from sass2mlir.binary.cubin import read_cubin
from sass2mlir.isa import codec, text
from sass2mlir.isa.control import Control, control_of
from sass2mlir.isa.operation import EncodingError, register
from sass2mlir.isa.registers import ALL_REGISTERS, File
from sass2mlir.isa.render import render
from sass2mlir.kernel.load import decode_kernel
from tools.learn.fuzz import random_words
from tools.toolchain import KERNELS, compile_cubin


def test_every_form_survives_encoding_and_spelling():
    for word in random_words(trials=6, seed=4):
        operation = codec.decode(word)
        assert codec.encode(operation, control_of(word)) == word
        assert text.parse(text.spell(operation)) == operation


def test_any_word_at_all_comes_back_whole():
    generator = random.Random(5)
    words = [generator.getrandbits(128) for _ in range(5000)]
    operations = [codec.decode(word) for word in words]
    assert 50 < sum(operation.known for operation in operations) < 4000
    for word, operation in zip(words, operations, strict=True):
        assert codec.encode(text.parse(text.spell(operation)), control_of(word)) == word


def test_the_encoder_reads_the_fields_and_no_remembered_word():
    add = text.parse("FADD R0, R1, R2")
    forged = add._replace(operands=(register(File.R(9)), *add.operands[1:]))
    assert text.spell(codec.decode(codec.encode(forged, Control()))) == "FADD R9, R1, R2"


def test_an_opaque_word_may_touch_anything():
    operation = codec.decode(0xFFF)
    assert not operation.known
    assert operation.effects.read_mask == operation.effects.write_mask == ALL_REGISTERS
    assert operation.effects.keeps_old


def test_nan_payloads_that_nvdisasm_hides_are_kept():
    kernels = map(decode_kernel, read_cubin(compile_cubin(KERNELS / "same_text.cu")).functions)
    (one,), (other,) = ([i for i in k.instructions if "NAN" in text.spell(i.operation)] for k in kernels)
    assert render(one.word, 0) == render(other.word, 0)
    spelled = text.spell(one.operation) + text.spell(other.operation)
    assert "NAN(0x7fc00001)" in spelled
    assert "NAN(0x7fc12345)" in spelled


def test_spare_bits_survive_an_edit_or_stop_it():
    odd = codec.decode(codec.encode(text.parse("FADD R0, R1, R2"), Control()) | 1 << 100)
    renamed = codec.rebuild(odd, operands=(register(File.R(4)), *odd.operands[1:]))
    assert renamed.spare == 1 << 100
    with pytest.raises(EncodingError, match="spare bits"):
        codec.rebuild(odd, opcode="FMUL")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("FADX R0, R1, R2", "no opcode"),
        ("FADD.WIDE R0, R1, R2", "cannot have .WIDE"),
        ("FADD R0, R1", "no form"),
        ("FADD R0, R1, R256", "no register"),
        ("FADD R0, R1, +QNAN", "payload"),
        ("FADD R0, R1, 1e99", "too large"),
        ("DADD R0, R2, 0.1", "more digits"),
        ("LDS R0, [R1+0x1000000]", "does not fit"),
        ("MOV R0, 0x100000000", "does not fit"),
        ("IMAD R7, R0, 0x100000011, R7", "0x100000011 does not fit"),
        ("@UP0 IMAD R7, R0, R1, R7", "cannot be guarded"),
        ("HFMA2.BF16_V2 R0, R1, 1e10, 1, R2", "more digits than an immediate in bf16"),
        ("LDG.EF.E R0, desc[UR4][R2.64]", "another order: .E.EF$"),
        ("IMAD.U32.WIDE R2, R0, R1, R2", "another order: .WIDE.U32$"),
        ("F2F.F16.F32.FTZ R0, R1", "another order: .FTZ.F16.F32"),
        ("ISETP P0, PT, R0, R1, PT", "needs a modifier"),
        ("@UP0 FADD R0, R1, R2", "cannot be guarded"),
        ("BAR.SYNC R2, R3", "share a field"),
        ("FADD R0, R1.reuse, R2", "cannot have"),
        ("FADD R0, |R1, R2", "cannot read"),
    ],
)
def test_text_that_no_word_has_is_refused_by_cause(line, cause):
    with pytest.raises(EncodingError, match=cause):
        text.parse(line)


def test_only_a_sparse_product_has_a_fourth_reuse_slot():
    flagged = Control(yields=False, reuse=0b1001)
    sparse = text.parse("HMMA.SP.16832.F32 R4, R8, R12, R4, R16, 0x0")
    assert codec.control_fault(sparse, flagged) is None
    assert render(codec.encode(sparse, flagged), 0).count(".reuse") == 1  # as nvdisasm shows it
    assert "reuse code" in codec.control_fault(text.parse("FFMA R0, R1, R2, R3"), flagged)
