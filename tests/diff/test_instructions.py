"""Instructions line up, and every bit of them counts."""

import random
from dataclasses import replace

import pytest

from sass2mlir.binary.cubin import read_cubin
from sass2mlir.diff import alignment
from sass2mlir.diff.attributes import Described
from sass2mlir.diff.kernels import compare_kernels
from sass2mlir.diff.model import Figures, Side
from tests.support.assemble import assemble
from tools.toolchain import KERNELS, compile_cubin

SAME_TEXT = KERNELS / "same_text.cu"


def rows_of(a, b):
    sides = (Side(each, None, Figures(0, 0, 0, 0, 0, len(each.text))) for each in (a, b))
    return compare_kernels(*sides, Described([], {}), Described([], {}))[0]


def differences(a, b, **options):
    rows = rows_of(assemble(a, **options).function, assemble(b, **options).function)
    return [(row.a, row.b, row.kind, *row.causes) for row in rows if row.kind != "same"]


def test_nan_payloads_differ_under_equal_text(sass2mlir, diff):
    cubin = compile_cubin(SAME_TEXT)
    arguments = cubin, cubin, "--kernel", "same_text_a", "--against", "same_text_b"
    (kernel,) = diff(*arguments)["kernels"]
    (row,) = kernel["instructions"]
    assert row["a"]["text"] == row["b"]["text"]
    assert int(row["a"]["word"], 16) ^ int(row["b"]["word"], 16) == (0x7FC00001 ^ 0x7FC12345) << 32
    assert (row["causes"], kernel["changes"]) == (["bits"], [])
    assert "NaN payload: 0x7fc00001 -> 0x7fc12345" in sass2mlir("diff", *arguments).out


@pytest.mark.parametrize("line", ["FFMA R0, R1, R2, R3", "@P0 BRA `end", "LDG.E R2, desc[UR4][R8.64]", "NOP"])
def test_each_bit_of_a_word_is_a_difference_of_that_instruction(line):
    function = assemble(f"MOV R1, R2; {line}; MOV R3, R4; MOV R5, R6; end: EXIT").function
    for bit in range(128):
        text = (int.from_bytes(function.text, "little") ^ 1 << 128 + bit).to_bytes(
            len(function.text), "little"
        )
        (row,) = (row for row in rows_of(function, replace(function, text=text)) if row.kind != "same")
        assert (row.a, row.b) == (1, 1)
        assert ("control" in row.causes) == (bit in (102, 103) or 105 <= bit <= 125)


def test_what_the_text_hides_is_spelled_out():
    def notes(bit):
        old = assemble("FADD R0, R1, R2 {yields=1}; EXIT").function
        text = (int.from_bytes(old.text, "little") ^ 1 << bit).to_bytes(len(old.text), "little")
        return rows_of(old, replace(old, text=text))[0].notes

    assert notes(122) == ("the reuse bits under a yield, a group code: 0 -> 1",)
    assert notes(100) == ("ignored bits: 100",)


LOOP = "MOV R0, RZ; top: {}FADD R0, R0, R1; @P1 BRA `end; {}FMUL R2, R0, R0; @P0 BRA `top; {}end: EXIT"


@pytest.mark.parametrize(("slot", "index"), [(0, 1), (1, 3), (2, 5)])
def test_an_insertion_changes_no_branch(slot, index):
    plain, longer = LOOP.format("", "", ""), LOOP.format(*("IABS R7, R7; " * (n == slot) for n in range(3)))
    assert differences(plain, longer) == [(None, index, "added")]
    assert differences(longer, plain) == [(index, None, "removed")]


def test_a_branch_with_equal_bits_differs_if_it_lands_elsewhere():
    old = "@P0 BRA `x; MOV R1, R2; x: MOV R3, R4; EXIT"
    new = "@P0 BRA `x; IABS R7, R7; x: MOV R1, R2; MOV R3, R4; EXIT"
    assert differences(old, new) == [(0, 0, "changed", "target"), (None, 1, "added")]


def test_a_jump_table_with_its_entries_exchanged_differs():
    source = "LDC R4, c[0x2][R0]; jump: BRX R4 `start; a: MOV R1, R2; EXIT; b: MOV R3, R4; EXIT"
    old, new = (assemble(source, tables={"jump": order}).function for order in ("ab", "ba"))
    (row,) = (row for row in rows_of(old, new) if row.causes)
    assert (row.a, row.notes) == (1, ("jump table: 0x20 0x40 -> 0x40 0x20",))


def test_an_instruction_that_moves_is_told_from_one_that_is_new():
    old = "IABS R7, R7; MOV R1, R2; MOV R3, R4; EXIT"
    new = "MOV R1, R2; MOV R3, R4; IABS R7, R7; IABS R8, R8; EXIT"
    assert differences(old, new) == [(0, None, "moved"), (None, 2, "moved"), (None, 3, "added")]


def test_one_equal_word_does_not_misalign_renamed_code():
    old = "MOV R1, R2; FADD R3, R1, R1; FMUL R4, R3, R3; IABS R5, R4; MOV R6, R5; EXIT"
    new = "MOV R7, R8; FADD R9, R7, R7; FMUL R0, R9, R9; IABS R2, R0; MOV R1, R2; EXIT"
    assert differences(old, new) == [(at, at, "changed", "operation") for at in range(5)]


@pytest.mark.parametrize("most_cells", [1 << 30, 0])
def test_random_edits_are_recovered(monkeypatch, most_cells):
    monkeypatch.setattr(alignment, "_MOST_CELLS", most_cells)
    chance = random.Random(7)
    for _ in range(20):
        lines = [f"{chance.choice(['FADD', 'FMUL'])} R{n}, R{chance.randrange(4)}, R1" for n in range(60)]
        gone, new = (set(chance.sample(range(start, 60, 8), 3)) for start in (0, 4))
        edited = [
            each
            for n, line in enumerate(lines)
            for each in ["IABS R7, R7"] * (n in new) + [line] * (n not in gone)
        ]
        found = differences(";".join([*lines, "EXIT"]), ";".join([*edited, "EXIT"]))
        assert {a for a, _, kind in found if kind == "removed"} == gone
        assert [edited[b] for _, b, kind in found if kind != "removed"] == ["IABS R7, R7"] * 3


@pytest.mark.parametrize("options", [(), ("-rdc=true",)])
def test_padding_real_code_only_adds_nops(sass2mlir, diff, tmp_path, options):
    """Calls, return addresses, jump tables, relocations and attributes all move."""
    cubin, padded = compile_cubin(KERNELS / "control_flow.cu", *options), tmp_path / "padded.cubin"
    assert sass2mlir("rewrite", cubin, "-o", padded, "--passes", "pad{every=9}").status == 0
    document = diff(cubin, padded)
    rows = [
        row for kernel in document["kernels"] for row in kernel["instructions"] if row["kind"] != "control"
    ]
    assert len(rows) > 50
    assert {(row["kind"], row["b"]["text"]) for row in rows} == {("added", "NOP")}
    assert not document["outside"]
    assert not [change for kernel in document["kernels"] for change in kernel["changes"]]


def test_the_listing_with_all_its_context_holds_both_disassemblies(sass2mlir, unfused):
    fused = compile_cubin(KERNELS / "workloads.cu")
    lines = sass2mlir("diff", unfused, fused, "--kernel", "scale_shift", "-U", 999).out.splitlines()
    for cubin, signs, column in ((unfused, "- ~", slice(2, 6)), (fused, "+ ~", slice(7, 11))):
        own = [
            (each[column], each[13:].partition("//")[0])
            for each in lines
            if "//" in each and each[0] in signs
        ]
        listed = sass2mlir("disasm", cubin, "--kernel", "scale_shift").out.splitlines()[1:]
        expected = [(each[4:8], each[12:].rstrip(";")) for each in listed if each and "NOP" not in each]
        assert [at for at, _ in own] == [at for at, _ in expected]
        if cubin is fused:  # a line that both have is shown as B has it
            assert [text.strip() for _, text in own] == [text.strip() for _, text in expected]


def test_context_is_limited_and_near_changes_share_a_hunk(sass2mlir, tmp_path, unfused):
    cubin = read_cubin(unfused)
    (function,) = (each for each in cubin.functions if each.name == "sgemm")
    text = bytearray(function.text)
    for index in (20, 24, 40):
        text[16 * index + 13] ^= 2  # the stall
    (edited := tmp_path / "edited.cubin").write_bytes(cubin.assemble([replace(function, text=bytes(text))]))
    lines = sass2mlir("diff", unfused, edited, "-U", 2).out.splitlines()
    assert "".join(line[0] for line in lines if "//" in line or line.startswith("@")) == "@  ~   ~  @  ~  "
    assert "//" not in sass2mlir("diff", unfused, edited, "--summary").out
