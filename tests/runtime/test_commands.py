"""`run` and `bench` against the fake driver."""

import ctypes
import itertools
import json

import numpy as np
import pytest
from cuda.bindings import driver as cuda

from sass2mlir.errors import BadInputError
from tools.toolchain import compile_cubin

SOURCE = """
struct Pair { int tag; float *data; };
extern "C" {
__global__ void __launch_bounds__(64) scale(const float *x, float *y, float factor) { *y = *x * factor + N; }
__global__ void __cluster_dims__(2, 1, 1) nested(Pair pair) { *pair.data = pair.tag; }
}
"""
SCALE = "f4* f4* f4"


def buffer(name, fill, **more):
    return {"name": name, "buffer": "f32", "count": 64, "fill": fill} | more


def scaling(source="x", target="y", factor=2, **more):
    fill = "uniform" if source == target else "poison"
    factor = {"name": "factor", "scalar": "f32", "value": factor}
    return {"kernel": "scale", "args": [buffer(source, "uniform"), buffer(target, fill), factor]} | more


def scale(x, y, factor):
    y[:] = x * factor


@pytest.fixture
def a(driver):
    cubin = compile_cubin(SOURCE, "-DN=1")
    driver.define(cubin, "scale", SCALE, scale, 1.0)
    return cubin


@pytest.fixture
def b(driver):
    cubin = compile_cubin(SOURCE, "-DN=2")
    driver.define(cubin, "scale", SCALE, scale, 0.5)
    return cubin


def test_launches_run_in_order_on_shared_buffers(command, launch_file, driver, a, tmp_path):
    np.save(tmp_path / "x.npy", np.arange(64, dtype=np.float32))
    first = scaling()
    first["args"][0]["file"] = "x.npy"
    launches = launch_file(first, scaling("y", "z", 3, grid=[3, 2, 1], block=[8, 4, 2]))
    status, text = command("run", a, "--launch", launches, "--save", tmp_path / "out.npz")
    with np.load(tmp_path / "out.npz") as saved:
        assert {name: saved[name][5] for name in saved} == {"x": 5, "y": 10, "z": 30}
    assert status == 0
    assert text.splitlines()[-1].split() == ["z", "f32", "64", "0", "378"]
    assert (driver.launches[1].grid, driver.launches[1].block) == ((3, 2, 1), (8, 4, 2))
    assert driver.contexts == 0


def test_a_struct_receives_its_pointers(command, launch_file, driver, a):
    def nested(pair):
        driver.memory[int(pair[1])].view("f4")[:60] = pair[0]

    driver.define(a, "nested", "u8,u8", nested)
    pair = {"name": "pair", "bytes": "07" + "00" * 15, "pointers": [buffer("data", "poison", offset=8)]}
    _, text = command("run", a, "--launch", launch_file({"kernel": "nested", "args": [pair]}))
    assert text.splitlines()[-1].split() == ["data", "f32", "64", "7", "7", "4", "still", "poison"]


def test_launch_attributes_reach_the_driver(command, launch_file, driver, a):
    first = scaling(dynamic_shared=100_000, grid=[16, 1, 1], cluster=[16, 1, 1])
    dependent = scaling("y", "z", dynamic_shared=16)
    for launch in (first, dependent):
        launch["args"][0]["written_by_previous"] = True
    command("run", a, "--launch", launch_file(first, dependent, scaling(cooperative=True)))
    assert [(each.shared, each.attributes) for each in driver.launches] == [
        (100_000, {"CLUSTER_DIMENSION": (16, 1, 1)}),
        (16, {"PROGRAMMATIC_STREAM_SERIALIZATION": 1}),
        (0, {"COOPERATIVE": 1}),
    ]
    assert driver.allowed == {
        ("scale", "MAX_DYNAMIC_SHARED_SIZE_BYTES"): 100_000,
        ("scale", "NON_PORTABLE_CLUSTER_SIZE_ALLOWED"): 1,
    }


PAIR = {"kernel": "nested", "args": [{"name": "pair", "bytes": "00" * 16}]}


@pytest.mark.parametrize(
    ("launch", "options", "cause"),
    [
        (scaling(kernel="scal"), [], "has no kernel 'scal' (the nearest is 'scale')"),
        (scaling(args=[]), [], "scale has 3 parameters (sizes [8, 8, 4]), but the launch gives 0"),
        (
            scaling(args=[buffer("x", "zero")] * 3),
            [],
            "takes 4 bytes as parameter 2, but the argument 'x' has 8",
        ),
        (scaling(block=[65, 1, 1]), [], "allows 64 threads a block"),
        (PAIR | {"cluster": [1, 1, 1]}, [], "requires the cluster [2, 1, 1], but"),
        (PAIR | {"grid": [3, 1, 1]}, [], "does not divide the grid"),
        (scaling(args=[buffer("x", "zero", file="launch.json")]), [], "not a whole .npy file"),
        (scaling(), ["--kernel", "other*"], "no kernel of the launch file matches 'other*'"),
        (scaling(), ["--timeout", "nan"], "--timeout takes a positive number"),
        (scaling(), ["--save", "no/such/folder/out.npz"], "cannot write"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_found_before_the_gpu_is_touched(
    command, launch_file, driver, a, launch, options, cause
):
    driver.failing["cuInit"] = cuda.CUresult.CUDA_ERROR_NO_DEVICE
    with pytest.raises(BadInputError) as caught:
        command("run", a, "--launch", launch_file(launch), *options)
    assert cause in str(caught.value)


def test_only_a_hopper_gpu_is_used(command, launch_file, driver, a, monkeypatch):
    def no_library(flags):
        raise RuntimeError("libcuda.so.1 not found")

    arguments = ("run", a, "--launch", launch_file(scaling()))
    driver.devices = [("Fake A100", 8, 0), ("Fake H200", 9, 0)]
    command(*arguments)
    assert driver.device == 1
    driver.devices.pop()
    with pytest.raises(BadInputError, match=r"needs a Hopper GPU.*has Fake A100$"):
        command(*arguments)
    monkeypatch.setattr(cuda, "cuInit", no_library)
    with pytest.raises(BadInputError, match="no NVIDIA driver is installed"):
        command(*arguments)


def test_buffers_must_fit_the_gpu(command, launch_file, a):
    launch = scaling()
    launch["args"][0]["count"] = 1 << 35
    with pytest.raises(BadInputError, match="take 131072 MiB, and the GPU has 1024 MiB free"):
        command("run", a, "--launch", launch_file(launch))


def test_every_status_is_checked(command, launch_file, driver, a, b):
    launches = launch_file(scaling("x", "x", dynamic_shared=4))
    # A failed query is followed by a synchronization, which reports the fault. The others are for `tune`.
    skipped = {"cuStreamQuery", "cuModuleUnload", "cuOccupancyMaxActiveBlocksPerMultiprocessor"}
    for name in sorted({name for name in dir(driver) if name.startswith("cu")} - skipped):
        driver.failing, driver.pending, driver.captured = {name: cuda.CUresult.CUDA_ERROR_UNKNOWN}, [], None
        with pytest.raises(BadInputError, match="CUDA_ERROR_UNKNOWN"):
            command("bench", a, b, "--launch", launches, "--cold", "--rounds", 3)


def test_a_failure_names_its_kernel_and_keeps_the_old_output(command, launch_file, driver, a, tmp_path):
    output = tmp_path / "out.npz"
    output.write_text("old")
    driver.failing["cuLaunchKernelEx"] = cuda.CUresult.CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES
    with pytest.raises(BadInputError, match=r"cubin: scale: .*CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES"):
        command("run", a, "--launch", launch_file(scaling()), "--save", output)
    assert output.read_text() == "old"
    assert driver.contexts == 0


def test_an_endless_kernel_is_not_waited_for(command, launch_file, driver, a):
    driver.failing["cuStreamQuery"] = cuda.CUresult.CUDA_ERROR_NOT_READY
    with pytest.raises(BadInputError, match="still running after"):
        command("run", a, "--launch", launch_file(scaling()), "--timeout", 0.001)
    assert driver.contexts == 1


def samples(history):
    """The work before each pair of events, and the work between them."""
    groups = [list(group) for is_event, group in itertools.groupby(history, "event".__eq__)]
    work = [group for group in groups if "event" not in group]
    return [(before, timed) for before, timed in itertools.pairwise(work) if timed[0].startswith("scale")]


def test_bench_interleaves_batches(command, launch_file, driver, a, b):
    status, text = command("bench", a, b, "--launch", launch_file(scaling()), "--rounds", 5, "--json")
    result = json.loads(text)
    assert result["version"] == 1
    (kernel,) = result["kernels"]
    assert (status, result["outputs"][0]["verdict"], kernel["batch"]) == (0, "identical", 5)
    assert [(each["samples_ms"], each["speedup"]) for each in kernel["timings"]] == [
        ([1.0] * 5, 1.0),
        ([0.5] * 5, 2.0),
    ]
    slow, fast = ["scale 1"] * 5, ["scale 0.5"] * 5
    assert [timed for _, timed in samples(driver.history)][-4:] == [slow, fast, fast, slow]


def test_cold_flushes_outside_the_events(command, launch_file, driver, a, b):
    _, text = command("bench", a, b, "--launch", launch_file(scaling(), scaling("y", "z")), "--cold")
    assert samples(driver.history)[-2:] == [(["set 16384"], ["scale 0.5"]), (["set 16384"], ["scale 1"])]
    assert "Fake H100, cold cache" in text
    assert [line.split()[-1] for line in text.splitlines() if line.startswith("geometric")] == ["2.000x"]


def test_a_kernel_that_works_in_place_always_sees_fresh_inputs(command, launch_file, driver, a):
    seen = set()
    driver.define(a, "scale", SCALE, lambda x, y, factor: (seen.add(x.tobytes()), scale(x, y, factor)))
    status, text = command("bench", a, a, "--launch", launch_file(scaling("x", "x")), "--json")
    assert (status, len(seen), json.loads(text)["kernels"][0]["restored"]) == (0, 1, ["x"])


def test_a_tolerance_admits_rounding(command, launch_file, driver, a, b):
    driver.define(b, "scale", SCALE, lambda x, y, factor: scale(x, y, np.nextafter(factor, np.float32(3))))
    arguments = ("bench", a, b, "--launch", launch_file(scaling()))
    status, text = command(*arguments)
    assert status == 1
    assert "y: 64 of 64 elements differ" in text
    assert "pass --tolerance" in text
    assert [command(*arguments, "--tolerance", tolerance)[0] for tolerance in (1e-9, 1e-6)] == [1, 0]
    with pytest.raises(BadInputError, match="--tolerance takes"):
        command(*arguments, "--tolerance", -1)


def test_an_output_left_by_the_first_cubin_does_not_cover_for_the_second(command, launch_file, driver, a, b):
    driver.define(b, "scale", SCALE, lambda x, y, factor: scale(x[:63], y[:63], factor))
    status, text = command("bench", a, b, "--launch", launch_file(scaling()), "--tolerance", "inf", "--json")
    assert status == 1
    assert json.loads(text)["outputs"][0]["differences"] == [
        {"buffer": "y", "count": 1, "first": 63, "largest": None, "relative_error": None}
    ]
    assert "leaves 1 elements of y as poison" in command("bench", b, b, "--launch", launch_file(scaling()))[1]


def test_a_cubin_that_varies_by_itself_is_pointed_out(command, launch_file, driver, a):
    counter = itertools.count()
    driver.define(a, "scale", SCALE, lambda x, y, factor: y.fill(next(counter)))
    assert "differs from itself" in command("bench", a, a, "--launch", launch_file(scaling()))[1]


def test_printed_text_is_shown_by_run_and_compared_by_bench(command, launch_file, driver, a, b):
    driver.define(a, "scale", SCALE, lambda *_: ctypes.CDLL(None).printf(b"one\n"))
    driver.define(b, "scale", SCALE, lambda *_: ctypes.CDLL(None).printf(b"two\n"))
    launches = launch_file(scaling())
    assert command("run", a, "--launch", launches)[1].startswith("one\nbuffer")
    status, text = command("bench", a, a, b, "--launch", launches, "--json")
    assert (status, [each["prints_the_same"] for each in json.loads(text)["outputs"]]) == (1, [True, False])
