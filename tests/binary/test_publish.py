import os
import stat

import pytest

from sass2mlir.binary.publish import require_writable, write_atomically
from sass2mlir.errors import BadInputError


@pytest.fixture
def existing(tmp_path):
    path = tmp_path / "out.cubin"
    path.write_bytes(b"old")
    path.chmod(0o640)
    return path


def test_a_replaced_file_keeps_its_mode(existing):
    require_writable(existing)
    write_atomically(existing, b"new")
    assert (existing.read_bytes(), stat.S_IMODE(existing.stat().st_mode)) == (b"new", 0o640)
    assert os.listdir(existing.parent) == [existing.name]


def test_a_link_is_followed(existing):
    link = existing.with_name("link")
    link.symlink_to(existing.name)
    write_atomically(link, b"new")
    assert link.is_symlink() and existing.read_bytes() == b"new"


def test_a_pipe_is_written_and_not_replaced(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_atomically(pipe, b"new")
        assert reader.read() == b"new" and pipe.is_fifo()


@pytest.mark.parametrize(
    ("failure", "seen"),
    [(OSError(28, "No space left"), BadInputError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_a_failure_leaves_the_old_file_and_no_other(existing, monkeypatch, failure, seen):
    def fail(_):
        raise failure

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(seen):
        write_atomically(existing, b"new")
    assert existing.read_bytes() == b"old" and os.listdir(existing.parent) == [existing.name]


@pytest.mark.parametrize("write", [require_writable, lambda path: write_atomically(path, b"new")])
def test_unwritable_places_are_bad_input(existing, write):
    folder = existing.parent
    (folder / "loop").symlink_to("loop")
    causes = {folder: "a directory", folder / "no/out": "No such file", existing / "out": "Not a directory"}
    for path, cause in (
        causes | {folder / "loop": "symbolic links", folder / ("n" * 300): "too long"}
    ).items():
        with pytest.raises(BadInputError, match=f"cannot write .*{cause}"):
            write(path)
    assert sorted(os.listdir(folder)) == ["loop", existing.name]


def test_pieces_arrive_whole_or_not_at_all(existing):
    def failing():
        yield b"new"
        raise BadInputError("no second piece")

    with pytest.raises(BadInputError, match="no second piece"):
        write_atomically(existing, failing())
    assert existing.read_bytes() == b"old" and os.listdir(existing.parent) == [existing.name]
    write_atomically(existing, iter((b"ne", b"w")))
    assert existing.read_bytes() == b"new"
