import functools
import gc
import json
import random
import struct
import subprocess
import sys

import numpy as np
import pytest
from cuda.bindings import driver as cuda

from sass2mlir.errors import BadInputError
from sass2mlir.launch import tensor_encoding
from sass2mlir.launch.binding import bind
from sass2mlir.launch.file import read_launches
from sass2mlir.launch.model import Fill
from sass2mlir.launch.tensor_map import TensorElement, TensorMap
from sass2mlir.launch.writing import write_launches
from sass2mlir.runtime import capture
from sass2mlir.runtime.capturing.allocations import Allocation, Allocations
from sass2mlir.runtime.driver import call
from tests.capture.driver_cases import CASES, NUMBERS
from tests.capture.plain import download, functions, image, launch, pointer, upload
from tools.toolchain import compile_cubin

BLOB = """
struct alignas(64) Blob { char bytes[320]; };
namespace deep { template <int> __global__ void take(Blob) {} }
"""
ROWS = TensorMap(TensorElement.F32, (8, 4), (32,), (8, 2), (1, 1))


@pytest.fixture
def incrementing():
    increment, x = functions(image())("increment"), upload(NUMBERS)
    return x, lambda stream: launch(increment, stream, pointer(x))


def saved_blob(data, folder):
    cubin = compile_cubin(f"{BLOB}\ntemplate __global__ void deep::take<1>(Blob);").read_bytes()
    take = functions(cubin)("_ZN4deep4takeILi1EEEv4Blob")
    (saved,) = capture(lambda stream: launch(take, stream, data.ljust(320, b"\0"))).save(folder)
    assert saved.launch_file.name == "0-take.json"
    return read_launches(saved.launch_file)[0].arguments[0]


@pytest.mark.parametrize("case", CASES)
def test_as_on_a_gpu(case, tmp_path, run):
    case(tmp_path, run)


@pytest.mark.parametrize("warmup", [0, 1, 3])
def test_only_the_warm_up_runs(incrementing, warmup):
    x, program = incrementing
    capture(program, warmup=warmup)
    assert download(x, 1) == warmup


def test_a_stream_of_the_callers_is_recorded(incrementing):
    stream, (_, program) = call(cuda.cuStreamCreate, cuda.CUstream_flags.CU_STREAM_NON_BLOCKING), incrementing
    assert capture(functools.partial(program, stream), stream=int(stream)).kernels
    assert capture(program, stream, stream=stream).kernels


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"stream": 0}, "default stream"),
        ({"stream": "side"}, "not a CUDA stream"),
        ({"warmup": -1}, "warmup"),
    ],
)
def test_bad_options(incrementing, options, cause):
    with pytest.raises(BadInputError, match=cause):
        capture(incrementing[1], **options)


def test_it_makes_no_context(driver, incrementing):
    driver.context = 0
    with pytest.raises(BadInputError, match="no CUDA context"):
        capture(incrementing[1])


def test_an_interruption_ends_the_recording(driver):
    def interrupted():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        capture(interrupted, warmup=0)
    assert not driver.recording and not driver.graphs and gc.isenabled()


def test_a_capture_owns_its_graph_and_its_stream(driver, incrementing):
    first, second = capture(incrementing[1]), capture(incrementing[1])
    first.replay()
    assert len(driver.graphs) == len(driver.blocking) == 2
    del first, second
    gc.collect()
    assert not driver.graphs and not driver.executables
    capture(incrementing[1])
    assert len(driver.blocking) == 2


def test_what_cannot_be_saved_leaves_no_folder(driver, incrementing, tmp_path):
    x, program = incrementing
    with pytest.raises(BadInputError, match="no captured kernel matches"):
        capture(program).save(tmp_path / "out", kernel="other")

    def with_a_callback(stream):
        call(cuda.cuMemsetD8Async, x, 0, 4, stream)
        driver.recording[int(stream)][-1].kind = "host"
        program(stream)

    with pytest.raises(BadInputError, match="a host node"):
        capture(with_a_callback, warmup=0).save(tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_pointers_are_found_at_any_offset(tmp_path):
    x, y, generator = upload(NUMBERS), upload(-NUMBERS), random.Random(1)
    for _ in range(20):
        data, expected = bytearray(generator.randbytes(320)), set()
        for offset in range(generator.randrange(8), 312, 29):
            start = generator.choice((0, 3, 256))
            data[offset : offset + 8] = pointer(generator.choice((x, y)) + start)
            expected.add((offset, start))
        argument = saved_blob(bytes(data), tmp_path)
        assert {(each.offset, each.start) for each in argument.pointers} == expected
        assert bind(argument, lambda buffer: x if np.load(buffer.source).view("f4")[1] > 0 else y) == data


def test_a_tensor_map_is_described_only_if_it_encodes_to_the_same_bytes(tmp_path):
    x = upload(NUMBERS)
    plain = tensor_encoding.encode(ROWS, x + 128)
    unknown_bit, too_long = plain[:127] + b"\1", tensor_encoding.encode(ROWS, x + 144)
    for other in unknown_bit, too_long:
        data = bytes(64) + plain + other
        argument = saved_blob(data, tmp_path)
        ((tensor,), (address,)) = argument.tensors, argument.pointers
        assert (tensor.offset, tensor.start, tensor.map, tensor.buffer.element) == (64, 128, ROWS, "f32")
        assert address.offset == 192
        assert bind(argument, lambda _: x) == data


def test_the_commands_take_a_saved_capture(incrementing, tmp_path, sass2mlir):
    (saved,) = capture(incrementing[1]).save(tmp_path)
    result = sass2mlir("check", saved.cubin, "--launch", saved.launch_file, "--kernel", "increment")
    assert result.status == 0, result


def test_allocations_that_overlap_become_one():
    generator = random.Random(2)
    for _ in range(100):
        allocations, base = Allocations(), 1 << 40
        allocations.reserve(base, 400)
        made = [Allocation(base + generator.randrange(300), generator.randrange(1, 30)) for _ in range(12)]
        for each in made:
            allocations.add(each)
        used = {address for each in made for address in range(each.address, each.end)}
        for each in made:
            found = allocations.find(each.address)
            assert found.address <= each.address and each.end <= found.end
            assert used >= set(range(found.address, found.end))
            assert all(
                any(other.address < at < other.end for other in made)
                for at in range(found.address + 1, found.end)
            )
        assert all(
            allocations.find(at) is None for at in range(base + 1, base + 400) if not {at, at - 1} & used
        )


def test_a_written_launch_file_reads_back_the_same(tmp_path):
    np.save(tmp_path / "x.npy", NUMBERS)
    x = {"name": "x", "buffer": "f32", "count": 64, "file": "x.npy"}
    arguments = [
        x | {"start": 256},
        {"name": "y", "buffer": "u8", "count": 1, "fill": "poison", "written_by_previous": True},
        {"name": "f", "scalar": "bf16", "value": -0.3},
        {"name": "s", "bytes": "07" * 16, "pointers": [x | {"offset": 3, "start": 5}]},
    ]
    listed = {"kernel": "k", "grid": [2, 1, 1], "block": [1, 2, 3], "cooperative": True, "args": arguments}
    (tmp_path / "a.json").write_text(json.dumps({"version": 1, "launches": [listed]}))
    launches = read_launches(tmp_path / "a.json")
    write_launches(tmp_path / "b.json", launches)
    assert read_launches(tmp_path / "b.json") == launches
    assert launches[0].buffers[1].source is Fill.POISON
    assert bind(launches[0].arguments[3], lambda _: 1000)[3:11] == struct.pack("<Q", 1005)
    (tmp_path / "a.json").write_text((tmp_path / "a.json").read_text().replace("256", "257"))
    with pytest.raises(BadInputError, match=r"start: expected an integer from 0 to 256"):
        read_launches(tmp_path / "a.json")


def test_it_imports_no_framework_and_no_compiler():
    heavy = {"torch", "triton", "cupy", "torch_mlir", "z3"}
    code = f"import sys; from sass2mlir.runtime import capture; sys.exit(bool({heavy} & sys.modules.keys()))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
