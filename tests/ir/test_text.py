import random
import re

import pytest

from sass2mlir.errors import BadInputError
from sass2mlir.ir.attributes import parse_control, spell_control
from sass2mlir.ir.builder import Builder
from sass2mlir.ir.lift import lift
from sass2mlir.ir.lower import lower
from sass2mlir.ir.parser import parse_module
from sass2mlir.ir.printer import print_module, print_routines
from sass2mlir.isa.control import control_of
from tests.support.assemble import assemble
from tests.support.routines import listing, varied_kernels

SOURCE = """
        MOV R2, 0x1
        MOV R3, 0x2
        MOV R7, 0x3
        NOP
        BSSY B0, `join
        ISETP.GT.AND P0, PT, R2, R3, PT
        @P0 BRA `sync
        FADD R2, R2, R3                 {stall=4}
sync:   BSYNC B0
join:   STS [R3], R2
        EXIT
"""


def printed():
    return "".join(print_module([assemble(SOURCE)]))


def by_hand(text):
    (routine,) = parse_module(text)
    return lower(routine, by_hand=True)


def swapped(old, new):
    text = printed()
    assert old in text
    return text.replace(old, new, 1)


def with_line(holding, change):
    rows = printed().splitlines()
    index = next(n for n, row in enumerate(rows) if holding in row and not row.startswith("//"))
    rows[index] = change(rows[index])
    return "\n".join(rows)


def test_a_printed_file_lowers_as_the_lifted_routines_do_and_prints_the_same():
    kernels = varied_kernels()
    text = "".join(print_module(kernels))
    routines = list(parse_module(text))
    assert [lower(routine) for routine in routines] == [lower(lift(kernel)) for kernel in kernels]
    assert "".join(print_routines(routines)) == text
    for routine, kernel in zip(routines, kernels, strict=True):
        routine.check_base(kernel.function)
        assert [step[:5] for step in lower(routine, by_hand=True).steps] == [
            s[:5] for s in lower(routine).steps
        ]


def test_mlir_reads_the_whole_file_and_its_own_printing_reads_back():
    kernels = varied_kernels()[:3]
    module = Builder().parse("".join(print_module(kernels)))
    assert [lower(routine) for routine in parse_module(str(module))] == [lower(lift(k)) for k in kernels]


def test_a_byte_order_mark_and_crlf_change_nothing():
    assert by_hand("\ufeff" + printed().replace("\n", "\r\n")) == by_hand(printed())


def test_every_control_code_reads_back():
    for control in (control_of(bits * 0x9E3779B1 << 100) for bits in range(3000)):
        assert parse_control(spell_control(control)) == control


def test_another_base_is_refused():
    (routine,) = parse_module(printed())
    with pytest.raises(BadInputError, match="lifted from other code"):
        routine.check_base(assemble(SOURCE.replace("0x3", "0x4")).function)


@pytest.mark.parametrize(
    "new", ["FMUL R2, R2, R3", "FADD R2, R2, 1.5", "FFMA R2, R2, R3, R7", "@P0 FADD R2, R7, R3"]
)
def test_an_edited_instruction_loses_its_word_and_reads_its_registers(new):
    text = swapped("FADD R2, R2, R3", new)
    intent = by_hand(text)
    expected = lower(lift(assemble(SOURCE.replace("FADD R2, R2, R3", new))), by_hand=True)
    assert intent.steps[7] == expected.steps[7]._replace(word=None)
    assert (intent.steps[:7], intent.blocks) == (expected.steps[:7], expected.blocks)
    assert lower(next(parse_module(text))).steps[7].word == assemble(SOURCE).instructions[7].word


def test_an_edited_or_missing_control_code_drops_the_word():
    edited = by_hand(swapped("stall=4", "stall=5")).steps[7]
    assert (edited.control.stall, edited.word) == (5, None)
    missing = by_hand(swapped('control = "stall=4 yield", ', "")).steps[7]
    assert (missing.control, missing.word, missing.origin) == (None, None, 7)


def test_an_added_instruction_feeds_later_readers_and_moves_the_targets():
    added = '"sass.asm"() {asm = "MOV R3, R7"} : () -> ()\n'
    intent = by_hand(with_line("FADD", lambda row: added + row))
    new, add = intent.steps[7:9]
    assert (new.control, new.word, new.origin, new.inputs) == (None, None, None, intent.steps[2].results)
    assert add.inputs[1] == new.results[0]
    assert [listing(intent)[intent.steps[n].target].split()[0] for n in (4, 6)] == ["STS", "BSYNC"]


def test_a_deleted_instruction_moves_the_targets():
    intent = by_hand(with_line('"NOP"', lambda row: ""))
    assert [step.origin for step in intent.steps] == [0, 1, 2, *range(4, 11)]
    assert (intent.steps[3].target, intent.steps[5].target, intent.block_starts[8]) == (8, 7, 7)


def test_a_register_renamed_at_its_definition_and_all_its_uses():
    assert listing(by_hand(re.sub(r"(?<!%)\bR3\b", "R9", printed())))[7] == "FADD R2, R2, R9"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("FADD R2", "FOOD R2", r"line \d+: .*FOOD"),
        ("FADD R2", "FADD R300", r"line \d+: .*R300"),
        ("FADD", r"\FF", "not UTF-8"),
        ("stall=4", "stall=16", "between 0 and 15"),
        ("stall=4", "stale=4", "unknown control field"),
        ("stall=4 ", "", "must give a stall"),
        ('control = "stall=4', 'contrl = "stall=4', "unknown attribute `contrl`"),
        ("at = 0x70", 'at = "here"', "`at` cannot be"),
        ("at = 0x70", "at = 0x7000", "no instruction was lifted from 0x7000"),
        ('word = "', 'word = "z', "`word` cannot be"),
        ("version = 1", "version = 2", "format version 2"),
        ('target = "L0090"', 'target = "nowhere"', "no label has the id nowhere"),
        ('id = "L0090"', 'id = "L0080"', "2 labels have the id L0080"),
        ('holds = "R2"', 'holds = "Q2"', "unknown register Q2"),
        ('holds = "R2"', 'holds = "P2"', "right file"),
        ("[^L0080, ^L0070]", "[^L0070, ^L0070]", "do not match the arguments"),
        ('holds = "R2"', "holds = 2", "builtin.string"),
        (', holds = "R2"', "", '"holds" is expected'),
        ("{operandSegmentSizes = array<i32: 0, 0, 0, 0, 0>}", "", 'if it is a "sass.asm"'),
        ("MOV R3, 0x2", "NOP", "reads R3, but the value that it names is no longer written"),
        ('"sass.exit"', '"sass.leave"', "sass.leave"),
        ("^L0070:", "^L0070", r"line \d+: expected"),
        ("@P0 BRA 0x10", "@P0 BRA 0x20", "this number is a code position"),
        ("MOV R3, 0x2", "MOV R4, 0x2", "reads R3, but the value that it names is in R4"),
        ("FADD R2, R2", "FADD R4, R2", r"reads R2, which holds the result of line \d+ and not"),
        (
            '"sass.inst"(%R3.0, %R2.2)',
            '"sass.inst"(%R7.0, %R2.2)',
            "reads R3, but the value that it names is in R7",
        ),
        (
            '"sass.inst"(%R3.0, %R2.2)',
            '"sass.inst"(%R3.0, %R2.0)',
            "holds a block argument and not the value that it names",
        ),
    ],
)
def test_a_wrong_edit_gets_one_clear_line(old, new, message):
    with pytest.raises(BadInputError, match=message) as caught:
        by_hand(swapped(old, new))
    assert "\n" not in str(caught.value)


def test_deleting_a_definition_that_is_used_names_the_line():
    with pytest.raises(BadInputError, match=r"line \d+: use of undeclared SSA value"):
        by_hand(with_line("MOV R3", lambda row: ""))


def test_scrambled_text_lowers_or_is_bad_input():
    rng, text = random.Random(0), printed()
    tokens = list(re.finditer(r'[%^!]?[\w.]+|"[^"]*"', text))
    outcomes = set()
    for _ in range(400):
        token = rng.choice(tokens)
        try:
            by_hand(text[: token.start()] + rng.choice(tokens)[0] + text[token.end() :])
            outcomes.add("lowered")
        except BadInputError as error:
            outcomes.add(f"{len(str(error).splitlines())} line")
    assert outcomes == {"lowered", "1 line"}


def test_a_fault_in_a_later_kernel_has_its_line_in_the_file():
    text = "".join(print_module([assemble(SOURCE), assemble("FMUL R2, R2, R2; EXIT", name="second")]))
    line = text[: text.index("FMUL")].count("\n") + 1
    with pytest.raises(BadInputError, match=f"^line {line}: "):
        list(parse_module(text.replace("FMUL", "FOOD")))


@pytest.mark.parametrize(
    "text", ["", "module {}", "hello", "\x7fELF\0\0", '"builtin.module"() ({^a:}) : () -> ()']
)
def test_text_that_holds_no_kernel_is_bad_input(text):
    with pytest.raises(BadInputError):
        list(parse_module(text))


def test_a_kernel_cannot_be_given_twice():
    with pytest.raises(BadInputError, match="a second kernel is named k"):
        list(parse_module("".join(print_module([assemble(SOURCE)] * 2))))
