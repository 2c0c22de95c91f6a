"""Registers in the metadata: those that follow their operand, those that must stay, and the count."""

import dataclasses
import re
import struct

import pytest

from sass2mlir.binary.attributes import SIZED, Id, pack_words
from sass2mlir.binary.cubin import Cubin, read_cubin
from sass2mlir.binary.frames import frame_registers
from sass2mlir.binary.function import Attribute
from sass2mlir.emit.emitter import emit
from sass2mlir.isa import codec
from sass2mlir.isa.registers import NAME_OF, REGISTER_NAMED, registers_in
from sass2mlir.kernel.load import decode_kernel
from sass2mlir.kernel.named import named_reads, named_registers
from tests.support.assemble import assemble
from tests.support.intents import judged, rearranged, replacing
from tests.support.routines import compiled
from tools.toolchain import CUOBJDUMP, KERNELS, compile_cubin, output_of

DIVIDE = 'extern "C" __global__ void k(float* x) { x[0] = x[1] / x[2]; }'
MASKED = "MOV R4, 0x3; MOV R5, 0x1; WARPSYNC R4; MOV R6, R5; SHFL.IDX PT, R7, R6, RZ, RZ; MOV R4, R7; EXIT"


def renamed(kernel, **names):
    mapping = {REGISTER_NAMED[old]: REGISTER_NAMED[new] for old, new in names.items()}
    intent, steps = rearranged(kernel), []
    for step in intent.steps:
        old = step.operation.operands
        new = tuple(o._replace(registers=tuple(mapping.get(r, r) for r in o.registers)) for o in old)
        changed = {"operation": codec.rebuild(step.operation, operands=new), "word": None}
        steps.append(step if new == old else step._replace(**changed))
    return dataclasses.replace(intent, steps=tuple(steps))


def with_attributes(source, **payloads):
    attributes = tuple(Attribute(SIZED, Id[name], pack_words(words)) for name, words in payloads.items())
    return assemble(source, attributes=attributes)


def masked():
    return with_attributes(MASKED, COOP_GROUP_MASK_REGIDS=[0x5000004], COOP_GROUP_INSTR_OFFSETS=[0x40])


def names(masks):
    return {index: " ".join(NAME_OF[r] for r in registers_in(mask)) for index, mask in masks.items()}


def test_mbarrier_entries_follow_their_address(tmp_path):
    path = compile_cubin(KERNELS / "mbar_pipeline.cu")
    cubin = read_cubin(path)
    kernels = list(map(decode_kernel, cubin.functions))
    intents = [renamed(kernel, R10="R60", UR8="UR40") for kernel in kernels]
    (tmp_path / "new").write_bytes(cubin.assemble(map(emit, kernels, intents)))
    old, new = (
        re.findall(r"\((R\d+) \+ (UR\d+)", output_of(CUOBJDUMP, "-elf", p)) for p in (path, tmp_path / "new")
    )
    assert {"R10", "UR8"} <= {name for address in old for name in address}
    assert new == [
        tuple({"R10": "R60", "UR8": "UR40"}.get(name, name) for name in address) for address in old
    ]
    assert [judged(*edit).outcome for edit in zip(kernels, intents, strict=True)] == ["proved"] * len(kernels)
    assert "MBARRIER" in judged(kernels[0], intents[0], attributes=kernels[0].function.attributes).reason
    assert not any(map(named_registers, kernels))


def test_a_widened_load_may_be_renamed():
    kernel = with_attributes("LDS.128 R4, [R2]; EXIT", UNUSED_LOAD_BYTE_OFFSET=[0, 0xFFF])
    assert not named_registers(kernel)
    assert judged(kernel, renamed(kernel, R4="R8", R2="R3")).outcome == "proved"


def test_a_lane_mask_is_named_from_its_write_to_its_mark():
    assert names(named_reads(masked())) == {4: "R4"}
    assert names(named_registers(masked())) == dict.fromkeys(range(5), "R4")


def test_a_named_register_is_traced_through_guards_and_loops():
    source = "MOV R4, RZ; MOV R4, 0x2; @P0 MOV R4, 0x6; l: LD.E R8, [R2]; MOV R9, R8; @P1 BRA `l; EXIT"
    kernel = with_attributes(source, ATOM16_EMUL_INSTR_REG_MAP=[0x30, 4])
    assert names(named_registers(kernel)) == dict.fromkeys(range(1, 6), "R4")
    assert judged(kernel, renamed(kernel, R2="R6", R8="R10")).outcome == "proved"
    assert judged(kernel, renamed(kernel, R9="R4")).outcome == "violated"


def test_the_address_of_a_marked_nop_must_stay():
    kernel = with_attributes("UMOV UR5, 0x8; NOP; EXIT", MBARRIER_INSTR_OFFSETS=[0x10, 255, 0, 0x50107])
    assert names(named_registers(kernel)) == {0: "UR5", 1: "UR5"}
    assert "names UR5" in judged(kernel, renamed(kernel, UR5="UR6")).reason


def test_layout_holds_a_lane_mask_to_its_value():
    kernel = masked()
    assert judged(kernel, renamed(kernel, R5="R9", R6="R8")).outcome == "proved"
    overtaken = rearranged(kernel, lambda block: [{4: 5, 5: 4}.get(index, index) for index in block])
    for intent in (renamed(kernel, R4="R9"), renamed(kernel, R6="R4"), replacing(kernel, 0), overtaken):
        assert "names R4 here" in judged(kernel, intent).reason


@pytest.mark.parametrize("abi", [7, 8])
def test_a_return_address_stays_where_the_unwinder_looks(abi):
    kernel = decode_kernel(read_cubin(compile_cubin(DIVIDE, abi=abi)).functions[0])
    callee = max(kernel.function.frames)
    named = named_registers(kernel)
    assert set(named) == set(range(callee.offset // 16, (callee.offset + callee.size) // 16))
    returns = next(op for op, _, _ in kernel.instructions if op.opcode == "RET").effects.reads[0]
    assert returns in frame_registers(callee)
    for register in registers_in(named[callee.offset // 16]):
        assert ".debug_frame names" in judged(kernel, renamed(kernel, **{NAME_OF[register]: "R60"})).reason


def test_saved_registers_are_named():
    kernel = compiled("control_flow.cu")["k_rec"]
    saved = [
        (i, op.effects.reads[-1]) for i, (op, _, _) in enumerate(kernel.instructions) if op.opcode == "STL"
    ]
    named = named_registers(kernel)
    assert len(saved) > 3 and all(named[index] >> register & 1 for index, register in saved)


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: compiled("control_flow.cu", "-G")["k_switch"], "-G build"),
        (lambda: with_attributes(MASKED, INSTR_REG_MAP=[0, 1, 2]), "INSTR_REG_MAP"),
        (lambda: with_attributes(MASKED, ATOM16_EMUL_INSTR_REG_MAP=[0, 0x10004]), "kind of register"),
    ],
)
def test_what_is_not_understood_forbids_all_renaming(make, reason):
    kernel = make()
    named = named_registers(kernel)
    assert len(named) == len(kernel.instructions) and named[0].bit_count() > 300
    verdict = judged(kernel, renamed(kernel, R4="R60"))
    assert verdict.outcome == "unknown" and reason in verdict.reason


@pytest.mark.parametrize(("abi", "in_header"), [(7, False), (7, True), (8, False)])
def test_the_count_is_set_wherever_it_is_kept(abi, in_header, tmp_path):
    data = bytearray(compile_cubin(DIVIDE, abi=abi).read_bytes())
    (function,) = Cubin.parse(bytes(data)).functions
    top_of_info = struct.unpack_from("<Q", data, 0x28)[0] + 64 * function.section + 47
    data[top_of_info] = function.register_count * in_header  # as older toolkits write it
    kernel = decode_kernel(function)
    intent = dataclasses.replace(rearranged(kernel), register_count=31)
    (tmp_path / "new").write_bytes(new := Cubin.parse(bytes(data)).assemble([emit(kernel, intent)]))
    assert "REG:31 " in output_of(CUOBJDUMP, "-res-usage", tmp_path / "new")
    assert new[top_of_info] == 31 * in_header
    assert judged(kernel, intent).outcome == "proved"
    assert "asks for 31" in judged(kernel, intent, register_count=function.register_count).reason
