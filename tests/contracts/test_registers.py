from dataclasses import replace

import pytest

from sass2mlir.binary.attributes import Id
from sass2mlir.binary.cubin import read_cubin
from sass2mlir.binary.function import Attribute
from sass2mlir.contracts import registers
from sass2mlir.contracts.verdict import Edit, Subject
from sass2mlir.kernel.intent import Intent
from sass2mlir.kernel.load import decode_kernel
from tests.support.assemble import assemble
from tests.support.intents import rearranged
from tools import corpus
from tools.toolchain import KERNELS, compile_cubin

START = "LDC R1, c[0x0][0x28]"
ROLES = """
    S2R R0, SR_TID.X; SHF.R.U32.HI R0, RZ, 0x7, R0; SHFL.IDX PT, R0, R0, RZ, 0x1f
    ISETP.NE.AND P0, PT, {chooser}, RZ, PT; @P0 BRA `consumer
    USETMAXREG.DEALLOC.CTAPOOL {low:#x}; MOV {producer}, RZ; EXIT
    consumer: USETMAXREG.TRY_ALLOC.CTAPOOL UP0, {high:#x}; PLOP3.LUT P0, PT, PT, PT, UP0, 0x80, 0x0
    {retry}; MOV {consumer}, RZ
"""
POOL = """
template <int Want> __device__ void roles(float *p) {
  if (threadIdx.x < 128) asm volatile("setmaxnreg.dec.sync.aligned.u32 24;");
  else asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(Want));
  p[threadIdx.x] += 1.f;
  __syncthreads();
}
extern "C" __global__ void __launch_bounds__(256, 2) fits(float *p) { roles<232>(p); }
extern "C" __global__ void __launch_bounds__(256, 2) starves(float *p) { roles<240>(p); }
"""


def check(source, block=None, **fields):
    return registers.check(Subject(assemble(f"{START}; {source}; EXIT", **fields), block=block))


def check_roles(block=(384, 1, 1), **changes):
    usual = {"chooser": "R0", "low": 24, "high": 240, "producer": "R21", "consumer": "R237"}
    return check(ROLES.format(**usual | {"retry": "@!P0 BRA `consumer"} | changes), block, register_count=168)


def recounted(kernel, count):
    candidate = decode_kernel(replace(kernel.function, register_count=count))
    return registers.check(Subject(candidate, Edit(kernel, Intent((), (), (), {}, {}))))


@pytest.mark.parametrize("options", [(), ("-rdc=true",), ("-G",)])
def test_what_ptxas_emits_is_never_violated(options):
    for function in read_cubin(compile_cubin(KERNELS / "control_flow.cu", *options)).functions:
        kernel = decode_kernel(function)
        verdict = registers.check(Subject(kernel))
        understood = all(operation.known for operation, _, _ in kernel.instructions)
        assert verdict.outcome == ("proved" if understood else "unknown"), (function.name, verdict)


def test_vendor_kernels_are_proved_and_fail_with_a_register_too_few():
    functions = [function for path in corpus.cubins("nvjpeg") for function in read_cubin(path).functions]
    tight = 0
    for function in functions[::5]:
        kernel = decode_kernel(function)
        assert registers.check(Subject(kernel)).outcome == "proved"
        tight += recounted(kernel, function.register_count - 1).outcome == "violated"
    assert tight > len(functions[::5]) // 2


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("MOV R30, RZ", "R30 needs a count of 33"),
        ("LDS.128 R28, [R2]", "R31 needs a count of 34"),
        ("HGMMA.64x32x16.F32 R24, gdesc[UR4], RZ, !UPT", "R39 needs a count of 42"),
        ("DADD R3, R4, R6", "from R3 must start at a multiple of 2"),
        ("LDG.E R2, desc[UR4][R5.64]", "from R5 must start at a multiple of 2"),
        ("LDS.128 R6, [R2]", "multiple of 4"),
        ("DMMA.16x8x16 RZ, R8, RZ, RZ", "from R8 must start at a multiple of 16"),
        ("ULDC.64 UR5, c[0x0][0x208]", "from UR5"),
        ("LDS.128 R252, [R2]", "past the end"),
        ("FADD R1, R1, R2", "reserved"),
        ("MOV R1, R2", "reserved"),
        ("LDS.64 R0, [R2]", "reserved"),
    ],
)
def test_seeded_faults(source, words):
    verdict = check(source, register_count=32)
    assert (verdict.outcome, verdict.offsets) == ("violated", (16,))
    assert words in verdict.reason


@pytest.mark.parametrize(
    "source",
    [
        "MOV R29, RZ",
        "MOV R8, R1; IADD3 R1, R1, -R2, RZ; MOV R1, R8",
        "LEPC R20, `a; CALL.ABS.NOINC R2; a: NOP",
    ],
)
def test_legal_code(source):
    assert check(source, register_count=32).outcome == "proved"


@pytest.mark.parametrize("source", ["EXIT", f"@P0 BRA `a; {START}; a: EXIT", f"STL [R1], R2; {START}; EXIT"])
def test_r1_is_initialized_on_every_path(source):
    assert "R1 is not loaded" in registers.check(Subject(assemble(source))).reason


def test_an_opaque_word_is_unknown_but_hides_no_violation():
    assert check(".word 0xfff").outcome == "unknown"
    assert check(".word 0xfff; MOV R40, RZ", register_count=32).outcome == "violated"


def capped(limit):
    return {"attributes": (Attribute(3, Id.MAXREG_COUNT, limit.to_bytes(2, "little")),)}


@pytest.mark.parametrize(
    ("count", "fields", "budget"),
    [
        (12, {}, 32),
        (32, {}, 32),
        (33, {}, 40),
        (250, {}, 255),
        (33, capped(36), 36),
        (38, capped(36), 38),
        (12, {"is_entry": False}, 12),
    ],
)
def test_an_edit_stays_within_the_source_budget(count, fields, budget):
    kernel = assemble(f"{START}; EXIT", register_count=count, **fields)
    outcomes = [recounted(kernel, declared).outcome for declared in (8, budget, budget + 1)]
    assert outcomes == ["proved", "proved", "violated"]


def test_a_count_goes_on_covering_callees_elsewhere():
    kernel = assemble(f"{START}; CALL.ABS.NOINC 0x0; EXIT", register_count=60)
    assert [recounted(kernel, count).outcome for count in (59, 60, 64)] == ["violated", "proved", "proved"]


@pytest.mark.parametrize(
    ("changes", "outcome", "words"),
    [
        ({}, "proved", ""),
        ({"producer": "R22"}, "violated", "may have 24"),
        ({"consumer": "R238"}, "violated", "may have 240"),
        ({"retry": "NOP"}, "violated", "may have 168"),
        ({"retry": "@P0 BRA `consumer"}, "unknown", "may have 168"),
        ({"low": 28}, "violated", "multiple of 8"),
        ({"low": 176}, "violated", "cannot shrink"),
        ({"low": 32}, "violated", "32 + 240 + 240"),
        ({"block": (512, 1, 1)}, "violated", "4 x 168"),
        ({"block": (320, 1, 1)}, "violated", "whole warpgroups"),
        ({"block": None}, "unknown", "--block"),
        ({"chooser": "R9"}, "unknown", "which warpgroup"),
    ],
)
def test_roles(changes, outcome, words):
    verdict = check_roles(**changes)
    assert verdict.outcome == outcome, verdict.reason
    assert words in verdict.reason


def test_the_pool_of_compiled_kernels():
    kernels = {
        function.name: decode_kernel(function) for function in read_cubin(compile_cubin(POOL)).functions
    }
    assert registers.check(Subject(kernels["fits"])).outcome == "proved"
    assert "24 + 240" in registers.check(Subject(kernels["starves"])).reason
    assert recounted(kernels["fits"], 24).outcome == "violated"


SHARED_TAIL = (
    START
    + """; @P0 BRA `tail; USETMAXREG.DEALLOC.CTAPOOL 0x18; MOV {}, RZ
    tail: @P0 BRA `rich; MOV {}, RZ; EXIT; rich: {}; EXIT"""
)


@pytest.mark.parametrize(
    ("source", "edited", "outcome"),
    [
        ("MOV R40, RZ", ("R4", "R4", "MOV R40, RZ"), "proved"),
        ("MOV R40, RZ", ("R21", "R21", "MOV R61, RZ"), "proved"),
        ("MOV R40, RZ", ("R4", "R4", "MOV R62, RZ"), "violated"),
        ("MOV R40, RZ", ("R4", "R40", "MOV R40, RZ"), "unknown"),
        ("MOV R40, RZ", ("R40", "R4", "MOV R40, RZ"), "violated"),
        ("MOV R4, RZ", ("R4", "R4", "MOV R40, RZ"), "unknown"),
        ("@P1 MOV R40, RZ", ("R4", "R4", "MOV R40, RZ"), "unknown"),
    ],
)
def test_an_edit_inherits_the_role_that_its_source_needs(source, edited, outcome):
    """Only threads that kept their 64 registers go to `rich`, which the checker cannot see."""
    original = assemble(SHARED_TAIL.format("R4", "R4", source), register_count=64)
    candidate = assemble(SHARED_TAIL.format(*edited), register_count=64)
    assert registers.check(Subject(candidate, Edit(original, rearranged(original)))).outcome == outcome
