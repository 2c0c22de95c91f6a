import os
from pathlib import Path

import pytest

from sass2mlir.errors import BadInputError
from sass2mlir.launch.file import read_launches
from sass2mlir.launch.sidecar import model as m
from sass2mlir.launch.sidecar import publishing
from sass2mlir.launch.sidecar.publishing import Publication, beside, sidecar_path
from sass2mlir.runtime.program import read_programs
from tests.support import bindings

BLOCKS = ((32, 1, 1), (64, 1, 1))


@pytest.fixture
def paths(pair, tmp_path):
    (tmp_path / "in.cubin").write_bytes(pair.source)
    return tmp_path / "in.cubin", tmp_path / "out.cubin"


def rewrite(source, output, *, requested=False, blocks=None, numerics=()):
    """Bytes after a cubin's end stand for an edit."""
    image = source.read_bytes()
    return Publication(source, image, output, requested=requested).finish(
        image + b"\0", numerics, blocks or {}
    )


def test_it_is_written_on_request_or_for_a_proof_that_relied_on_blocks(pair, paths):
    assert rewrite(*paths, blocks={"twice": ()}) is None
    assert beside(paths[1]) is None
    assert rewrite(*paths, blocks={"twice": BLOCKS}, numerics={"ftz"}) == Path(f"{paths[1]}.launch.json")
    sidecar = beside(paths[1])
    assert (sidecar.source, sidecar.output) == tuple(m.digest(path.read_bytes()) for path in paths)
    assert sidecar.numerics == ("ftz",)
    assert {each.name: each.domain for each in sidecar.bindings} == dict.fromkeys(
        ("total", "tile", "plus_one"), ()
    ) | {"twice": (m.OneOf(m.Measure.BLOCK, BLOCKS),)}


def test_one_that_lies_there_is_renewed(pair, tmp_path):
    paths = pair.write(tmp_path)
    rewrite(*paths)
    assert beside(paths[1]).output == m.digest(paths[1].read_bytes())
    assert not beside(paths[1]).is_needed


def test_a_rewrite_of_a_rewrite_carries_it_forward_even_in_place(pair, tmp_path):
    _, output = pair.write(tmp_path)
    launches = read_launches(bindings.write_launches(tmp_path))
    assert Publication(output, pair.output, output).launches(launches)[0].kernel == "total_split"
    rewrite(output, output, numerics={"ftz"}, blocks={"fused": BLOCKS, "total_split": BLOCKS})
    carried = beside(output)
    assert (carried.source, carried.numerics) == (pair.sidecar.source, ("ftz", "reassociate"))
    assert carried.bindings[:3] == pair.sidecar.bindings[:3]
    assert carried.bindings[3].domain[-1] == m.OneOf(m.Measure.BLOCK, BLOCKS, launch=1)
    with pytest.raises(BadInputError, match="its proof does not cover"):
        rewrite(output, output, blocks={"total_split": BLOCKS[1:]})
    output.write_bytes(pair.output)
    with pytest.raises(BadInputError, match="another output image"):
        rewrite(output, tmp_path / "other.cubin")


@pytest.mark.parametrize("need", [{"requested": True}, {"blocks": {"twice": BLOCKS}}])
def test_it_never_costs_the_source_or_a_launch_file(pair, paths, tmp_path, need):
    source, output = paths
    with pytest.raises(BadInputError, match="needs as its source"):
        rewrite(source, source, **need)
    with pytest.raises(BadInputError, match="not a regular file"):
        rewrite(source, Path(os.devnull), **need)
    bindings.write_launches(tmp_path).rename(sidecar_path(output))
    with pytest.raises(BadInputError, match="would overwrite the launch file"):
        rewrite(source, output, **need)
    assert (source.read_bytes(), output.exists()) == (pair.source, False)
    assert rewrite(source, output) is None
    assert read_programs([output], sidecar_path(output))[0].mapped == ()


def test_a_link_to_the_image_keeps_the_sidecar(pair, tmp_path):
    (tmp_path / "link").symlink_to(pair.write(tmp_path)[1])
    assert beside(tmp_path / "link") == pair.sidecar


@pytest.mark.parametrize("failure", [KeyboardInterrupt, BadInputError])
@pytest.mark.parametrize("had_sidecar", [False, True])
def test_a_stop_between_the_two_files(pair, paths, tmp_path, monkeypatch, failure, had_sidecar):
    output, launches, write = paths[1], bindings.write_launches(tmp_path), publishing.write_atomically
    pair.write(tmp_path) if had_sidecar else output.write_bytes(pair.source)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}

    def stopping(path, data):
        if path == output:
            raise failure
        write(path, data)

    monkeypatch.setattr(publishing, "write_atomically", stopping)
    with pytest.raises(failure):
        rewrite(*paths, requested=True)
    if failure is BadInputError:
        assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
    else:
        with pytest.raises(BadInputError, match="another output image"):
            read_programs([output], launches)
