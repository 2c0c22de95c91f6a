import re

import pytest

from sass2mlir.binary.attributes import indirect_branches
from sass2mlir.binary.cubin import read_cubin
from sass2mlir.errors import RefusalError
from sass2mlir.isa.operation import Kind
from sass2mlir.kernel.flow import control_flow
from sass2mlir.kernel.load import decode_kernel
from sass2mlir.kernel.references import references, require_movable
from tests.support.assemble import assemble
from tools.toolchain import KERNELS, NVDISASM, compile_cubin, output_of

CALLEE = "f: RET.REL.NODEC R4 `start"
SWITCH = "LDC R4, c[0x2][R0+{}]; j: BRX R4 `start; a: NOP; b: EXIT"


def successors(source, **options):
    return [block.successors for block in assemble(source, **options).analysis(control_flow).blocks]


def kernels_of(cubin):
    return {function.name: decode_kernel(function) for function in read_cubin(cubin).functions}


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("@P0 EXIT; EXIT P1; EXIT; a: BRA `a; NOP", [(1,), (2,), (), (3,), ()]),
        ("BRA P1, `a; BRA.DIV UR4, `a; BRA `a; a: EXIT", [(3, 1), (3, 2), (3,), ()]),
        ("BSSY B0, `a; @P0 BREAK B0; BSYNC B0; a: EXIT", [(1,), ()]),
        ("WARPSYNC.COLLECTIVE R2, `a; ENDCOLLECTIVE; a: EXIT", [(1,), ()]),
        ("@P0 BPT.TRAP 0x1; BPT.TRAP 0x1; EXIT", [(1,), (), ()]),
        ("LEPC R20, `a; CALL.ABS.NOINC R2; a: EXIT", [(1,), ()]),
        (".word 0xfff; EXIT", [(1,), ()]),
        ("a: @P0 CALL.REL.NOINC `b; BRA `a; b: EXIT", [(2, 1), (0,), ()]),
        (
            f"MOV R4, `a; CALL.REL.NOINC `f; a: MOV R4, `b; CALL.REL.NOINC `f; b: EXIT; {CALLEE}",
            [(3,), (3,), (), (1, 2)],
        ),
        (
            "MOV R4, `a; CALL.REL.NOINC `f; a: EXIT; f: CALL.REL.NOINC `g; EXIT; g: RET.REL.NODEC R4 `start",
            [(2,), (), (4,), (), (1,)],
        ),
    ],
)
def test_edges(source, expected):
    assert successors(source) == expected


@pytest.mark.parametrize(
    ("source", "address"),
    [
        (f"MOV R5, `a; MOV R4, `a; MOV R6, `a; CALL.REL.NOINC `f; a: STS [R6], R6; EXIT; {CALLEE}", 1),
        (f"UMOV UR4, `a; IMAD.U32 R4, RZ, RZ, UR4; CALL.REL.NOINC `f; a: EXIT; {CALLEE}", 0),
        ("CALL.REL.NOINC `f; a: EXIT; f: MOV R4, `a; RET.REL.NODEC R4 `start", 2),
        (
            """MOV R4, `a; CALL.REL.NOINC `f; a: EXIT
            f: VIADD R1, R1, 0xfffffff0; STL.64 [R1+0x8], R4; MOV R4, RZ; STL [R1+0x4], R4
            IADD3 R1, R1, 0x8, RZ; LDL R6, [R1]; IADD3 R1, R1, 0x8, RZ; RET.REL.NODEC R6 `start""",
            0,
        ),
        (
            f"""MOV R4, `a; CALL.REL.NOINC `f; a: @P0 MOV R4, R8; @P1 MOV R4, R9; @P0 BRA `b; @!P0 MOV R4, R7
            b: STS [R2], R4; EXIT; {CALLEE}""",
            0,
        ),
    ],
)
def test_only_the_constant_that_reaches_the_ret_is_a_return_address(source, address):
    kernel = assemble(source)
    targets = kernel.analysis(references).targets
    assert [at for at in targets if "MOV" in kernel.instructions[at].operation.opcode] == [address]
    require_movable(kernel)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (f"MOV R6, `a; LDS R4, [R2]; CALL.REL.NOINC `f; a: EXIT; {CALLEE}", "cannot be traced"),
        (f"MOV R4, `a; IADD3 R4, R4, 0x10, RZ; CALL.REL.NOINC `f; a: EXIT; {CALLEE}", "cannot be traced"),
        (f"@P0 MOV R4, `a; CALL.REL.NOINC `f; a: EXIT; {CALLEE}", "nothing sets"),
        (f"MOV R6, `a; MOV R4, `f; CALL.REL.NOINC `f; a: EXIT; {CALLEE}", "not to its next"),
        (f"LDS R4, [R2]; CALL.REL.NOINC `f; EXIT; {CALLEE}", "without a call"),
        ("MOV R4, `a; CALL.REL.NOINC `f; a: EXIT; f: RET.REL.NODEC R4 `a", "does not count from the start"),
        ("BRA `end; EXIT; end:", "not an instruction"),
        ("@P0 EXIT", "past the end"),
        (SWITCH.format("0x0"), "does not list"),
    ],
)
def test_what_is_not_understood_is_refused(source, words):
    with pytest.raises(RefusalError, match=words) as refusal:
        successors(source)
    assert refusal.value.offsets


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (f"MOV R4, `a; STS [R2], R4; CALL.REL.NOINC `f; a: EXIT; {CALLEE}", "ordinary value"),
        (
            f"MOV R4, `a; MOV R6, R4; CALL.REL.NOINC `f; a: @P0 MOV R6, RZ; STS [R2], R6; EXIT; {CALLEE}",
            "ordinary value",
        ),
        (
            "MOV R4, `a; CALL.REL.NOINC `f; a: EXIT; f: FADD R0, R4, R4; RET.REL.NODEC R4 `start",
            "ordinary value",
        ),
        ("LEPC R2, `a; a: EXIT", "program counter"),
        (".word 0xfff; EXIT", "not understood"),
    ],
)
def test_a_known_graph_may_still_forbid_moving_code(source, words):
    kernel = assemble(source)
    assert kernel.analysis(control_flow).order
    with pytest.raises(RefusalError, match=words):
        require_movable(kernel)


def test_a_jump_table_must_agree_with_its_attribute():
    tables = {"j": ["b", "a", "b"]}
    named = assemble(SWITCH.format("0x0"), tables=tables).analysis(references)
    assert (named.tables, named.table_offsets, named.anchored) == ({1: (3, 2, 3)}, {1: 0}, {1})
    assert successors(SWITCH.format("-0x8000"), tables=tables) == [(2, 1), (2,), ()]  # as nvlink leaves it
    with pytest.raises(RefusalError, match="disagrees"):
        successors(SWITCH.format("0x4"), tables=tables)
    with pytest.raises(RefusalError, match="cannot be traced"):
        successors(SWITCH.format("0x0").replace("c[0x2]", "c[0x3]"), tables=tables)


@pytest.mark.parametrize("abi", [7, 8])
@pytest.mark.parametrize("options", [(), ("-rdc=true",)])
def test_every_way_that_ptxas_names_a_position(abi, options):
    kernels = kernels_of(compile_cubin(KERNELS / "control_flow.cu", *options, abi=abi))
    for kernel in kernels.values():
        flow, named = kernel.analysis(control_flow), kernel.analysis(references)
        starts = {block.start for block in flow.blocks}
        assert starts >= {*named.targets.values(), *named.relocated.values()}.union(*named.tables.values())
        sites = {*named.targets.values(), *named.relocated.values()}
        calls = [at for at, (operation, _, _) in enumerate(kernel.instructions) if operation.opcode == "CALL"]
        assert sites >= {
            call + 1
            for call in calls
            if kernel.instructions[call].operation.operands[-1].kind is Kind.INTEGER
        }
        declared = indirect_branches(kernel.function)
        assert {16 * at: sorted(16 * to for to in table) for at, table in named.tables.items()} == {
            offset: sorted(targets) for offset, targets in declared.items()
        }
    tabled = {
        name
        for name, kernel in kernels.items()
        if any("pointer" in pin.reason for pin in kernel.analysis(references).pins)
    }
    assert tabled == (set() if options else {"k_fp", "k_fp2", "k_virt"})


def test_recursion_returns_to_all_three_sites():
    kernel = kernels_of(compile_cubin(KERNELS / "control_flow.cu"))["k_rec"]
    flow, opcodes = (
        kernel.analysis(control_flow),
        [operation.opcode for operation, _, _ in kernel.instructions],
    )
    sites = [flow.blocks[block].start for block in flow.blocks[flow.block_of[opcodes.index("RET")]].jumps]
    assert sites == [index + 1 for index, opcode in enumerate(opcodes) if opcode == "CALL"]
    assert len(sites) == 3


def test_targets_agree_with_nvdisasms_labels():
    cubin = compile_cubin(KERNELS / "control_flow.cu")
    kernels, compared = kernels_of(cubin), 0
    for name, listing in re.findall(
        r"\n\.text\.(\w+):(.*?)(?=\n//-----|\Z)", output_of(NVDISASM, "-c", cubin), re.S
    ):
        labels = {
            label: int(at, 16) // 16
            for label, at in re.findall(r"^(\S+):(?=[^/]*/\*(\w{4})\*/)", listing, re.M)
        }
        uses = re.findall(
            r"/\*(\w{4})\*/[^;]*?(?:BRA|BSSY|LEPC|COLLECTIVE|NOINC)[^;R]*(?:U?R\d+, )?`\((\S+)\)", listing
        )
        targets = kernels[name].analysis(references).targets
        fields = {
            at: to for at, to in targets.items() if kernels[name].instructions[at].operation.opcode != "MOV"
        }
        assert fields == {int(at, 16) // 16: labels[label] for at, label in uses}
        compared += len(uses)
    assert compared > 50
