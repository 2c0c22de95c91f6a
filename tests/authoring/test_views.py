import pytest

import sass2mlir as api
from sass2mlir import kernel_pass
from sass2mlir.authoring.spelling import read_instruction
from sass2mlir.isa.render import render_all
from sass2mlir.kernel.load import words_of
from sass2mlir.testing import assemble, check_pass
from tools.toolchain import KERNELS, compile_cubin


def only(binary, pattern):
    (kernel,) = binary.kernels
    ((instruction, _),) = kernel.match(pattern)
    return instruction


def declined(binary):
    return [each["reason"] for each in binary.result.report["kernels"][0]["passes"][0]["declined"]]


@pytest.fixture(scope="module")
def sample():
    return assemble(
        "@!P1 IMAD.SHL.U32 R0, R2, 8, RZ; FMUL R3, -R4, 0.5; FADD R5, R3, R3; IADD3 R6, R0, -4, RZ"
    )


@pytest.mark.parametrize(
    ("pattern", "values"),
    [
        ("IMAD.SHL.U32 {reg}, {}, {int}, RZ", [("R0", "R2", 8)]),
        ("IMAD.U32 {}, {}, 8, {reg}", [("R0", "R2", "RZ")]),  # as the MLIR spells it
        ("IMAD {}, {}, {}, {}", []),
        ("FMUL|FADD {reg}, {}, {}", [("R3", "-R4", "0.5"), ("R5", "R3", "R3")]),
        ("F??? {}, {reg}, {}", [("R5", "R3", "R3")]),
        ("FMUL {}, {}, {float}", [("R3", "-R4", 0.5)]),
        ("FMUL {}, {}, {int}", []),
        ("FMUL {}, {}", []),
        ("IADD3* {}, {}, {int}, RZ", [("R6", "R0", -4)]),
        ("FADD", [()]),
        ("IADD3 R6, {}, 0xfffffffc, RZ ;", [("R0",)]),
        ("FADD | FMUL", [(), ()]),
        ("LDC", [(), (), ()]),  # two of them are LDC.64
    ],
)
def test_patterns(sample, pattern, values):
    assert [each.values for each in sample.kernels[0].match(pattern)] == values


@pytest.mark.parametrize(
    "pattern",
    [
        "@P0 FADD",
        "FADD {x}, R0",
        "FADD R0,, R1",
        "",
        "FDAD",
        "fadd",
        "IMAD.WDIE",
        "FADD {}, ...",
        "FADD {}, R*, {}",
    ],
)
def test_a_pattern_that_could_never_match_is_an_error(sample, pattern):
    with pytest.raises(ValueError, match="pattern"):
        sample.kernels[0].match(pattern)


def test_an_instruction_shows_its_parts_and_its_neighbours_in_the_data_flow(sample):
    shift, product, total = (only(sample, each) for each in ("IMAD.SHL*", "FMUL", "FADD"))
    assert (shift.guard, shift.opcode, shift.modifiers) == ("!P1", "IMAD", ("SHL", "U32"))
    assert (shift.reads, shift.writes) == (("P1", "R2"), ("R0",))
    assert total.producer("R3") == product and total.producer("R0") == shift
    assert total.producer("R4") == product.producer("-R4") and total.producer("0.5") is None
    assert total.same_value("-R4", product) and total.same_value("RZ", product)
    assert not total.same_value("R3", product)
    with pytest.raises(ValueError, match="no register"):
        total.producer("r3")
    assert [each.opcode for each in product.users()] == ["FADD", "STG"]


def test_a_value_that_paths_merge_has_no_producer_and_no_list_of_users():
    binary = assemble("@P0 BRA skip; FMUL R0, R2, R2; skip: FADD R3, R0, R0")
    assert only(binary, "FADD").producer("R0") is None and only(binary, "FMUL").users() is None


def test_a_jump_reads_as_in_disasm_and_any_other_text_reads_back():
    for kernel in api.load(compile_cubin(KERNELS / "workloads.cu"), kernel="s*").kernels:
        listed = dict(render_all(words_of(kernel._lift().source.function)))
        for each in kernel.instructions:
            if each.opcode in ("BRA", "BSSY", "CALL", "RET"):
                assert str(each) == listed[each.offset]
            else:
                assert read_instruction(str(each)) == each._op.operation


def test_only_a_pass_may_edit(sample):
    with pytest.raises(TypeError, match="only by a pass"):
        only(sample, "FADD").erase()


def test_a_replacement_may_be_several_instructions_with_a_scratch_register():
    @kernel_pass
    def times_seven(kernel):
        for imad, (result, x) in kernel.match("IMAD {reg}, {reg}, 7, RZ"):
            scratch = imad.free_registers()[0]
            imad.replace(f"SHF.L.U32 {scratch}, {x}, 3, RZ", f"IADD3 {result}, {scratch}, -{x}, RZ")

    checks = """
        CHECK: {{^}}SHF.L.U32 [[T:R[0-9]+]], R2, 0x3, RZ
        CHECK: @P0 IADD3 R0, [[T]], -R2, RZ
    """
    check_pass(times_seven, assemble("@P0 IMAD R0, R2, 7, RZ"), checks)


def test_a_wide_result_may_come_from_two_instructions():
    @kernel_pass
    def split(kernel):
        for each, _ in kernel.match("IMAD.WIDE.U32 R4, R0, 4, R2"):
            each.replace("LEA R4, P1, R0, R2, 2", "LEA.HI.X R5, R0, R3, RZ, 2, P1")

    check_pass(split, assemble("IMAD.WIDE.U32 R4, R0, 4, R2"), "CHECK: LEA R4\nCHECK-NEXT: LEA.HI.X R5")


def test_a_moved_instruction_gets_the_stalls_that_it_needs(sample):
    @kernel_pass
    def sink(kernel):
        kernel.match("IMAD.SHL*")[0].instruction.move_before(kernel.match("IADD3")[0].instruction)

    check_pass(
        sink, sample, "CHECK: FADD\nCHECK-NEXT: IMAD.SHL{{.*}}stall={{[4-9]|1[0-5]}}\nCHECK-NEXT: IADD3"
    )


def test_a_pass_that_needs_a_policy_contracts_a_pair():
    @kernel_pass(needs="contract")
    def contract(kernel):
        for add, (result, product, addend) in kernel.match("FADD {reg}, {reg}, {reg}"):
            multiply = add.producer(product)
            if add.replace(f"FFMA {result}, {', '.join(multiply.operands[1:])}, {addend}"):
                multiply.erase()

    snippet = assemble("FMUL R0, R2, R3; FADD R5, R0, R4", outputs=["R5"])
    check_pass(contract, snippet, "CHECK-NOT: FMUL\nCHECK: FFMA R5, R2, R3, R4", numerics="contract")
    assert "--numerics contract" in snippet.edit(contract).result.kernels[0].refusals[0]


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        (lambda each: each.replace("FMUL R3, R4"), "`FMUL R3, R4` cannot be encoded"),
        (lambda each: each.move_before(each.users()[-1]), "would leave its block"),
        (lambda each: each.users()[0].move_before(each), "shares a register"),
        (lambda each: each.replace("MOV R7, R4", "FMUL R8, R4, R4"), "still used"),
        (lambda each: each.erase(), "still used"),
        (lambda each: each.insert_before("NOP", "BRA 0x0"), "jumps"),
        (lambda each: each.set_control(stall=14, yields=False), "needs a yield"),
        (lambda each: each.decline("not today"), "not today"),
    ],
)
def test_an_edit_that_cannot_be_made_changes_nothing_and_says_why(sample, edit, reason):
    answers = []
    edited = sample.edit(
        kernel_pass(name="try")(lambda kernel: answers.append(edit(kernel.match("FMUL")[0][0])))
    )
    assert not answers[0] and edited.result.kernels[0].status == "unchanged"
    assert reason in declined(edited)[0]


@pytest.mark.parametrize(
    ("edit", "contract"),
    [
        (lambda each: each.replace("FMUL R3, R4, 0.5"), "equivalence is violated"),
        (lambda each: each.insert_before("MOV R4, RZ"), "predication is violated"),
        (lambda each: each.set_control(stall=1), "completion is violated"),
    ],
)
def test_a_wrong_edit_meets_the_contracts(sample, edit, contract):
    edited = sample.edit(kernel_pass(name="wrong")(lambda kernel: edit(kernel.match("FMUL")[0][0]) and None))
    assert contract in edited.result.kernels[0].refusals[0]
    assert list(map(str, edited.kernels[0].instructions)) == list(map(str, sample.kernels[0].instructions))
