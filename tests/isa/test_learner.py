"""The learner, run on one opcode, finds what the committed tables hold."""

import json

from sass2mlir.isa import codec, text
from sass2mlir.isa.control import Control
from sass2mlir.isa.forms import options_of, parse_form
from tools.learn.__main__ import with_widths
from tools.learn.describe import learn_form
from tools.learn.probing import body_of, read_all, run_together


def test_one_word_teaches_a_whole_form():
    operation = text.parse("LDS R2, [R3]")
    seed = body_of(codec.encode(operation, Control()))
    (learned,) = run_together([learn_form(seed, *read_all([seed]))], read_all)
    (record,) = with_widths([learned.record])
    form = parse_form(json.loads(json.dumps(record)))
    assert (form.operands, form.mask) == (operation.form.operands, operation.form.mask)

    unseen = codec.encode(text.parse("LDS.128 R4, [R3.X16+0x40]"), Control())
    chosen = [option for option in options_of(form, unseen) if any(option)]
    assert sorted(chosen) == [((), {(1, ".X16")}), (("128",), set())]
