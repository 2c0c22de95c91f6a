import dataclasses
import random

import numpy as np
import pytest

from sass2mlir.errors import RefusalError
from sass2mlir.launch.file import read_launches
from sass2mlir.launch.model import Pointer, select
from sass2mlir.launch.sidecar.mapping import map_launches
from sass2mlir.launch.sidecar.publishing import beside
from sass2mlir.launch.writing import write_launches
from sass2mlir.passes.fuse.joining import joined
from sass2mlir.pipeline import fusing
from sass2mlir.runtime.compare import compare
from sass2mlir.runtime.execute import Outcome
from tests.support.traffic import count, listing, rewritten
from tools.toolchain import KERNELS, compile_cubin
from tools.traffic.launches import CHAINS, chain, integer

REFUSED = {
    "scaled:xy clamped:uz": "the run-time pointers are not equal: clamped reads 'u', and scaled writes 'y'",
    "scaled:xy smoothed:yz": "smoothed reads cells that another block of scaled wrote",
    "shifted:xy scaled:yz": "scaled reads cells that another block of shifted wrote",
    "smoothed:xy scaled:yx": "scaled overwrites cells that another block of smoothed read",
    "scaled:xy clamped:yz:9": "the launch domains do not correspond",
    "summed:xy scaled:yz": "'y' is accessed atomically",
    "leaves_early:xy scaled:yz": "a thread may exit while others wait for it",
    "leaves_a_half_warp:xy scaled:yz": "a thread may exit while others wait for it",
    "uneven_trips:xy mirrored:yz": "a thread may exit while others wait for it",
    "scaled:xy with_a_variable:yz": "it reads a constant that another kernel would not have",
}


def fused(launches, passes="fuse", source="chains.cu"):
    return rewritten(source, passes, None, tuple(launches))


def fusion_of(result, launches):
    return next(step for step in result.steps(launches[-1].kernel) if "fusion" in step)


def kernels_run(result, launches):
    return [step.launch.kernel for each in map_launches(result.sidecar, launches) for step in each.steps]


def with_argument(launch, index, argument):
    return dataclasses.replace(
        launch, arguments=(*launch.arguments[:index], argument, *launch.arguments[index + 1 :])
    )


def moved(launch, index, start):
    argument = launch.arguments[index]
    return with_argument(
        launch, index, dataclasses.replace(argument, pointers=(Pointer(0, argument.buffers[0], start),))
    )


@pytest.mark.parametrize("text", CHAINS)
def test_a_chain_becomes_one_launch_with_the_same_results(text):
    length, has_barrier, passes_in_registers = CHAINS[text]
    result = fused(launches := chain(text, length), "fuse{dead=y}")
    fusion = fusion_of(result, launches)["fusion"]
    assert kernels_run(result, launches) == [fusion["kernel"]]
    assert result.differing(launches) == ({"y"} if passes_in_registers else set())
    assert (fusion["barrier"], not fusion["notes"]) == (has_barrier, passes_in_registers)
    assert not any("CONSTANT" in line for line in listing(result.output, "fused") if "mirrored" in text)


@pytest.mark.parametrize(("passes", "stores"), [("fuse", 2), ("fuse{dead=y}", 1), ("fuse{dead=*}", 1)])
def test_the_intermediate_is_stored_unless_it_is_declared_dead(passes, stores):
    launches = read_launches(KERNELS / "workloads_tiny.json")
    pair = select(launches, "scale_shift") + select(launches, "relu")
    result = fused(pair, passes, "workloads.cu")
    assert (count(result.output, "fused", "LDG"), count(result.output, "fused", "STG")) == (1, stores)
    assert result.differing(pair) == (set() if stores == 2 else {"y"})


@pytest.mark.parametrize("text", REFUSED)
def test_a_refusal_says_why_and_changes_nothing(text):
    result = fused(launches := chain(text))
    for launch in launches:
        (step,) = result.steps(launch.kernel)
        assert step["status"] == "refused" and REFUSED[text] in step["reason"]
    assert result.output.data == result.source.data and result.sidecar is None


def test_an_instruction_that_is_not_followed_is_refused_before_any_address_is_solved(monkeypatch):
    monkeypatch.delattr("sass2mlir.passes.fuse.candidate.Chain")
    launches = chain("scaled:xy fenced:yz")
    result = rewritten.__wrapped__("chains.cu", "fuse", None, launches)
    assert "what a MEMBAR does is not followed" in fusion_of(result, launches)["reason"]


def test_a_chain_that_cannot_be_built_gives_way_to_a_shorter_one(monkeypatch):
    def join_only_two(candidate, name):
        if len(candidate.launches) > 2:
            raise RefusalError("too many")
        return joined(candidate, name)

    monkeypatch.setattr(fusing, "joined", join_only_two)
    launches = chain("scaled:xy clamped:yz quotient:zu")
    result = rewritten.__wrapped__("chains.cu", "fuse", None, launches)
    assert kernels_run(result, launches)[1:] == ["quotient"] and not result.differing(launches)
    assert fusion_of(result, launches)["reason"] == "too many"


def test_pointers_into_one_buffer_must_be_equal_or_apart():
    first, second = chain("scaled:xy clamped:yz")
    assert "not equal" in fusion_of(fused([first, moved(second, 0, 4)]), [second])["reason"]
    first, second = chain("scaled:xy clamped:yx")
    assert (
        "that no other pointer reaches"
        in fusion_of(fused([first, moved(second, 1, 3996)]), [second])["reason"]
    )
    result = fused(apart := [first, moved(second, 1, 4000)])
    assert len(kernels_run(result, apart)) == 1 and not result.differing(apart)


def test_the_binding_takes_just_the_launches_that_were_proved():
    result = fused(launches := chain("scaled:xy clamped:yz"))
    first, second = launches
    other_scale = dataclasses.replace(first.arguments[3], data=np.float32(-7).tobytes())
    for taken in (chain("scaled:uv clamped:vw"), [with_argument(first, 3, other_scale), second]):
        assert len(kernels_run(result, taken)) == 1 and not result.differing(taken)
    strangers = (
        chain(each) for each in ("scaled:xy clamped:uz", "scaled:xy clamped:yx", "scaled:xy clamped:yz:9")
    )
    for kept in (*strangers, [first, with_argument(second, 2, integer(1001))], [first], [second, first]):
        assert kernels_run(result, kept) == [each.kernel for each in kept]


@pytest.mark.parametrize(
    ("text", "dead", "note"),
    [
        ("scaled:xy clamped:yz smoothed:yu", "y", "a later launch takes 'y'"),
        ("scaled:xy clamped:yz by_words:pq:3 scaled:au clamped:uv", "y", "pass on 'u', which is not dead"),
        ("scaled:xy clamped:yy", "y", "'y' is no intermediate"),
        ("scaled:xy clamped:yz", "z", "'z' is no intermediate"),
    ],
)
def test_a_buffer_that_something_needs_is_stored_though_it_is_declared_dead(text, dead, note):
    result = fused(launches := chain(text), f"fuse{{dead={dead}}}")
    assert note in "".join(fusion_of(result, launches[:2])["fusion"]["notes"])
    assert len(kernels_run(result, launches)) < len(launches) and not result.differing(launches)


def test_the_other_passes_also_run_on_the_new_kernel():
    result = fused(launches := chain("by_words:xy by_words:yz", 4000), "fuse,rename")
    name = fusion_of(result, launches)["fusion"]["kernel"]
    assert [(each["pass"], each["status"]) for each in result.steps(name)] == [("rename", "rewritten")]
    assert not result.differing(launches)


def test_the_commands_follow_a_fusion(sass2mlir, tmp_path):
    cubin, output, file = (
        compile_cubin(KERNELS / "chains.cu"),
        tmp_path / "out.cubin",
        tmp_path / "launches.json",
    )
    write_launches(file, launches := chain("scaled:xy clamped:yz"))
    rewrite = "rewrite", cubin, "-o", output, "--strict", "--passes"
    assert "needs --launch" in sass2mlir(*rewrite, "fuse").out and not output.exists()
    assert "no launch has a buffer 'q'" in sass2mlir(*rewrite, "fuse{dead=q}", "--launch", file).err
    result = sass2mlir(*rewrite, "fuse{dead=y}", "--launch", file)
    assert result.status == 0 and "thread t of clamped reads 'y' from thread t of scaled" in result.out
    checked = sass2mlir("check", output, "--source", cubin, "--launch", file)
    assert checked.status == 0 and "fused_" in checked.out
    arrays = []
    for each in (cubin, output):
        assert (
            sass2mlir("run", each, "--launch", file, "--on", "cpu", "--save", tmp_path / "out.npz").status
            == 0
        )
        saved = np.load(tmp_path / "out.npz")
        arrays.append({buffer: saved[buffer.name] for launch in launches for buffer in launch.buffers})
    (mapped,) = map_launches(beside(output), launches)
    old, new = (Outcome(each, b"") for each in arrays)
    assert [each.buffer.name for each in compare(old, new).differences] == ["y"]
    excused = compare(old, dataclasses.replace(new, dead=mapped.dead))
    assert (excused.differences, excused.dead) == ((), ("y",))


INDICES = (
    "i",
    "i ^ 1",
    "i ^ 64",
    "i ^ 128",
    "1023 - i",
    "i / 2",
    "i / 128 * 128",
    "(i + 1) % 1024",
    "i * 3 % 1024",
)


HEAD = """extern "C" __global__ void %s(const float* x, float* y, int, float) {
  unsigned i = blockIdx.x * 128 + threadIdx.x;"""


def test_the_geometry_is_what_brute_force_finds():
    chance, threads, text, cases = random.Random(1), np.arange(1024), "", []
    for number in range(9):
        written, read = chance.choice(INDICES[:5]), chance.sample(INDICES, chance.choice((1, 1, 2)))
        read = [written] if number < 2 else read
        text += f"{HEAD % f'make{number}'} y[{written}] = x[i] + 1; }}\n"
        text += f"{HEAD % f'take{number}'} y[i] = {' * '.join(f'x[{each}]' for each in read)}; }}\n"
        cases.append([eval(each.replace("/", "//"), {"i": threads}) for each in (written, *read)])
    for number, (written, *read) in enumerate(cases):
        producers = np.argsort(written)[np.array(read)]
        is_own, is_near = (np.all(producers // size == threads // size) for size in (1, 128))
        result = fused(launches := chain(f"make{number}:xy take{number}:yz"), source=text)
        step, offsets = fusion_of(result, launches), sorted(set((producers - threads).ravel().tolist()))
        (geometry,) = step["fusion"]["geometry"]
        assert geometry["reach"] == ("thread" if is_own else "block" if is_near else "grid")
        assert geometry["offsets"] == (offsets if len(offsets) <= 16 else None)
        assert geometry["recompute"]["producers"] == len(set(producers[:, 576].tolist()))
        assert geometry["recompute"]["loaded"] == 4 * geometry["recompute"]["producers"]
        assert (step["status"] == "rewritten") == is_near and not result.differing(launches)
