import copy
import json
import random
import struct
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest

from sass2mlir.errors import BadInputError
from sass2mlir.launch.file import read_launches
from sass2mlir.launch.model import Argument, Buffer, Element, Fill, Launch, Pointer, buffers_of, select
from sass2mlir.launch.scalars import pack_float
from tools.toolchain import KERNELS

GOOD = {
    "version": 1,
    "launches": [
        {
            "kernel": "k",
            "grid": [4, 1, 1],
            "block": [256, 1, 1],
            "dynamic_shared": 64,
            "cluster": [2, 1, 1],
            "args": [
                {"name": "x", "buffer": "f32", "count": 8, "fill": "uniform"},
                {"name": "n", "scalar": "i32", "value": -2},
                {
                    "name": "params",
                    "bytes": "00ff" * 8,
                    "pointers": [
                        {"offset": 0, "name": "q", "buffer": "f16", "count": 4, "fill": "normal"},
                        {"offset": 8, "name": "x", "buffer": "f32", "count": 8, "written_by_previous": True},
                    ],
                },
                {"name": "scale", "scalar": "f16", "value": 0.5},
            ],
        }
    ],
}
GONE = ...  # a value that JSON cannot hold, and that prints alike in every test process


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "launch.json"
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return read_launches(path)

    return read


def changed(path, value):
    document = node = copy.deepcopy(GOOD)
    *parents, last = path
    for step in parents:
        node = node[step]
    if value is GONE:
        del node[last]
    else:
        node[last] = value
    return document


def complaint(read, content):
    with pytest.raises(BadInputError) as caught:
        read(content)
    assert str(caught.value).isprintable()
    assert "launch.json: " in str(caught.value)
    return str(caught.value)


def test_every_field_is_read(read):
    x = Buffer("x", Element.F32, 8, Fill.UNIFORM)
    q = Buffer("q", Element.F16, 4, Fill.NORMAL)
    x_again = Buffer("x", Element.F32, 8, Fill.UNIFORM, written_by_previous=True)
    arguments = (
        Argument("x", bytes(8), (Pointer(0, x),)),
        Argument("n", struct.pack("<i", -2), scalar=Element.I32),
        Argument("params", b"\0\xff" * 8, (Pointer(0, q), Pointer(8, x_again))),
        Argument("scale", b"\x00\x38", scalar=Element.F16),
    )
    (launch,) = read(GOOD)
    assert launch == Launch("k", (4, 1, 1), (256, 1, 1), 64, arguments, (2, 1, 1))
    assert launch.is_dependent
    assert buffers_of([launch]) == (x, q)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_encodings_and_line_ends_do_not_matter(read, encoding, newline):
    text = json.dumps(GOOD, indent=1).replace("\n", newline) + newline
    assert read(text.encode(encoding)) == read(GOOD)


def test_whole_numbers_may_have_a_point(read):
    assert read(json.loads(json.dumps(GOOD), parse_int=float)) == read(GOOD)
    wide = {"name": "n", "scalar": "u64", "value": 2.0**53}
    assert "expected an integer" in complaint(read, changed(["launches", 0, "args", 1], wide))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b'{"version": 1,\n "launches": [}', "line 2, column 15: not valid JSON"),
        (b'{"version": 1, "version": 1, "launches": []}', 'the key "version" appears twice'),
        (b'{"version": 2, "graphs": []}', "version: expected 1, the only version"),
        (b'{"version": true, "launches": []}', "found true"),
        (b'{"launches": []}', 'the key "version" is missing'),
        (b'{"version": 1, "launches": []}', "there is no launch"),
        (b'{"version": 1, "launches": {}}', "expected a list, found an object"),
        (b"[]", "expected an object"),
        (b'{"version": 1e999}', "the number 1e999 is out of range"),
        (b'{"version": ' + b"9" * 5000 + b"}", "is out of range"),
        (b"[" * 100_000, "nested too deeply"),
        (b"\x7fELF\x02\x01\x01\xbe", "not UTF-8 or UTF-16"),
        (b" " * (17 << 20), "16 MiB at most"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_document_is_named(read, content, cause):
    assert cause in complaint(read, content)


@pytest.mark.parametrize(
    ("path", "value", "cause"),
    [
        (["kernel"], GONE, 'launches[0]: the key "kernel" is missing'),
        (["kernel"], "a\nb", "kernel: expected a string of printable characters"),
        (["blocks"], [1, 1, 1], 'unknown key "blocks" (did you mean "block"?)'),
        (["grid"], [4, 1], "grid: expected [x, y, z], found a list of 2"),
        (["grid"], [0, 1, 1], "grid[0]: expected an integer from 1 to 2147483647, found 0"),
        (["grid"], [4, 65536, 1], "grid[1]: expected an integer from 1 to 65535"),
        (["block"], [1, 1, 65], "block[2]: expected an integer from 1 to 64"),
        (["block"], [64, 32, 1], "makes 2048 threads"),
        (["block"], [True, 1, 1], "found true"),
        (["cluster"], [3, 1, 1], "does not divide the grid"),
        (["cluster"], [4, 4, 2], "makes 32 blocks"),
        (["cooperative"], 1, "expected true or false"),
        (["dynamic_shared"], 232449, "from 0 to 232448"),
        (["args", 0, "buffer"], "float", "args[0].buffer: expected one of i8, i16"),
        (["args", 0, "scalar"], "f32", "exactly one of the keys"),
        (["args", 0, "count"], 10**15, "args[0].count: expected an integer from 1 to"),
        (["args", 0, "count"], "8", 'found "8"'),
        (["args", 0, "count"], 9, "'x' is 8 x f32, but 9 x f32 at launches[0].args[0]"),
        (["args", 0, "buffer"], "i32", "'x' is 8 x f32, but 8 x i32"),
        (["args", 0, "fill"], "random", "expected one of uniform, normal, zero, poison"),
        (["args", 0, "fill"], GONE, 'needs a "fill" or a "file"'),
        (["args", 0, "file"], "x.npy", "args[0].file: there is no file"),
        (["args", 0, "file"], "x" * 300, "there is no file"),
        (["args", 1, "value"], 2**31, "from -2147483648 to 2147483647"),
        (["args", 1, "value"], 1.5, "found 1.5"),
        (["args", 3, "value"], 1e5, "a number that fits f16"),
        (["args", 2, "bytes"], "0ff", "pairs of hexadecimal digits"),
        (["args", 2, "bytes"], "00" * 40_000, "the limit is 32764"),
        (["args", 2, "pointers", 1, "offset"], 9, "pointers[1].offset: a pointer at 9 ends outside"),
        (["args", 2, "pointers", 1, "offset"], 4, "overlaps the pointer to 'q'"),
        (["args", 2, "pointers", 1, "offset"], -8, "found -8"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_wrong_launch_is_named(read, path, value, cause):
    assert cause in complaint(read, changed(["launches", 0, *path], value))


def places(node, path=()):
    children = node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ()
    for key, child in children:
        yield (*path, key)
        yield from places(child, (*path, key))


def test_no_value_in_any_place_escapes_as_another_error(read):
    rejected = 0
    for path in places(GOOD):
        for value in (GONE, None, -1, 10**30, float("nan"), "", "\ud800", "f64", [], [[]], {}, {"a": 1}):
            try:
                read(changed(path, value))
            except BadInputError as error:
                assert str(error).isprintable()
                rejected += 1
    assert rejected > 450


def test_an_unreadable_file_is_bad_input(tmp_path):
    for path, cause in ((tmp_path / "none.json", "No such file"), (tmp_path, "Is a directory")):
        with pytest.raises(BadInputError, match=cause):
            read_launches(path)


def test_a_buffer_takes_the_fill_of_its_first_mention_among_the_chosen_launches():
    launches = read_launches(KERNELS / "workloads.json")
    fills = {glob: {b.name: b.source for b in buffers_of(select(launches, glob))} for glob in ("*", "re?u")}
    assert fills["*"]["y"] is Fill.POISON
    assert fills["re?u"] == {"y": Fill.UNIFORM, "z": Fill.POISON}
    with pytest.raises(BadInputError, match="matches 'RELU'"):
        select(launches, "RELU")


def test_bf16_scalars_round_once():
    words = np.frombuffer(random.Random(1).randbytes(8000), np.float32)
    for value in words[np.abs(words) < 3e38]:
        assert pack_float(Element.BF16, float(value)) == value.astype(ml_dtypes.bfloat16).tobytes()
    assert pack_float(Element.BF16, 1 + 2**-8 + 2**-40) == b"\x81\x3f"
    for value in (3.4e38, sys.float_info.max):
        with pytest.raises(OverflowError):
            pack_float(Element.BF16, value)


def test_reading_does_not_import_numpy():
    script = "import sys, sass2mlir.launch.file; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
