"""A damaged container gets status 2 and one line, and nothing is written."""

import random
import struct

import pytest

from sass2mlir.binary.containers.container import open_container
from tests.containers.built import GROWING, app
from tests.support.hosts import needs_host_compiler

pytestmark = needs_host_compiler

PAYLOAD_SIZE, EXPANDED_SIZE = 8, 56  # in an entry's header


def hopper_entry(path):
    (unit,) = open_container(path).units
    entries = (entry for fatbin in unit.fatbins for entry in fatbin.entries)
    return next(entry for entry in entries if (entry.kind, entry.architecture) == ("cubin", "sm_90a"))


def patched(path, offset, value):
    data = bytearray(path.read_bytes())
    struct.pack_into("<Q", data, offset, value)
    return data


@pytest.fixture
def complaint(sass2mlir, tmp_path):
    def complaint(data):
        (path := tmp_path / "damaged").write_bytes(data)
        results = [
            sass2mlir(*command, path)
            for command in (["list"], ["disasm"], ["check"], ["rewrite", "-o", path])
        ]
        assert {(each.status, each.out, each.err.count("\n")) for each in results} == {(2, "", 1)}
        assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == data
        return results[-1].err

    return complaint


@pytest.mark.parametrize("format", ["fatbin", "object", "static library", "executable"])
@pytest.mark.parametrize("share", [0.01, 0.5, 0.99])
def test_a_truncated_file(complaint, format, share):
    data = app(format).read_bytes()
    assert "truncated or corrupt" in complaint(data[: int(len(data) * share)])


@pytest.mark.parametrize("kind", [("fatbin", "zstd"), ("shared library", "lz4")], ids=str)
def test_sizes_and_streams_that_lie(complaint, kind):
    entry = hopper_entry(path := app(*kind))
    assert "do not fit" in complaint(patched(path, entry.offset + PAYLOAD_SIZE, 1 << 40))
    assert "does not expand" in complaint(patched(path, entry.offset + EXPANDED_SIZE, entry.sizes[1] - 1))
    assert "does not expand" in complaint(patched(path, entry.payload_at, 0x0F0F0F0F0F0F0F0F))


@pytest.mark.parametrize(
    ("compression", "words"), [("zstd", "limit of 1024 MiB"), ("lz4", "more than its LZ4")]
)
def test_a_member_that_would_expand_too_far(complaint, compression, words):
    entry = hopper_entry(path := app("fatbin", compression))
    assert words in complaint(patched(path, entry.offset + EXPANDED_SIZE, 1 << 31))


def test_members_that_together_would_expand_too_far(complaint):
    entry = hopper_entry(path := app("fatbin", "zstd"))
    assert "limit of 64 GiB" in complaint(patched(path, entry.offset + EXPANDED_SIZE, 1 << 30) * 65)


@pytest.mark.parametrize("format", ["object", "executable"])
def test_random_damage_to_the_tables_ends_in_a_status(sass2mlir, tmp_path, format):
    data, generator, statuses = (path := app(format)).read_bytes(), random.Random(0), set()
    sections_at, entry = struct.unpack_from("<Q", data, 0x28)[0], hopper_entry(path)
    places = [*range(0x340), *range(sections_at, len(data)), *range(entry.offset, entry.payload_at)]
    for _ in range(60):
        damaged = bytearray(data)
        for place in generator.sample(places, 4):
            damaged[place] = generator.choice([0, 1, 0x80, 0xFF, generator.randrange(256)])
        (tmp_path / "damaged").write_bytes(damaged)
        files = (tmp_path / "damaged", "-o", tmp_path / "out")
        statuses.add(sass2mlir("rewrite", *files, "--passes", GROWING, "--kernel", "digest").status)
    assert statuses == {0, 2}
