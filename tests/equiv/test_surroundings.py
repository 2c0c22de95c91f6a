"""Pairs whose instructions compute the same for one thread, and that the machine still runs differently."""

from dataclasses import replace

import pytest

from sass2mlir.binary.cubin import Cubin, read_cubin
from sass2mlir.binary.function import Attribute
from sass2mlir.equiv.alignment import for_every_launch
from sass2mlir.equiv.findings import Build
from sass2mlir.equiv.judging import judge, matched
from sass2mlir.isa import codec
from sass2mlir.kernel.load import decode_kernel
from sass2mlir.kernel.numerics import EXACT
from tests.support.assemble import assemble
from tools.toolchain import compile_cubin

SOURCE = 'extern "C" __global__ void k(int *p) { int a = p[threadIdx.x]; __syncthreads(); p[0] = a + 1; }'


@pytest.fixture(scope="module")
def build():
    cubin = read_cubin(compile_cubin(SOURCE))
    return Build(cubin, cubin.functions[0])


def answers(build, *sources):
    """In both orders."""
    a, b = (build._replace(function=assemble(source).function) for source in sources)
    return {for_every_launch(pair, EXACT).answer for pair in ((a, b), (b, a))}


def test_the_registers_of_a_gathering_keep_their_names(build):
    source = """S2R R{0}, SR_TID.X; MOV R9, 0xffffffff; WARPSYNC.COLLECTIVE R9, `after
        SHFL.BFLY PT, R{1}, R{0}, 0x1, 0x1f; ENDCOLLECTIVE
        after: MOV R{2}, R{1}; STS [RZ], R{2}; EXIT""".format
    assert answers(build, source(2, 3, 4), source(2, 3, 5)) == {"proved"}
    assert answers(build, source(2, 3, 4), source(6, 3, 4)) == {"unknown"}


def test_neither_kernel_is_trusted_with_a_uniform_register_that_others_overwrite(build):
    source = """S2R R2, SR_TID.X; UMOV UR4, 0x5; ISETP.NE.AND P0, PT, R2, RZ, PT; @P0 BRA `other
        UMOV UR4, {}; MOV R3, UR4; STS [R2], R3; EXIT
        other: MOV R0, {}; STS [R2], R0; EXIT""".format
    assert answers(build, source("0x1", "UR4"), source("0x1", "0x5")) == {"unknown"}


def without_waits(function):
    words = (
        codec.encode(operation, control._replace(wait=0))
        for operation, control, _ in decode_kernel(function).instructions
    )
    return replace(function, text=b"".join(word.to_bytes(16, "little") for word in words))


def without_barriers(function):
    kept = (Attribute(a.format, a.id, bytes(2)) if a.id == 0x4C else a for a in function.attributes)
    return replace(function, attributes=tuple(kept))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (without_waits, "in B, k violates `completion`"),
        (lambda function: replace(function, register_count=4), "in B, k violates `registers`"),
        (without_barriers, "barriers"),
    ],
    ids=["waits", "registers", "barriers"],
)
def test_the_same_instructions_need_the_same_machine(build, spoil, cause):
    spoiled = Cubin.parse(build.cubin.assemble([spoil(build.function)]))
    found = judge(matched(build.cubin, spoiled)[0], [], EXACT)
    assert found.answer == "unknown" and cause in found.reason


def test_a_kernel_that_another_may_launch_is_its_callee():
    source = """extern "C" __global__ void child(int *p) {{ *p = {}; }}
        extern "C" __device__ void start(void (*)(int *), int *);
        extern "C" __global__ void k(int *p) {{ start(child, p); }}""".format
    cubins = [read_cubin(compile_cubin(source(value), "-rdc=true")) for value in (1, 2)]
    builds = next(each for each in matched(*cubins) if each[0].function.name == "k")
    found = for_every_launch(builds, EXACT)
    assert found.answer == "unknown" and "in child" in found.reason


@pytest.mark.parametrize(
    ("old", "new", "answer"),
    [
        (("LDG.E", "STG.E"), ("LDG.E.EF", "STG.E"), "proved"),
        (("LDG.E", "STG.E"), ("LDG.E", "STG.E.EF"), "proved"),
        (("LDG.E.NA", "STG.E.EL"), ("LDG.E.EL", "STG.E.NA"), "proved"),
        (("LDG.E", "STG.E"), ("LDG.E", "STG.E.EF.U8"), "unknown"),
        (("LDG.E", "STG.E.STRONG.SYS"), ("LDG.E", "STG.E.EF.STRONG.SYS"), "unknown"),
    ],
)
def test_two_builds_may_differ_in_the_hints_of_plain_accesses(build, old, new, answer):
    source = "{} R0, desc[UR4][R2.64]; {} desc[UR4][R4.64], R0; EXIT".format
    assert answers(build, source(*old), source(*new)) == {answer}
