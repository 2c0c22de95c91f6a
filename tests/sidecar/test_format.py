import json
import random
import re

import pytest

from sass2mlir.errors import BadInputError
from sass2mlir.kernel.numerics import Grant
from sass2mlir.launch.file import read_launches
from sass2mlir.launch.sidecar import model as m
from sass2mlir.launch.sidecar.reading import read_sidecar
from sass2mlir.launch.sidecar.writing import sidecar_bytes
from tools.toolchain import ROOT


@pytest.fixture
def read(tmp_path):
    def read(document, encoding="utf-8"):
        (tmp_path / "s.json").write_text(json.dumps(document), encoding)
        return read_sidecar(tmp_path / "s.json")

    return read


@pytest.fixture
def document(pair):
    return json.loads(sidecar_bytes(pair.sidecar))


def members(value):
    """Each container, with each of its keys."""
    for key, member in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(member, dict | list):
            yield from members(member)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_it_reads_back_as_it_was(pair, read, document, encoding):
    assert read(document, encoding) == pair.sidecar


def test_every_size_and_grant_reads_back(pair, read):
    for sizes in (((2, 1, 1), 64, True), (m.Same(1),) * 3):
        fields = dict(zip(("cluster", "dynamic_shared", "cooperative"), sizes, strict=True))
        sidecar = m.Sidecar(
            "0" * 64, "f" * 64, tuple(Grant), pair.changed("fused", **fields).sidecar.bindings
        )
        assert read(json.loads(sidecar_bytes(sidecar))) == sidecar


def test_the_manuals_example_is_of_this_version(read, pair):
    """It pins the format: what is released must stay readable."""
    text = re.search(r"```json\n(.*?)```", (ROOT / "docs/sidecar.md").read_text(), re.S)[1]
    example = read(json.loads(re.sub(r"[0-9a-f]{4}\.\.\.", "0" * 64, text)))
    assert example.bindings == (pair.binding("total_split"), pair.binding("twice"))


def test_an_unknown_key_is_refused_in_every_object(read, document):
    objects = {id(holder): holder for holder, _ in members(document) if isinstance(holder, dict)}
    assert len(objects) > 80
    for holder in objects.values():
        holder["later"] = 1
        with pytest.raises(BadInputError, match="later"):
            read(document)
        del holder["later"]


def test_any_damage_is_a_refusal_in_one_line_or_another_sidecar(pair, read, document):
    places, choose = list(members(document)), random.Random(0).choice
    for _ in range(400):
        holder, key = choose(places)
        old, holder[key] = holder[key], choose([None, -1, 7, 2**70, 0.5, "", "x", [], [[]], {}, True])
        try:
            assert (read(document) == pair.sidecar) == (holder[key] == old)
        except BadInputError as error:
            assert "\n" not in str(error)
        holder[key] = old


@pytest.mark.parametrize(
    ("path", "value", "words"),
    [
        ("version", 2, "the only version"),
        ("source/sha256", "abc", "64 hexadecimal digits"),
        ("numerics", ["fast"], "one of contract, ftz, reassociate"),
        ("bindings/0/domain/0", {"at_most": 5}, r"bindings\[0\]\.domain\[0\]: a condition that .*'at_most'"),
        ("bindings/0/domain/0/holds/parameter", 3, "total has no parameter 3"),
        ("bindings/0/domain/0/bytes", "0000000000", "has 4 bytes, not 5"),
        ("bindings/1/domain/0/launch", 1, "no source launch 1"),
        ("bindings/1/domain/0/grid", [], "at least one"),
        ("bindings/1/launches", [], "at least one"),
        ("bindings/1/launches", "kept", "kept have no workspace"),
        ("bindings/1/launches/0/grid", {"launch": 2}, "no source launch 2"),
        ("bindings/1/launches/0/resets/0/start", 1, "the area 'sum' has 4 bytes, not 5"),
        ("bindings/1/workspace/0/name", "other", "no area 'sum'"),
        ("bindings/1/workspace", [{"name": n, "size": 4} for n in ("sum", "tickets", "sum")], "one name"),
        ("bindings/2/domain/3/to", 24, "a power of two"),
        ("bindings/2/launches/0/parameters/1/pieces/0/tensor_map/box", [3, 8], "no multiple of 16"),
    ],
)
def test_a_mistake_is_named(read, document, path, value, words):
    *way, last = (int(key) if key.isdigit() else key for key in path.split("/"))
    holder = document
    for key in way:
        holder = holder[key]
    holder[last] = value
    with pytest.raises(BadInputError, match=words):
        read(document)


def test_it_is_not_taken_for_a_launch_file(pair, tmp_path):
    pair.write(tmp_path)
    with pytest.raises(BadInputError, match="this is a sidecar"):
        read_launches(tmp_path / "out.cubin.launch.json")
