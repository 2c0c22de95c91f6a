"""One small kernel for each thing that the allocator must respect, read off the bytes that it leaves."""

import re

import pytest

from sass2mlir.binary.cubin import read_cubin
from sass2mlir.isa.registers import STACK_POINTER, File
from sass2mlir.kernel.numerics import Grant
from sass2mlir.passes.fma import Fma
from sass2mlir.passes.regalloc import Regalloc
from sass2mlir.passes.rename import Rename
from tests.codegen.programs import accepted, attempt, timed
from tools.toolchain import CUOBJDUMP, KERNELS, compile_cubin, output_of

THREAD = "S2R R0, SR_TID.X"


def renamings(source, count, seeds=6):
    kernel = timed(f"{THREAD}; {source}", register_count=count)
    return [accepted(kernel, Rename(seed)) for seed in range(seeds)]


def effects(kernel, opcode):
    return [operation.effects for operation, _, _ in kernel.instructions if operation.opcode == opcode]


def loads(first, count):
    return "; ".join(f"LDS.128 R{number}, [R0]" for number in range(first, first + count, 4))


def stores(first, count):
    return "; ".join(f"STS.128 [R0], R{number}" for number in range(first, first + count, 4))


def test_tuples_move_whole_and_stay_aligned():
    firsts = set()
    for kernel in renamings("LDS.128 R4, [R0]; DADD R8, R6, R4; STS [R0], R9; STS [R0], R5; EXIT", 32):
        (load,), (add,) = effects(kernel, "LDS"), effects(kernel, "DADD")
        first = load.writes[0]
        assert first % 4 == add.writes[0] % 2 == 0
        assert add.reads == (first + 2, first + 3, first, first + 1)
        assert [store.reads[1] for store in effects(kernel, "STS")] == [add.writes[1], first + 1]
        firsts.add(first)
    assert len(firsts) > 2


def test_each_operand_of_a_dmma_is_aligned_to_its_width():
    source = f"{loads(8, 32)}; DMMA.16x8x16 R8, R16, R32, R8; {stores(8, 8)}; EXIT"
    tuples = {use for kernel in renamings(source, 128) for use in effects(kernel, "DMMA")[0].uses}
    assert len(tuples) > 6 and all(first % width == 0 for first, width, _ in tuples)


def test_a_result_that_may_come_early_keeps_off_its_sources():
    source = f"{loads(4, 8)}; IMMA.16816.S8.S8 R12, R4.ROW, R6.COL, R8; {stores(12, 4)}; EXIT"
    for kernel in renamings(source, 18):
        (product,) = effects(kernel, "IMMA")
        assert not product.read_mask & product.write_mask


def test_a_guarded_write_goes_where_the_old_value_is():
    source = "MOV R4, 0x1; ISETP.NE.AND P0, PT, R0, RZ, PT; @P0 MOV R4, 0x2; STS [R0], R4; EXIT"
    places = [{move.writes for move in effects(kernel, "MOV")} for kernel in renamings(source, 32)]
    assert {len(each) for each in places} == {1} and len(set.union(*places)) > 2


def test_a_wgmma_keeps_its_whole_span_and_its_operands_until_it_is_retired():
    source = f"""ULDC.64 UR6, c[0x0][0x210]; {loads(4, 20)}; WARPGROUP.ARRIVE
        HGMMA.64x32x16.F32 R8, R4, gdesc[UR4], R8, gsb0
        {"; ".join(["IADD3 R2, R0, 0x1, RZ; STS [R0], R2"] * 6)}
        WARPGROUP.DEPBAR.LE gsb0, 0x0; STS [R0], R9; EXIT"""
    firsts = set()
    for kernel in renamings(source, 40):
        (product,) = effects(kernel, "HGMMA")
        first = product.writes[0]
        assert first % 8 == 0 and product.writes == product.reads[-16:] == tuple(range(first, first + 16))
        assert not any(add.write_mask & product.read_mask for add in effects(kernel, "IADD3"))
        firsts.add(first)
    assert len(firsts) > 1


def test_a_callee_agrees_with_both_callers_and_spares_what_they_keep():
    source = """LDS R8, [R0]; MOV R4, `one; CALL.REL.NOINC `callee
        one: I2FP.F32.U32 R9, R0; LDS R8, [R6]; MOV R4, `two; CALL.REL.NOINC `callee
        two: STS [R6], R9; EXIT
        callee: FMUL R7, R8, R8; FADD R6, R7, R7; MOV R5, 0x0; RET.REL.NODEC R4 `start"""
    arguments = set()
    for kernel in renamings(source, 12):
        (kept,), (square,), (double,) = (effects(kernel, name) for name in ("I2FP", "FMUL", "FADD"))
        assert {load.writes[0] for load in effects(kernel, "LDS")} == set(square.reads)
        assert kept.writes not in (square.writes, double.writes)
        arguments.add(square.reads)
    assert len(arguments) > 1


def test_a_call_out_of_view_pins_every_register_and_the_count():
    source = f"{THREAD}; MOV R4, R0; CALL.ABS.NOINC 0x0; STS [R0], R4; EXIT"
    kernel = timed(source, register_count=40)
    assert effects(accepted(kernel, Rename()), "MOV") == effects(kernel, "MOV")
    assert "also sizes a callee" in attempt(kernel, Regalloc(max=32))[1].refusal.reason


def test_r1_stays_the_stack_pointer_even_where_a_register_is_wanting():
    source = f"{THREAD}; LDS R20, [R0]; LDS R21, [R0+0x4]; STS [R0], R20; STS [R0], R21; EXIT"
    kernel = timed(source, register_count=24)
    snug = accepted(kernel, Regalloc(max=6))
    assert [op.opcode for op, _, _ in snug.instructions if STACK_POINTER in op.effects.writes] == ["LDC"]
    assert "within 5 registers" in attempt(kernel, Regalloc(max=5))[1].refusal.reason


def test_each_role_is_renamed_within_its_own_limit():
    source = f"""ISETP.GT.AND P0, PT, R0, 0x7f, PT; @P0 BRA `consumer
        {"; ".join(f"LDC R{n}, c[0x0][0x210]; POPC R{n}, R{n}" for n in range(4, 8))}
        USETMAXREG.DEALLOC.CTAPOOL 0x18; {"; ".join(f"STS [R0], R{n}" for n in range(4, 8))}; EXIT
        consumer: USETMAXREG.TRY_ALLOC.CTAPOOL UP0, 0xf0; PLOP3.LUT P0, PT, PT, PT, UP0, 0x80, 0x0
        @!P0 BRA `consumer; {loads(4, 32)}; {stores(4, 32)}; EXIT"""
    kernels = renamings(source, 168)
    assert 168 < max(load.writes[-1] for kernel in kernels for load in effects(kernel, "LDS")) < 238
    for kernel in kernels:
        assert kernel.function.register_count == 168
        assert max(count.writes[0] for count in effects(kernel, "POPC")) < 22


@pytest.mark.parametrize("abi", [7, 8])
def test_cuobjdump_reads_the_lower_count(abi, sass2mlir, tmp_path):
    source, out = compile_cubin(KERNELS / "workloads.cu", abi=abi), tmp_path / "out.cubin"
    (declared,) = (f.register_count for f in read_cubin(source).functions if f.name == "nbody")
    passes = f"regalloc{{max={declared - 2} effort=0}}"
    assert (
        sass2mlir("rewrite", source, "-o", out, "--kernel", "nbody", "--passes", passes, "--strict").status
        == 0
    )
    usage = re.search(r"nbody:\s+REG:(\d+)", output_of(CUOBJDUMP, "-res-usage", out))
    named = re.findall(r"\bR(\d+)", output_of(CUOBJDUMP, "-sass", "-fun", "nbody", out))
    assert max(map(int, named)) + 3 <= int(usage[1]) == declared - 2


def test_copies_free_the_tuples_of_which_one_word_lives_on():
    quads = range(4, 28, 4)
    reading = "; ".join(f"LDS.128 R{n}, [R0]; STS [R{n + 1}], R{n + 2}; STS [R0], R{n + 3}" for n in quads)
    kernel = timed(
        f"{THREAD}; {reading}; {'; '.join(f'STS [R0], R{n}' for n in quads)}; EXIT", register_count=30
    )
    assert not effects(accepted(kernel, Regalloc(max=30)), "MOV")
    snug = accepted(kernel, Regalloc(max=18))
    assert snug.function.register_count == 18
    assert all(move.reads[0] % 4 == 0 for move in effects(snug, "MOV")) and len(effects(snug, "MOV")) >= 3


def test_a_register_that_cannot_be_renamed_is_named_in_the_refusal():
    kernel = timed(f"{THREAD}; STS [R0], R20; EXIT", register_count=24)  # read before anything writes it
    assert "R20 holds a value that cannot be renamed" in attempt(kernel, Regalloc(max=16))[1].refusal.reason


@pytest.mark.parametrize(
    ("between", "factor"),
    [
        ("MOV R2, 0x1; IADD3 R4, R2, R4, RZ", "R3"),
        ("ULDC UR4, c[0x0][0x214]; LDS R4, [UR4]", "UR4"),
        ("LDS R2, [R0+0x8]; STS [R2], R4; LDS R8, [R2]; STS [R2], R8", "R3"),
    ],
)
def test_fma_renames_what_overwrote_an_operand(between, factor):
    source = f"""{THREAD}; ULDC UR4, c[0x0][0x210]; LDS.64 R2, [R0]; LDS R4, [R0+0xc]
        FMUL R6, R2, {factor}; {between}; FADD R8, R6, R4; STS [R0], R8; EXIT"""
    kernel, numerics = timed(source, register_count=16), frozenset([Grant.CONTRACT])
    assert attempt(kernel, Fma(rename=0), numerics=numerics)[1].status == "unchanged"
    fused = accepted(kernel, Fma(), numerics=numerics)
    assert (
        not effects(fused, "FMUL")
        and effects(fused, "FFMA")[0].reads[0] == effects(fused, "LDS")[0].writes[0]
    )
    assert effects(fused, "FFMA")[0].read_mask & File.UR.mask == (factor == "UR4") << File.UR(4)
