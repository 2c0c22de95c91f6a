"""An image and its sidecar on disk."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from sass2mlir.binary.publish import require_writable, write_atomically
from sass2mlir.errors import BadInputError
from sass2mlir.launch.model import Blocks, Launch
from sass2mlir.launch.sidecar.agreement import require_fresh
from sass2mlir.launch.sidecar.keeping import carried, keeping, replacing
from sass2mlir.launch.sidecar.mapping import map_launches
from sass2mlir.launch.sidecar.model import Binding, Sidecar
from sass2mlir.launch.sidecar.reading import is_launch_file, read_sidecar
from sass2mlir.launch.sidecar.writing import sidecar_bytes


def sidecar_path(image: str | Path) -> Path:
    """Beside the file itself, so that a link to an image does not shed its sidecar."""
    return Path(f"{os.path.realpath(image) if os.path.islink(image) else image}.launch.json")


def beside(image: str | Path) -> Sidecar | None:
    """A user may well give a launch file this name. That is no sidecar, and is left alone."""
    path = sidecar_path(image)
    return read_sidecar(path) if _holds_a_sidecar(path) else None


def _holds_a_sidecar(path: Path) -> bool:
    return os.path.lexists(path) and not is_launch_file(path)


def _require_no_launch_file(path: Path) -> None:
    if os.path.lexists(path) and is_launch_file(path):
        raise BadInputError(f"the sidecar would overwrite the launch file {path}")


class Publication:
    """Make it before the work, so that what cannot be published fails at once."""

    def __init__(self, source: Path, image: bytes, output: Path, *, requested: bool = False) -> None:
        self._source, self._image, self._output, self._path = source, image, output, sidecar_path(output)
        require_writable(output)
        self._inherited = beside(source)
        if self._inherited:
            require_fresh(self._inherited, image, None)
        self._is_stream = output.exists() and not output.is_file()
        self._is_wanted = requested or _holds_a_sidecar(self._path)
        if self._is_wanted or (self._inherited and not self._is_stream):
            self._is_wanted = True
            self._require_room()

    def launches(self, launches: tuple[Launch, ...]) -> tuple[Launch, ...]:
        """As the input's kernels receive them. It may be a rewrite itself."""
        if not self._inherited:
            return launches
        return tuple(step.launch for each in map_launches(self._inherited, launches) for step in each.steps)

    def replaceable(self, launches: tuple[Launch, ...]) -> tuple[Launch, ...]:
        """Those that the input's own sidecar keeps, each by itself."""
        self._require_room()
        if not self._inherited:
            return launches
        groups = map_launches(self._inherited, launches)
        return tuple(group.sources[0] for group in groups if group.is_kept and len(group.sources) == 1)

    def finish(
        self, image: bytes, numerics: Iterable[str], blocks: Blocks, replacements: Sequence[Binding] = ()
    ) -> Path | None:
        """Gives the sidecar's path, if one was written."""
        is_needed = replacements or any(blocks.values()) or (self._inherited and self._inherited.is_needed)
        if not (self._is_wanted or is_needed):
            write_atomically(self._output, image)
            return None
        return self.finish_with(image, self.sidecar(image, numerics, blocks, replacements))

    def sidecar(
        self, image: bytes, numerics: Iterable[str], blocks: Blocks, replacements: Sequence[Binding]
    ) -> Sidecar:
        sidecar = (
            carried(self._inherited, image, numerics, blocks)
            if self._inherited
            else keeping(self._image, image, numerics, blocks)
        )
        return replacing(sidecar, replacements)

    def finish_with(self, image: bytes, sidecar: Sidecar) -> Path:
        self._require_room()
        publish(self._output, image, sidecar)
        return self._path

    def _require_room(self) -> None:
        if self._is_stream:
            raise BadInputError(f"no sidecar can lie beside {self._output}, which is not a regular file")
        if not self._inherited and os.path.realpath(self._source) == os.path.realpath(self._output):
            raise BadInputError(f"-o would overwrite {self._source}, which the sidecar needs as its source")
        _require_no_launch_file(self._path)
        require_writable(self._path)


def copy_published(source: Path, output: Path) -> None:
    """With its sidecar. One that lay beside the output, and would now be stale, goes."""
    image, sidecar, path = source.read_bytes(), beside(source), sidecar_path(output)
    if sidecar is None:
        write_atomically(
            output, image, mode=source.stat().st_mode & 0o777 if os.access(source, os.X_OK) else None
        )
        if _holds_a_sidecar(path):
            path.unlink()
    else:
        _require_no_launch_file(path)
        require_fresh(sidecar, image, None)
        publish(output, image, sidecar)


def publish(output: Path, image: bytes, sidecar: Sidecar) -> None:
    """The sidecar goes first. A kill then leaves a pair whose hashes disagree, never an unbound image."""
    path = sidecar_path(output)
    previous = path.read_bytes() if path.is_file() and os.access(path, os.R_OK) else None
    write_atomically(path, sidecar_bytes(sidecar))
    try:
        write_atomically(output, image)
    except BadInputError:
        if previous is None:
            path.unlink()
        else:
            write_atomically(path, previous)
        raise
