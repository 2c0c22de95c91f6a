import dataclasses
import random
import struct
import sys

import pytest

from sass2mlir.binary import attributes, cubin
from sass2mlir.binary.cubin import Cubin, read_cubin
from sass2mlir.binary.frames import frame_rows
from sass2mlir.binary.lines import read_lines
from sass2mlir.errors import BadInputError, RefusalError
from tools.toolchain import compile_cubin

TRIALS = 1500
SOURCE = """
    __device__ __noinline__ float twice(float x) { return x + x; }
    __device__ float table[4];
    extern "C" __global__ void k(float* p) { *p = twice(__shfl_sync(~0u, *p, 1)) + table[1]; }"""


def good(*options, abi=8):
    return compile_cubin(SOURCE, *options, abi=abi).read_bytes()


def poked(data, at, new):
    return data[:at] + new + data[at + len(new) :]


def section_field(data, index, at):
    return struct.unpack_from("<Q", data, 40)[0] + 64 * index + at


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: b"", "the file is empty"),
        (lambda: b"hello", "ELF magic"),
        (lambda: b"//\n.version 8.0\n.target sm_90a\n", "this is PTX"),
        (lambda: b"\x50\xed\x55\xba\x01\x00\x10\x00", "this is a fatbin"),
        (lambda: poked(good(), 18, b"\x3e\x00"), "host ELF"),
        (lambda: poked(good(), 49, b"\x64"), "sm_100"),
        (lambda: poked(good(abi=7), 48, b"\x50"), "sm_80"),
        (lambda: poked(good(), 7, b"\x55"), "OS ABI 0x55"),
        (lambda: good()[:40], "truncated"),
        (lambda: good()[:-1], "truncated"),
        (lambda: poked(good(), 40, b"\xff" * 8), "section header table"),
        (lambda: poked(good(), 62, b"\x00\x10"), "string table is section 4096"),
        (lambda: poked(good(), section_field(good(), 4, 32), b"\xff" * 4), "section .debug_frame ends at"),
        (lambda: poked(good(), section_field(good(), 4, 24), b"\x50\x00"), "overlaps"),
    ],
)
def test_the_cause_is_named(tmp_path, make, cause):
    path = tmp_path / "in.cubin"
    path.write_bytes(make())
    with pytest.raises(BadInputError, match=f"in.cubin: .*{cause}"):
        read_cubin(path)


def test_paths_that_are_no_cubin(tmp_path):
    for path, cause in (
        (tmp_path / "absent", "No such file"),
        (tmp_path, "directory"),
        (sys.executable, "host"),
    ):
        with pytest.raises(BadInputError, match=cause):
            read_cubin(path)


def test_a_file_over_the_limit_is_not_read(tmp_path):
    path = tmp_path / "huge.cubin"
    with path.open("wb") as file:
        file.write(good())
        file.truncate(cubin.MAX_CUBIN_BYTES + 1)  # sparse
    with pytest.raises(BadInputError, match="over the limit of 1024 MiB"):
        read_cubin(path)


def use(parsed):
    """Everything that reads a parsed function, and the writer."""
    for function in parsed.functions:
        attributes.pinned_offsets(function), attributes.indirect_branches(function)
        attributes.parameters(function), attributes.max_threads(function), attributes.group_masks(function)
        try:
            [*map(frame_rows, function.frames), *map(read_lines, function.lines)]
        except RefusalError:
            continue
    longer = [dataclasses.replace(f, text=f.text + bytes(128)) for f in parsed.functions]
    assert [f.text for f in Cubin.parse(parsed.assemble(longer)).functions] == [f.text for f in longer]


@pytest.mark.parametrize(("abi", "option"), [(7, "-lineinfo"), (8, "-lineinfo"), (8, "-rdc=true")])
def test_a_corrupt_file_is_read_or_named_and_never_crashes(abi, option):
    data, chance = good(option, abi=abi), random.Random(abi)
    tables_at = struct.unpack_from("<Q", data, 40)[0]
    rejected = 0
    for _ in range(TRIALS):
        mutant = data
        for _ in range(chance.choice((1, 1, 3))):
            at = chance.randrange(*chance.choice(((0, 64), (64, tables_at), (tables_at, len(data)))))
            new = chance.choice((chance.randbytes(1), bytes((chance.randrange(32),)), b"\xff" * 8, bytes(4)))
            mutant = poked(mutant, at, new)
        try:
            parsed = Cubin.parse(mutant)
        except BadInputError as error:
            assert "\n" not in str(error)
            rejected += 1
        else:
            use(parsed)
    assert 0.1 < rejected / TRIALS < 0.9
