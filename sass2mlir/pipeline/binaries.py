"""`sass2mlir.load`: a file to read, edit, run and save from Python."""

import functools
import os
import shutil
import tempfile
import weakref
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from sass2mlir.binary.function import Function
from sass2mlir.binary.publish import write_atomically
from sass2mlir.errors import BadInputError, RefusalError
from sass2mlir.launch.sidecar.publishing import copy_published
from sass2mlir.pipeline.batch import RewriteResult, rewrite
from sass2mlir.pipeline.selection import choose

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from sass2mlir.authoring.views import Kernel
    from sass2mlir.ir.routine import Routine
    from sass2mlir.pipeline.registry import Passes

_Path: TypeAlias = str | os.PathLike[str]


def load(source: _Path | bytes, *, kernel: str | None = None) -> "Binary":
    """A cubin or a container, with its sidecar if it has one. `kernel` chooses the ones to read and edit.

    Bad input raises `BadInputError`.
    """
    binary = Binary(kernel)
    if isinstance(source, bytes):
        write_atomically(binary._path, source)
        try:
            choose(binary._path, kernel)
        except BadInputError as error:
            raise BadInputError(str(error).replace(str(binary._path), "the input")) from None
    else:
        choose(Path(source), kernel)
        copy_published(Path(source), binary._path)
    return binary


class Binary:
    """Made by `load` and `edit`. It never changes, since it has a private copy of its file."""

    def __init__(self, kernel: str | None) -> None:
        self._glob, self._path = kernel, Path(tempfile.mkdtemp(prefix="sass2mlir-"), "binary")
        weakref.finalize(self, _remove, self._path.parent, os.getpid())
        self._result: RewriteResult | None = None

    @property
    def result(self) -> RewriteResult:
        """Of the edit that made it."""
        if self._result is None:
            raise AttributeError("a binary that was loaded has no result: `edit` gives one that has")
        return self._result

    @functools.cached_property
    def kernels(self) -> "tuple[Kernel, ...]":
        from sass2mlir.authoring.views import Kernel

        functions = (each for part in choose(self._path, self._glob).parts for each in part.functions())
        return tuple(Kernel(each.name, functools.partial(_lifted, each)) for each in functions)

    def edit(self, *passes: "Passes", numerics: str = "exact", launch: _Path | None = None) -> "Binary":
        """What the contracts accept of these passes, or of the default ones. `result` says what that is."""
        edited = Binary(self._glob)
        edited._result = rewrite(
            self._path,
            edited._path,
            passes=passes or None,
            numerics=numerics,
            kernel=self._glob,
            launch=launch,
        )
        return edited

    def run(self, launch: _Path, *, on: Literal["cpu", "gpu"] = "cpu") -> "dict[str, NDArray[Any]]":
        """Each buffer of the launch file, after the launches of the chosen kernels. `cpu` is the emulator."""
        from sass2mlir.pipeline.outcomes import outcome_of
        from sass2mlir.pipeline.programs import programs_in

        if on not in ("cpu", "gpu"):
            raise BadInputError(f"a binary runs on 'cpu' or on 'gpu', not on {on!r}")
        try:
            (program,) = programs_in([self._path], Path(launch), self._glob or "*")
            return {buffer.name: array for buffer, array in outcome_of(program, on).buffers.items()}
        except BadInputError as error:
            raise BadInputError(str(error).replace(str(self._path), "the binary")) from None

    def save(self, path: _Path) -> None:
        """Whole or not at all, with a sidecar beside it if its launches need one."""
        copy_published(self._path, Path(path))


def _lifted(function: Function) -> "Routine":
    from sass2mlir.ir.lift import lift
    from sass2mlir.kernel.load import decode_kernel

    try:
        return lift(decode_kernel(function))
    except RefusalError as refusal:
        raise BadInputError(f"the control flow of {function.name} cannot be followed: {refusal}") from None


def _remove(folder: Path, owner: int) -> None:
    if os.getpid() == owner:  # a forked worker must leave it
        shutil.rmtree(folder, ignore_errors=True)
