"""Tensor maps: against the driver's recorded answers, in the launch file, and on their way to the GPU."""

import ctypes
import json

import pytest
from cuda.bindings import driver as cuda

from sass2mlir.errors import BadInputError
from sass2mlir.launch.binding import bind
from sass2mlir.launch.file import read_launches
from sass2mlir.launch.tensor_encoding import decode, encode
from sass2mlir.launch.tensor_map import Outside, TensorElement, TensorMap, objections
from sass2mlir.runtime.tensor_maps import encode_with_driver
from tools.replay.hopper.driver_maps import recorded, samples

ANSWERS = list(zip(samples(), recorded(), strict=True))
ACCEPTED = [(sample, data) for sample, data in ANSWERS if data]
BUFFER = {"name": "x", "buffer": "f16", "count": 4096, "fill": "zero"}
MAP = {"dimensions": [64, 32], "box": [32, 8]}


def test_it_refuses_what_the_driver_refuses():
    assert 500 < len(ACCEPTED) < len(ANSWERS) - 500
    assert [sample for sample, data in ANSWERS if any(objections(*sample)) != (data is None)] == []


def test_it_encodes_as_the_driver_does():
    assert [sample for sample, data in ACCEPTED if encode(*sample) != data] == []


def test_it_decodes_what_the_driver_encoded():
    assert [sample for sample, data in ACCEPTED if decode(data) != sample] == []


@pytest.fixture
def read(tmp_path):
    def read(argument):
        launch = {"kernel": "k", "grid": [1, 1, 1], "block": [1, 1, 1], "args": [argument]}
        (tmp_path / "launch.json").write_text(json.dumps({"version": 1, "launches": [launch]}))
        return read_launches(tmp_path / "launch.json")[0]

    return read


def test_a_map_takes_its_type_and_strides_from_its_buffer(read):
    launch = read(BUFFER | {"tensor_map": {"dimensions": [64, 8, 4], "box": [32, 8, 1]}})
    tensor = TensorMap(TensorElement.F16, (64, 8, 4), (128, 1024), (32, 8, 1), (1, 1, 1))
    assert [buffer.name for buffer in launch.buffers] == ["x"]
    assert decode(bind(launch.arguments[0], lambda _: 0x4000)) == (tensor, 0x4000)


def test_a_struct_holds_maps_beside_its_pointers_and_bytes(read):
    options = {"type": "tf32", "start": 32, "strides": [80], "element_strides": [1, 2], "swizzle": 128}
    given = {"dimensions": [20, 9], "box": [32, 8], "l2_promotion": 256, "out_of_bounds": "nan", **options}
    pointer, tensor = BUFFER | {"name": "y", "offset": 8}, BUFFER | {"offset": 64, "tensor_map": given}
    launch = read({"name": "s", "bytes": "ab" * 200, "pointers": [pointer], "tensor_maps": [tensor]})
    data = bind(launch.arguments[0], lambda buffer: {"x": 0x4000, "y": 0x8000}[buffer.name])
    assert data[:64] + data[192:] == b"\xab" * 8 + (0x8000).to_bytes(8, "little") + b"\xab" * 56
    wanted = TensorMap(TensorElement.TF32, (20, 9), (80,), (32, 8), (1, 2), 0, 128, 256, Outside.NAN)
    assert decode(data[64:192]) == (wanted, 0x4020)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"dimensions": []}, ".dimensions: expected a list of 1 to 5, found a list of 0"),
        ({"dimensions": [64, 0]}, ".dimensions[1]: expected an integer from 1 to 4294967296, found 0"),
        ({"box": [32]}, ".box: expected a list of 2 for a tensor of rank 2, found a list of 1"),
        ({"box": [32, 257]}, ".box[1]: expected an integer from 1 to 256, found 257"),
        ({"element_strides": [1, 9]}, ".element_strides[1]: expected an integer from 1 to 8, found 9"),
        ({"swizzle": "128B"}, '.swizzle: expected one of 0, 32, 64, 128, found "128B"'),
        ({"swizzle": False}, ".swizzle: expected one of 0, 32, 64, 128, found false"),
        ({"swizle": 32}, ': unknown key "swizle" (did you mean "swizzle"?)'),
        ({"swizzle": 32}, ": a row of the box has 64 bytes, and the swizzle spans only 32"),
        ({"box": [12, 8]}, ": a row of the box has 24 bytes, which is no multiple of 16"),
        ({"dimensions": [60, 32]}, ": the stride 120 is no multiple of 16 bytes"),
        ({"start": 8}, ": the tensor starts at byte 8, which is no multiple of 16"),
        ({"interleave": 16}, ": an interleaved tensor has at least 3 dimensions"),
        ({"type": "u16", "out_of_bounds": "nan"}, ": u16 has no NaN to fill with"),
        ({"type": "f32", "box": [256, 256]}, ": the box has 262144 bytes, and the limit is 233472"),
        ({"start": 4112}, ": the tensor ends at byte 8208, but the buffer 'x' has 8192"),
    ],
)
def test_a_wrong_map_is_named_in_one_line(read, change, complaint):
    with pytest.raises(BadInputError) as raised:
        read(BUFFER | {"tensor_map": MAP | change})
    assert str(raised.value).endswith(f"launches[0].args[0].tensor_map{complaint}")


@pytest.mark.parametrize(
    ("offset", "complaint"),
    [
        (0, "a tensor map at 0 overlaps the pointer to 'x'"),
        (32, "expected a multiple of 64, found 32"),
        (128, "a tensor map at 128 ends outside the argument's 192 bytes"),
    ],
)
def test_a_map_needs_its_own_place_in_a_struct(read, offset, complaint):
    members = {
        "pointers": [BUFFER | {"offset": 0}],
        "tensor_maps": [BUFFER | {"offset": offset, "tensor_map": MAP}],
    }
    with pytest.raises(BadInputError) as raised:
        read({"name": "s", "bytes": "00" * 192, **members})
    assert str(raised.value).endswith(f"tensor_maps[0].offset: {complaint}")


def test_the_driver_is_asked_in_its_own_terms(monkeypatch):
    asked, answer = [], cuda.CUtensorMap()
    ctypes.memmove(answer.getPtr(), bytes(range(128)), 128)

    def fake(*arguments):
        asked.extend([*map(int, each)] if isinstance(each, list) else each for each in arguments)
        return cuda.CUresult.CUDA_SUCCESS, answer

    monkeypatch.setattr(cuda, "cuTensorMapEncodeTiled", fake)
    tensor = TensorMap(TensorElement.BF16, (20, 9), (80,), (32, 8), (1, 2), 0, 64, 256, Outside.NAN)
    assert encode_with_driver(tensor, 0x4000) == bytes(range(128))
    assert asked[1:7] == [2, 0x4000, [20, 9], [80], [32, 8], [1, 2]]
    names = [option.name.rpartition("_")[2] for option in (asked[0], *asked[7:])]
    assert names == ["BFLOAT16", "NONE", "64B", "256B", "FMA"]
