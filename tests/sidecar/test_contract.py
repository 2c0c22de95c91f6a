"""Each clause of `launch`, held and violated."""

import struct
from dataclasses import replace

import pytest

from sass2mlir.binary.attributes import Parameter
from sass2mlir.binary.cubin import Cubin, read_cubin
from sass2mlir.contracts.launch.descriptors import descriptor_offsets
from sass2mlir.contracts.launch.sidecars import judge_sidecar
from sass2mlir.contracts.registry import judge
from sass2mlir.contracts.verdict import Edit, Subject, relied_blocks
from sass2mlir.kernel.budget import register_budget
from sass2mlir.kernel.intent import Intent
from sass2mlir.kernel.load import decode_kernel
from sass2mlir.launch import tensor_encoding
from sass2mlir.launch.file import read_launches
from sass2mlir.launch.fit import Demands, Sizes, losses
from sass2mlir.launch.model import Argument, Buffer, Element, Fill, Launch, Pointer, Tensor
from sass2mlir.launch.sidecar import model as m
from sass2mlir.launch.sidecar.keeping import keeping
from tests.support import bindings
from tests.support.assemble import assemble
from tests.support.bindings import ONE, ROWS, SUM, TICKETS, copy, flipped
from tools.toolchain import KERNELS, compile_cubin

DEMANDING = """
#define KERNEL(name, ...) extern "C" __global__ void __VA_ARGS__ name(int *x)
KERNEL(plain) { *x = 1; }
KERNEL(bounded, __launch_bounds__(128)) { *x = 1; }
KERNEL(exact, __block_size__((64, 2, 1))) { *x = 1; }
KERNEL(counted, __block_size__((64, 1, 1), (2, 1, 1))) { *x = 1; }
KERNEL(paired, __cluster_dims__(2, 1, 1)) { *x = 1; }
KERNEL(clustered, __cluster_dims__()) { *x = 1; }
KERNEL(ranked, __launch_bounds__(1024, 1, 4)) { *x = 1; }
KERNEL(sharing) { __shared__ int s[10000]; s[*x] = 1; __syncthreads(); *x = s[threadIdx.x]; }
extern "C" __global__ void wider(int *x, int n) { *x = n; }
"""
POINTER = Argument("x", bytes(8))
X = Buffer("x", Element.U32, 1024, Fill.ZERO)
NO_INTENT = Intent((), (), (), {}, {})


@pytest.fixture(scope="module")
def functions(pair):
    cubins = read_cubin(compile_cubin(DEMANDING)), Cubin.parse(pair.output)
    found = {function.name: function for cubin in cubins for function in cubin.functions}
    return found | {"hungry": replace(found["plain"], register_count=65)}


def verdict_on(function, *launches, edit=None):
    return judge(Subject(decode_kernel(function), edit), ["launch"], launches)["launch"]


def require(verdict, outcome, words=""):
    assert verdict.outcome == outcome and words in verdict.reason, verdict


@pytest.mark.parametrize(
    ("kernel", "right", "wrong", "words"),
    [
        ("plain", {}, {"arguments": ()}, "has 1 parameters"),
        ("plain", {}, {"arguments": (Argument("x", bytes(4)),)}, "takes 8 bytes as parameter 0"),
        ("plain", {"grid": (1, 65535, 1)}, {"grid": (1, 65536, 1)}, "no Hopper GPU takes"),
        ("plain", {"block": (1, 1, 64)}, {"block": (1, 1, 65)}, "no Hopper GPU takes"),
        ("plain", {"cluster": (2, 1, 1)}, {"cluster": (3, 1, 1)}, "does not divide"),
        ("bounded", {"block": (64, 2, 1)}, {"block": (129, 1, 1)}, "allows 128 threads"),
        ("exact", {"block": (64, 2, 1)}, {"block": (128, 1, 1)}, "requires the block [64, 2, 1]"),
        ("counted", {"block": ONE, "grid": (3, 1, 1)}, {"block": (2, 1, 1)}, "requires the block"),
        ("hungry", {"block": (896, 1, 1)}, {"block": (897, 1, 1)}, "enough for blocks of 896"),
        ("paired", {"cluster": (2, 1, 1)}, {"cluster": (4, 1, 1)}, "requires the cluster [2, 1, 1]"),
        ("paired", {}, {"grid": (3, 1, 1)}, "does not divide"),
        ("clustered", {"cluster": (2, 1, 1)}, {"cluster": None}, "needs a cluster"),
        ("ranked", {"cluster": (4, 1, 1)}, {"cluster": (8, 1, 1)}, "allows 4 blocks a cluster"),
        ("sharing", {"dynamic_shared": 192_448}, {"dynamic_shared": 192_449}, "40000 bytes of static"),
        ("sharing", {"cooperative": True, "grid": (660, 1, 1)}, {"grid": (661, 1, 1)}, "room for 5 blocks"),
        ("hungry", {"cooperative": True, "grid": (3696, 1, 1)}, {"block": (33, 1, 1)}, "room for 14 blocks"),
    ],
)
def test_a_launch(functions, kernel, right, wrong, words):
    launch = replace(Launch(kernel, (8, 1, 1), (32, 1, 1), 0, (POINTER,)), **right)
    require(verdict_on(functions[kernel], launch), "proved")
    require(verdict_on(functions[kernel], launch, replace(launch, **wrong)), "violated", words)


@pytest.mark.parametrize(
    ("launches", "outcome", "words"),
    [
        ([Sizes((128, 1, 1), 0)], "proved", "the arguments are not known"),
        ([Sizes((128, 1, 1), 0), Sizes((128, 1, 1))], "unknown", "dynamic shared memory"),
        ([Sizes(dynamic_shared=0)], "unknown", "the block"),
        ([Sizes(), Sizes((256, 1, 1))], "violated", "allows 128"),
        ([Sizes(dynamic_shared=1 << 20)], "violated", "a block can have 232448"),
        ([], "unknown", "--launch"),
    ],
)
def test_sizes_from_host_code(functions, launches, outcome, words):
    require(verdict_on(functions["bounded"], *launches), outcome, words)


@pytest.mark.parametrize(
    ("new", "words"),
    [
        ("wider", "has the parameters [8 at 0, 4 at 8]"),
        ("bounded", "refuses blocks"),
        ("exact", "refuses blocks"),
        ("paired", "another cluster"),
        ("ranked", "refuses clusters"),
        ("sharing", "static shared memory"),
        ("hungry", "holds 28 of its warps and 64"),
    ],
)
def test_an_edit_takes_the_launches_of_its_source(functions, new, words):
    edit = Edit(decode_kernel(functions["plain"]), NO_INTENT)
    require(verdict_on(functions["plain"], edit=edit), "proved")
    require(verdict_on(functions[new], edit=edit), "violated", words)


def test_no_register_count_within_the_budget_narrows_the_domain():
    kernel = assemble("EXIT")
    for count in range(1, 256):
        source = replace(kernel.function, register_count=count)
        output = replace(source, register_count=register_budget(decode_kernel(source)))
        assert not any(losses(Demands.of(source), Demands.of(output)))


def test_only_a_proof_about_a_changed_pool_relies_on_the_block():
    code = "LDC R1, c[0x0][0x28]; USETMAXREG.DEALLOC.CTAPOOL {}; EXIT"
    source, blocks = assemble(code.format("0x18"), register_count=64), ((128, 1, 1), (256, 1, 1))
    for request, relied in (("0x18", ()), ("0x20", blocks)):
        subject = Subject(assemble(code.format(request), register_count=64), Edit(source, NO_INTENT))
        verdicts = judge(subject, ["registers", "launch"], blocks).values()
        assert {verdict.outcome for verdict in verdicts} == {"proved"}
        assert relied_blocks(verdicts) == relied


def test_tensor_maps(functions):
    def given(data=bytes(128), **links):
        launch = Launch("tile_tma", ONE, (128, 1, 1), 0, (POINTER, Argument("map", data, **links)))
        return verdict_on(functions["tile_tma"], launch)

    line = replace(ROWS, dimensions=(64,), strides=(), box=(16,), element_strides=(1,))
    require(given(tensors=(Tensor(0, X, ROWS),)), "proved")
    require(given(tensor_encoding.encode(ROWS, 0), pointers=(Pointer(0, X),)), "proved")
    require(given(tensors=(Tensor(0, X, line),)), "violated", "of rank 2, and the launch's has rank 1")
    require(given(), "unknown", "the launch has none there")


@pytest.mark.parametrize(
    ("offset", "ranks", "outcome", "words"),
    [(0, "2", "violated", "not aligned"), (48, "123", "proved", ""), (48, "13", "violated", "rank 1 or 3")],
)
def test_the_place_and_the_ranks_of_a_tensor_map(functions, offset, ranks, outcome, words):
    copies = "".join(f"UTMALDG.{rank}D [UR8], [UR4];" for rank in ranks)
    code = f"ULDC.64 UR4, c[0x0][0x198]; UIADD3 UR4, UR4, {offset:#x}, URZ; {copies} EXIT"
    (record,) = (each for each in functions["plain"].attributes if each.id == 0x17)
    wide = record._replace(payload=struct.pack("<IHHI", 0, 0, offset, 128 << 18))
    launch = Launch("k", ONE, ONE, 0, (Argument("map", bytes(128), tensors=(Tensor(0, X, ROWS),)),))
    require(verdict_on(assemble(code, attributes=(wide,)).function, launch), outcome, words)


@pytest.mark.parametrize(
    ("code", "offsets"),
    [
        ("UIADD3 UR4, UP0, UR4, 0x30, URZ", [0x30]),
        ("MOV R2, UR4; IADD3 R2, P0, R2, 0x80, RZ; VIADD R2, R2, 0xffffffb0; R2UR UR4, R2", [0x30]),
        ("@UP0 UIADD3 UR4, UR4, 0x80, URZ", []),
        ("again: UIADD3 UR4, UR4, 0x80, URZ; @P0 BRA `again", []),
        ("UIADD3 UR4, UR4, UR6, URZ", []),
        ("ULDC.64 UR4, c[0x0][0x210]", []),
    ],
)
def test_only_a_constant_place_is_taken_for_a_tensor_map(code, offsets):
    kernel = assemble(f"ULDC.64 UR4, c[0x0][0x198]; {code}; UTMALDG.2D [UR8], [UR4]; EXIT")
    assert list(descriptor_offsets(kernel).values()) == offsets


@pytest.mark.parametrize("name", ["workloads", "runnable", "divergence", "printf_table", "restrict_shared"])
def test_no_false_alarm(name):
    functions = {each.name: each for each in read_cubin(compile_cubin(KERNELS / f"{name}.cu")).functions}
    for launch in read_launches(KERNELS / f"{name}.json"):
        require(verdict_on(functions[launch.kernel], launch), "proved")


def verdicts_on(pair, launches=()):
    return judge_sidecar(pair.sidecar, pair.output, pair.source, launches).verdicts


def test_a_sound_sidecar(pair, tmp_path):
    verdicts = verdicts_on(pair, read_launches(bindings.write_launches(tmp_path)))
    assert [verdict.outcome for verdict in verdicts.values()] == ["proved"] * 5
    assert [name for name, verdict in verdicts.items() if verdict.trusted] == ["total_split"]
    require(judge_sidecar(pair.sidecar, pair.output).verdicts["fused"], "proved", "source was not given")


def test_a_stale_sidecar(pair):
    require(verdicts_on(pair._replace(source=flipped(pair.source, 0)))["fused"], "violated", "another source")
    require(verdicts_on(pair._replace(output=pair.output + b"\0"))["fused"], "violated", "another output")


def parameters(pair, kernel, index, *pieces):
    listed = list(pair.binding(kernel).launches[0].parameters)
    listed[index] = replace(listed[index], pieces=pieces)
    return {"parameters": tuple(listed)}


def test_a_binding_that_disagrees_with_an_image(pair):
    line = m.Descriptor(
        m.Place(1), replace(ROWS, dimensions=(64,), strides=(), box=(16,), element_strides=(1,))
    )
    only = lambda area: {"resets": (m.Reset(m.Region(area, 4)),)}  # noqa: E731
    shifted = (m.Source("tile", (Parameter(0, 8), Parameter(16, 8))),)
    for kernel, changes, outcome, words in (
        ("fused", {"kernel": "absent"}, "violated", "the output image has no kernel 'absent'"),
        (
            "fused",
            parameters(pair, "fused", 2, copy(1, 4)),
            "violated",
            "the output's fused has the parameters",
        ),
        ("fused", parameters(pair, "fused", 2, copy(5)), "violated", "twice has no parameter 5"),
        ("tile_tma", {"sources": shifted}, "violated", "the source's tile has the parameters"),
        ("tile_tma", {"dynamic_shared": 227 << 10}, "violated", "static shared memory"),
        ("tile_tma", parameters(pair, "tile_tma", 1, line), "violated", "has rank 1"),
        ("tile_tma", parameters(pair, "tile_tma", 1, bytes(128)), "unknown", "has none there"),
        ("total_split", {"cooperative": True, "grid": (9999, 1, 1)}, "violated", "cooperative"),
        ("total_split", only(SUM), "violated", "reads the area 'tickets', which no reset covers"),
        ("total_split", only(TICKETS), "violated", "reads the area 'sum', which no reset covers"),
    ):
        require(verdicts_on(pair.changed(kernel, **changes))[kernel], outcome, words)


def test_a_kept_launch_must_suit_the_output():
    source = compile_cubin(DEMANDING).read_bytes()
    output = compile_cubin(DEMANDING.replace("(128)", "(64)")).read_bytes()
    verdicts = judge_sidecar(keeping(source, output), output, source).verdicts
    assert [name for name, verdict in verdicts.items() if verdict.outcome != "proved"] == ["bounded"]


PROTOCOLS = """
#define KERNEL(name) extern "C" __global__ void name(int *w, int *x)
KERNEL(writes) { w[threadIdx.x] = x[0]; }
KERNEL(reads) { x[0] = w[x[1]]; }
KERNEL(exchanges) { w[threadIdx.x] = 1; __syncthreads(); x[0] = w[x[1]]; }
KERNEL(cleans_up) { if (atomicAdd(w, 1) == 7) *w = 0; }
"""


@pytest.mark.parametrize(
    ("kernels", "outcome"),
    [
        ("writes reads", "proved"),
        ("reads writes", "violated"),
        ("reads reads", "violated"),
        ("exchanges", "proved"),
        ("cleans_up", "unknown"),
    ],
)
def test_an_area_that_no_reset_covers(kernels, outcome):
    image, area = compile_cubin(PROTOCOLS).read_bytes(), m.Area("w", 1024)
    kept, given = keeping(image, image), (m.NewParameter(0, (area,)), m.NewParameter(8, (copy(1),)))
    launches = tuple(m.NewLaunch(name, ONE, ONE, given) for name in kernels.split())
    sidecar = replace(kept, bindings=(replace(kept.bindings[0], launches=launches, workspace=(area,)),))
    require(judge_sidecar(sidecar, image).verdicts[launches[0].kernel], outcome)
    assert (
        outcome != "proved" or judge_sidecar(sidecar, image).verdicts[launches[-1].kernel].outcome == outcome
    )
