"""Cubins with their launches. Of a container, that is the one cubin that has the launched kernels."""

from collections.abc import Sequence
from pathlib import Path

from sass2mlir.errors import BadInputError
from sass2mlir.launch.model import Launch
from sass2mlir.pipeline.selection import choose, may_be_container
from sass2mlir.runtime.program import Program, aligned, chosen_launches, make_program, read_program


def programs_in(paths: Sequence[Path], launch_file: Path, glob: str) -> list[Program]:
    launches = chosen_launches(launch_file, glob)
    return aligned([_program(path, launches, launch_file) for path in paths])


def _program(path: Path, launches: tuple[Launch, ...], launch_file: Path) -> Program:
    if not may_be_container(path):
        return read_program(path, launches)
    selection = choose(path).only({launch.kernel for launch in launches})
    if not selection.parts:
        raise BadInputError(f"{path} has none of the kernels that {launch_file} launches")
    return make_program(str(path), selection.sole_part().cubin().data, launches)
