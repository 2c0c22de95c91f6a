import pytest

from sass2mlir.binary.cubin import read_cubin
from sass2mlir.ir.passes import PassResult
from sass2mlir.kernel.load import decode_kernel
from sass2mlir.kernel.numerics import Grant
from sass2mlir.passes.fma import Fma
from sass2mlir.passes.ftz import Ftz
from sass2mlir.pipeline.transaction import Plan, rewrite_kernel
from tests.support.routines import after, lines
from tests.support.wrappers import BELOW, ENLARGED, HALVED, QUOTIENT, SPOILED, UP, WRAPPED, spoiled
from tools.toolchain import KERNELS, compile_cubin

END = "\n STS [RZ], R8; EXIT"
BOTH = frozenset((Grant.FTZ, Grant.CONTRACT))
SOFTMAX = (
    'extern "C" __global__ void k(float* p, float s) { p[threadIdx.x] = exp2f(p[threadIdx.x] * s - p[64]); }'
)


@pytest.mark.parametrize("name", [name for name in WRAPPED if name != "reciprocal"])
def test_unwraps(name):
    wrapped, bare = WRAPPED[name]
    assert after(Ftz(), wrapped + END) == (lines(bare + END), PassResult(1))


def test_a_reciprocal_loses_its_multiplies_by_one():
    assert after(Ftz(), WRAPPED["reciprocal"][0] + END)[0] == lines("MUFU.RCP R4, R2; STS [RZ], R4; EXIT")


@pytest.mark.parametrize(("name", "old", "new"), SPOILED)
def test_leaves_what_only_resembles_a_wrapper(name, old, new):
    source = spoiled(name, old, new) + END
    listing, result = after(Ftz(), source)
    assert (listing, result.edits) == (lines(source), 0)


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        (spoiled("ex2", "-126", "-100"), "another condition"),
        (f"{BELOW}; {HALVED}", "not corrected"),
        (f"{BELOW}; {HALVED}; STS [R20], R8; @!P0 FMUL R8, R8, R8", "outside the wrapper"),
        (f"{BELOW}; {HALVED}; @!P0 FMUL R8, R8, R8 {{monitor=1}}", "a monitor"),
        (f"{ENLARGED}; {QUOTIENT}", "without the correction"),
        (f"{ENLARGED}; @!P0 FMUL R3, R3, {UP}; {QUOTIENT}; STS [R20], R3", "outside the wrapper"),
    ],
)
def test_declines(source, reason):
    listing, result = after(Ftz(), source + END)
    assert (listing, result.edits) == (lines(source + END), 0)
    ((offset, why),) = result.declined
    assert reason in why and listing[offset // 16].startswith("MUFU")


def test_wrappers_that_share_a_scaled_input_go_together_or_not_at_all():
    both = f"{ENLARGED}; MUFU.RSQ R8, R2; MUFU.LG2 R9, R2; @!P0 FMUL R8, R8, 4096"
    assert after(Ftz(), f"{both}; @!P0 FADD R9, R9, -24; STS [R20], R9{END}")[1].edits == 2
    result = after(Ftz(), f"{both}; STS [R20], R9{END}")[1]
    assert (result.edits, len(result.declined)) == (0, 2)


def counted(function, *opcodes):
    return sum(operation.opcode in opcodes for operation, _, _ in decode_kernel(function).instructions)


@pytest.mark.parametrize("abi", [7, 8])
def test_compiled_wrappers_go_and_leave_the_comparisons_of_a_flushing_build(abi):
    source = KERNELS / "special_functions.cu"
    flushing = {f.name: f for f in read_cubin(compile_cubin(source, "-ftz=true", abi=abi)).functions}
    for function in read_cubin(compile_cubin(source, abi=abi)).functions:
        report = rewrite_kernel(Plan((Ftz(),), BOTH), function)
        (result,) = report.passes
        assert (result.refusal, result.edits, result.declined) == (None, int(function.name[-1]), ())
        if "guarded" in function.name or "power" in function.name:  # -ftz does not reach inline PTX
            assert counted(report.function, "FSETP") == counted(flushing[function.name], "FSETP")


@pytest.mark.parametrize("passes", [(Fma(), Ftz()), (Ftz(), Fma())])
def test_composes_with_contraction(passes):
    (function,) = read_cubin(compile_cubin(SOFTMAX, "-fmad=false")).functions
    rewritten = rewrite_kernel(Plan(passes, BOTH), function).function
    assert [counted(rewritten, *each) for each in (["FFMA"], ["MUFU"], ["FMUL", "FADD", "FSETP"])] == [
        1,
        1,
        0,
    ]
    assert "--numerics ftz" in rewrite_kernel(Plan((Ftz(),)), function).passes[0].refusal.reason
