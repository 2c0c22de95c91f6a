"""Cubins with their launches. Of a container, that is the one cubin that has the launched kernels."""

from collections.abc import Sequence
from pathlib import Path

from sass2mlir.errors import BadInputError
from sass2mlir.launch.contents import check_source
from sass2mlir.launch.file import read_launches
from sass2mlir.launch.model import buffers_of, select
from sass2mlir.pipeline.selection import choose, may_be_container
from sass2mlir.runtime.program import Program, aligned, make_program, read_programs


def programs_in(paths: Sequence[Path], launch_file: Path, glob: str) -> list[Program]:
    if not any(map(may_be_container, paths)):
        return read_programs(paths, launch_file, glob)
    return aligned([_program(path, launch_file, glob) for path in paths])


def _program(path: Path, launch_file: Path, glob: str) -> Program:
    if not may_be_container(path):
        return read_programs([path], launch_file, glob)[0]
    launches = select(read_launches(launch_file), glob)
    for buffer in buffers_of(launches):
        check_source(buffer)
    selection = choose(path).only({launch.kernel for launch in launches})
    if not selection.parts:
        raise BadInputError(f"{path} has none of the kernels that {launch_file} launches")
    return make_program(str(path), selection.sole_part().cubin().data, launches)
