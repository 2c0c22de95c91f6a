import difflib
import random
from dataclasses import replace

import pytest

from sass2mlir.binary.cubin import read_cubin
from sass2mlir.binary.function import Relocation
from sass2mlir.contracts import equivalence
from sass2mlir.contracts.verdict import Edit, Subject
from sass2mlir.errors import RefusalError
from sass2mlir.isa import codec
from sass2mlir.isa.operation import ALWAYS, EncodingError, Kind
from sass2mlir.isa.registers import CONSTANT_REGISTERS, FILE_OF, File
from sass2mlir.isa.text import parse, spell
from sass2mlir.isa.traits import Trait, traits_of
from sass2mlir.kernel.flow import control_flow
from sass2mlir.kernel.intent import Intent, Step
from sass2mlir.kernel.load import decode_kernel
from sass2mlir.kernel.numerics import EXACT, Grant
from tests.support.assemble import assemble
from tools.toolchain import KERNELS, compile_cubin

CONTRACT = frozenset((Grant.CONTRACT,))
STORE, STORE64 = "STS [R20], R0; EXIT", "STS.64 [R20], R0; EXIT"


def judge(original, candidate, numerics=EXACT, starts=None, origins=None):
    """By default, the two kernels' blocks correspond in order."""
    before = [block.start for block in original.analysis(control_flow).blocks]
    if starts is None:
        after = [block.start for block in candidate.analysis(control_flow).blocks]
        starts = dict(zip(before, after, strict=True))
    origins = origins or _origins(original, candidate)
    steps = tuple(
        Step(operation, control, None, origins.get(index), None, (), (), ())
        for index, (operation, control, _) in enumerate(candidate.instructions)
    )
    return equivalence.check(Subject(candidate, Edit(original, Intent(steps, (), (), {}, starts), numerics)))


def _origins(original, candidate):
    opcodes = (
        [operation.opcode for operation, _, _ in kernel.instructions] for kernel in (original, candidate)
    )
    runs = difflib.SequenceMatcher(None, *opcodes, autojunk=False).get_matching_blocks()
    return {new + step: old + step for old, new, size in runs for step in range(size)}


def compare(before, after, numerics=EXACT, ending=STORE, **options):
    return judge(
        assemble(f"{before}; {ending}", **options), assemble(f"{after}; {ending}", **options), numerics
    )


LOOP = """MOV {0}, RZ; loop: IADD3 {0}, {0}, R4, RZ; ISETP.LT.AND P0, PT, {0}, R5, PT
    @P0 BRA `loop; FADD R0, {0}, R6"""
SWAP = "loop: MOV R7, R2; MOV R2, R3; MOV R3, R4; MOV R4, R7; @P0 BRA `loop; FADD R0, R2, R2"
CALL = (
    "MOV R4, `back; CALL.REL.NOINC `f; back: STS [R2], R0; EXIT; f: FADD R0, R0, R0; RET.REL.NODEC R4 `start"
)

EQUAL = {
    "a NOP": ("FADD R0, R2, R3", "NOP; FADD R0, R2, R3; NOP", ()),
    "dead code": ("FMUL R9, R2, R2; FADD R0, R2, R3", "FADD R0, R2, R3", ()),
    "dead code in a loop": ("a: NOP; IADD3 R9, R9, 0x1, RZ; @P0 BRA `a", "a: NOP; @P0 BRA `a", ()),
    "a dead load": ("LDL R9, [R2]; FADD R0, R2, R3", "FADD R0, R2, R3", ("dead load",)),
    "reordered loads": (
        "LDL R4, [R2]; LDL R5, [R3]; FADD R0, R4, R5",
        "LDL R5, [R3]; LDL R4, [R2]; FADD R0, R4, R5",
        (),
    ),
    "renaming round a loop": (LOOP.format("R8"), LOOP.format("R9"), ()),
    "hoisting": ("@P0 BRA `a; NOP; a: FADD R0, R2, R3", "FADD R0, R2, R3; @P0 BRA `a; NOP; a: NOP", ()),
    "a guarded temporary": (
        "@P0 FMUL R8, R2, R2; @P0 FADD R0, R8, R3",
        "@P0 FMUL R9, R2, R2; @P0 FADD R0, R9, R3",
        (),
    ),
    "opposite guards": (
        "@P0 FMUL R8, R2, R2; @!P0 FADD R8, R2, R2; FADD R0, R8, R3",
        "@!P0 FADD R9, R2, R2; @P0 FMUL R9, R2, R2; FADD R0, R9, R3",
        (),
    ),
    "an overwritten guarded value, by z3": (
        "@P0 FMUL R0, R2, R2; @P1 FMUL R0, R3, R3; @P0 FMUL R0, R4, R4",
        "@P1 FMUL R0, R3, R3; @P0 FMUL R0, R4, R4",
        ("meanings",),
    ),
    "a copy": ("MOV R8, R2; MUFU.EX2 R0, R8", "MUFU.EX2 R0, R2", ("copy",)),
    "another way to copy": (
        "HFMA2.MMA R0, -RZ, RZ, 1.875, 0",
        "IMAD.MOV.U32 R0, RZ, RZ, 0x3f800000",
        ("copy",),
    ),
    "commutation": ("FADD R0, R2, R3", "FADD R0, R3, R2", ("commutation",)),
    "sign placement": ("FMUL R0, -R2, R3", "FMUL R0, R2, -R3", ("sign placement",)),
}

DIFFERENT = {
    "a dropped guard": ("@P0 FADD R0, R2, R3", "FADD R0, R2, R3", "guard"),
    "an inverted guard": ("@P0 FADD R0, R2, R3", "@!P0 FADD R0, R2, R3", ""),
    "a store's dropped guard": ("@P0 STS [R2], R3", "STS [R2], R3", "guard"),
    "a load's dropped guard": ("@P0 LDL R9, [R2]", "LDL R9, [R2]", "guard"),
    "a dropped old value": ("FMUL R0, R4, R4; @P0 FADD R0, R2, R3", "@P0 FADD R0, R2, R3", "FMUL at 0x0"),
    "a deleted high half": (
        "IADD3 R2, P0, R4, R6, RZ; IMAD.X R3, R5, 0x1, R7, P0; LDG.E R0, desc[UR4][R2.64]",
        "IADD3 R2, P0, R4, R6, RZ; LDG.E R0, desc[UR4][R2.64]",
        "IMAD at 0x10",
    ),
    "a producer deleted in another block": (
        "@P0 BRA `a; NOP; FADD R0, R2, R3; a: NOP",
        "@P0 BRA `a; NOP; a: NOP",
        "FADD at 0x20",
    ),
    "a difference that takes three trips": (f"FADD R4, R5, R5; {SWAP}", f"NOP; {SWAP}", "FADD at 0x0"),
    "a wrong operand": ("FADD R0, R2, R3", "FADD R0, R2, R4", "another value"),
    "a deleted store": (
        "STS [R2], R3; BAR.SYNC.DEFER_BLOCKING 0x0",
        "BAR.SYNC.DEFER_BLOCKING 0x0",
        "STS at 0x0",
    ),
    "reordered stores": ("STS [R2], R3; STS [R4], R5", "STS [R4], R5; STS [R2], R3", "another value"),
    "the first of two stores": ("STS [R2], R3; STS [R2+0x4], R4", "STS [R2+0x4], R4", "STS at 0x0"),
    "another address": ("STS [R2], R3", "STS [R2+0x4], R3", "another operand"),
    "a load across a store": ("LDL R0, [R2]; STL [R3], R4", "STL [R3], R4; LDL R0, [R2]", "moved across"),
    "a new load": ("NOP", "LDL R9, [R2]", "a load that the original lacks"),
    "a dead volatile load": ("LDG.E.STRONG.SYS R9, desc[UR4][R2.64]", "NOP", "LDG at 0x0"),
    "a dead clock": ("CS2R R8, SR_CLOCKLO", "NOP", "CS2R at 0x0"),
    "a vote across a reconvergence": (
        "VOTE.ANY R0, PT, P0; BSYNC B0",
        "BSYNC B0; VOTE.ANY R0, PT, P0",
        "moved across",
    ),
    "another branch target": (
        "@P0 BRA `a; @P1 BRA `b; a: NOP; b: NOP",
        "@P0 BRA `b; @P1 BRA `a; a: NOP; b: NOP",
        "BRA",
    ),
    "contraction without leave": (
        "FMUL R8, R2, R3; FADD R0, R8, R4",
        "FFMA R0, R2, R3, R4",
        "--numerics contract",
    ),
}


@pytest.mark.parametrize(("before", "after", "trusted"), EQUAL.values(), ids=EQUAL)
def test_equal_kernels_are_proved_with_the_rules_that_they_need(before, after, trusted):
    verdict = compare(before, after)
    assert (verdict.outcome, verdict.trusted) == ("proved", trusted), verdict.reason


@pytest.mark.parametrize(("before", "after", "words"), DIFFERENT.values(), ids=DIFFERENT)
def test_faults_are_violations_with_a_place(before, after, words):
    verdict = compare(before, after)
    assert verdict.outcome == "violated", verdict.reason
    assert words in verdict.reason
    assert verdict.offsets


def test_an_opaque_word_is_unknown_and_not_violated():
    original, candidate = assemble(f"NOP; .word 0xfff; {STORE}"), assemble(f".word 0xfff; NOP; {STORE}")
    assert judge(original, candidate, starts={0: 0}).outcome == "unknown"


@pytest.mark.parametrize(
    ("pair", "fused"),
    [
        ("FMUL R8, R2, R3; FADD R0, R4, R8", "FFMA R0, R3, R2, R4"),
        ("FMUL R8, R2, -R3; FADD R0, -R8, -|R4|", "FFMA R0, R2, R3, -|R4|"),
        ("FMUL R8, -R2, -2; FADD R0, -|R8|, R4", "FFMA R0, -|R2|, 2, R4"),
        ("FMUL R8, R2, UR4; FADD R0, R8, R4", "FFMA R0, R2, UR4, R4"),
        ("FMUL R8, R2, R3; FADD R0, R8, -0.5", "FFMA R0, R2, R3, -0.5"),
        ("FMUL R8, R2, R3; FADD R0, R8, -c[0x0][0x210]", "FFMA R0, R2, R3, -c[0x0][0x210]"),
        ("FMUL R8, R2, R3; FADD R0, RZ, R8", "FFMA R0, R2, R3, RZ"),
        ("FMUL.FTZ.RZ R8, R2, R3; FADD.FTZ.RZ.SAT R0, R8, R4", "FFMA.FTZ.RZ.SAT R0, R2, R3, R4"),
        ("FMUL R8, R2, R3; FMUL R9, R4, R5; FADD R0, R8, -R9", "FMUL R8, R2, R3; FFMA R0, -R4, R5, R8"),
        (
            "FMUL R8, R2, R3; FFMA R9, R2, R3, R4; FADD R0, R8, R9",
            "FFMA R9, R2, R3, R4; NOP; FFMA R0, R2, R3, R9",
        ),
        ("DMUL R8, R2, R4; DADD R0, -R8, R6", "DFMA R0, -R2, R4, R6"),
        ("DMUL R8, R2, -3; DADD R0, R6, |R8|", "DFMA R0, |R2|, 3, R6"),
        ("DMUL R8, R2, R4; DADD R0, R8, UR4", "DFMA R0, R2, R4, UR4"),
    ],
)
def test_contraction_is_proved_under_its_grant_alone(pair, fused):
    verdict = compare(pair, fused, CONTRACT, STORE64)
    assert verdict.outcome == "proved", verdict.reason
    assert "contract" in verdict.trusted
    assert compare(pair, fused, EXACT, STORE64).outcome == "violated"
    assert compare(fused, pair, CONTRACT, STORE64).outcome != "proved"


@pytest.mark.parametrize(
    ("pair", "fused"),
    [
        ("FMUL R8, R2, R3; FADD R0, -R8, R4", "FFMA R0, R2, R3, R4"),
        ("FMUL R8, R2, R3; FADD R0, |R8|, R4", "FFMA R0, |R2|, R3, R4"),
        ("FMUL R8, R2, -2; FADD R0, R8, R4", "FFMA R0, R2, 2, R4"),
        ("FMUL R8, R2, R3; FADD R0, R8, -RZ", "FFMA R0, R2, R3, RZ"),
        ("FMUL R8, R2, R3; FADD R0, R8, R4", "FFMA R0, R2, R4, R3"),
        ("FMUL.FTZ R8, R2, R3; FADD R0, R8, R4", "FFMA R0, R2, R3, R4"),
        ("FMUL.FMZ R8, R2, R3; FADD.FTZ R0, R8, R4", "FFMA.FTZ R0, R2, R3, R4"),
        ("FMUL.SAT R8, R2, R3; FADD.SAT R0, R8, R4", "FFMA.SAT R0, R2, R3, R4"),
        ("FMUL.D2 R8, R2, R3; FADD R0, R8, R4", "FFMA R0, R2, R3, R4"),
        ("FMUL.RZ R8, R2, R3; FADD R0, R8, R4", "FFMA.RZ R0, R2, R3, R4"),
        ("FMUL.RM R8, R2, R3; FADD.RM R0, -R8, R4", "FFMA.RM R0, -R2, R3, R4"),
        ("FMUL R8, R2, R3; MOV R2, R5; FADD R0, R8, R4", "MOV R2, R5; FFMA R0, R2, R3, R4"),
        ("FMUL R1, R2, R3; FADD R0, R1, R4", "FFMA R0, R2, R3, R4"),
        ("@P0 FMUL R8, R2, R3; FADD R0, R8, R4", "FFMA R0, R2, R3, R4"),
        ("DMUL R8, R2, R4; MOV R9, R10; DADD R0, R8, R6", "DFMA R0, R2, R4, R6"),
        ("DMUL R8, R2, c[0x0][0x210]; DADD R0, R8, R6", "DFMA R0, R2, c[0x0][0x218], R6"),
    ],
)
def test_wrong_contractions_are_not_proved(pair, fused):
    assert compare(pair, fused, CONTRACT, STORE64).outcome != "proved"


def test_exact_fp64_does_not_commute_because_nan_payloads_show_the_order():
    assert compare("DADD R0, R2, R4", "DADD R0, R4, R2", EXACT, STORE64).outcome != "proved"


def test_code_positions_are_symbols():
    padded = CALL.replace("MOV", "NOP; MOV").replace("f:", "f: NOP;")
    assert judge(assemble(CALL), assemble(padded)).outcome == "proved"


def test_a_jump_table_is_compared_entry_by_entry():
    source = "LDC R4, c[0x2][R0]; j: BRX R4 `start; a: STS [R2], R3; b: EXIT"
    original = assemble(source, tables={"j": ["a", "b"]})
    assert judge(original, assemble(f"NOP; {source}", tables={"j": ["a", "b"]})).outcome == "proved"
    assert judge(original, assemble(f"NOP; {source}", tables={"j": ["b", "a"]})).outcome == "violated"


def test_a_relocated_field_is_not_a_constant():
    original = assemble(f"MOV R0, 0x0; {STORE}", relocations=(Relocation(0, 56, "table", 0),))
    assert judge(original, assemble(f"MOV R0, 0x0; {STORE}")).outcome != "proved"


def test_a_nop_that_an_attribute_names_keeps_its_place():
    marks = {0x28: ["sync"]}
    before = "STS [R2], R3; sync: NOP; LDS R0, [R4]"
    assert compare(before, f"NOP; {before}; MOV R9, R2", marks=marks).outcome == "proved"
    assert compare(before, "STS [R2], R3; LDS R0, [R4]; sync: NOP", marks=marks).outcome == "violated"


def test_a_uniform_write_that_parked_threads_can_see_is_an_effect():
    source = """S2R R2, SR_TID.X; ISETP.NE.AND P0, PT, {}, RZ, PT; @P0 BRA `other; {}; EXIT
        other: MOV R0, UR4"""
    for tested, outcome in (("R2", "violated"), ("RZ", "proved")):
        assert (
            compare(source.format(tested, "NOP"), source.format(tested, "UMOV UR4, 0x1")).outcome == outcome
        )


def test_a_device_function_returns_every_register():
    options = {"ending": "RET.ABS.NODEC R20 0x0", "is_entry": False}
    assert "R9" in compare("FADD R9, R2, R3", "NOP", **options).reason
    assert compare("FADD R9, R2, R2; FMUL R9, R2, R3", "FMUL R9, R2, R3", **options).outcome == "proved"


def test_a_false_certificate_proves_nothing():
    original = assemble("@P0 BRA `a; STS [R2], R3; a: EXIT")
    candidate = assemble("@P0 BRA `a; a: STS [R2], R3; EXIT")
    for second in range(-1, 4):
        for third in range(-1, 4):
            try:
                assert judge(original, candidate, starts={0: 0, 1: second, 2: third}).outcome != "proved"
            except RefusalError as refusal:
                assert "intent" in refusal.reason


def _needed(kernel):
    """The instructions that an effect depends on, by a plain search that shares nothing with the checker."""
    flow, operations = kernel.analysis(control_flow), [operation for operation, _, _ in kernel.instructions]
    reachable = [index for number in flow.order for index in range(*flow.blocks[number][:2])]
    needed = {index for index in reachable if traits_of(operations[index]) & (Trait.STORES | Trait.JUMPS)}
    pending = [(index, register) for index in needed for register in operations[index].effects.reads]
    seen = set()
    while pending:
        index, register = pending.pop()
        block = flow.blocks[flow.block_of[index]]
        earlier = [index - 1] if index > block.start else [flow.blocks[p].end - 1 for p in block.predecessors]
        for at in (at for at in earlier if (at, register) not in seen):
            seen.add((at, register))
            effects = operations[at].effects
            if register in effects.writes and at not in needed:
                needed.add(at)
                pending += [(at, source) for source in effects.reads]
            if register not in effects.writes or effects.keeps_old:
                pending.append((at, register))
    # An instruction that reads no register may write what its register held already.
    return sorted(
        index
        for index in needed
        if Trait.JUMPS not in traits_of(operations[index])
        and operations[index].effects.read_mask & File.R.mask
    )


def _mutate(operation, rng):
    """Deletes it, drops its guard, changes an immediate, or reads a register that nothing has written."""
    operands = list(operation.operands)
    sources = [use.operand for use in operation.effects.uses if use.operand >= 0]
    choices = [parse("NOP")]
    # An arithmetic guard can often go unnoticed, since its result is only read under the same guard.
    if operation.guarded and traits_of(operation) & (Trait.LOADS | Trait.STORES):
        choices.append(codec.rebuild(operation, guard=ALWAYS))
    for at, operand in enumerate(operands):
        last = operand.registers[-1] if operand.registers else None
        if at in sources and last not in CONSTANT_REGISTERS and FILE_OF[last] is File.R:
            changed = operand._replace(registers=(*operand.registers[:-1], File.R(248)))
        elif operation.opcode == "LOP3":  # an entry of its table may be one that no input selects
            continue
        elif operand.kind in (Kind.INTEGER, Kind.F32, Kind.ADDRESS, Kind.DESCRIBED, Kind.CONSTANT):
            changed = operand._replace(value=operand.value ^ 8)
        else:
            continue
        choices.append(codec.rebuild(operation, operands=[*operands[:at], changed, *operands[at + 1 :]]))
    return rng.choice(choices)


@pytest.mark.parametrize("numerics", [EXACT, CONTRACT])
def test_no_mutant_of_a_needed_instruction_is_proved(numerics):
    rng, judged = random.Random(len(numerics)), 0
    for source in ("control_flow.cu", "workloads.cu"):
        for function in read_cubin(compile_cubin(KERNELS / source)).functions:
            kernel = decode_kernel(function)
            operations = [operation for operation, _, _ in kernel.instructions]
            if len(operations) > 300 or any(not op.known or "ABS" in op.modifiers for op in operations):
                continue
            same = {index: index for index in range(len(operations))}
            for index in rng.choices(_needed(kernel), k=6):
                try:
                    mutant = _mutate(operations[index], rng)
                    word = codec.encode(mutant, kernel.instructions[index].control).to_bytes(16, "little")
                    text = function.text[: 16 * index] + word + function.text[16 * index + 16 :]
                    verdict = judge(kernel, decode_kernel(replace(function, text=text)), numerics, same, same)
                except (EncodingError, RefusalError):
                    continue
                judged += 1
                allowed = ("violated",) if mutant.opcode == "NOP" else ("violated", "unknown")
                assert verdict.outcome in allowed, (function.name, spell(operations[index]), spell(mutant))
    assert judged >= 60
