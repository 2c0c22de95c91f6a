"""Whole cubins: choosing their kernels, working through those, and assembling the result."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TypeAlias, TypeVar

from sass2mlir.binary.cubin import Cubin
from sass2mlir.binary.function import Function
from sass2mlir.errors import BadInputError
from sass2mlir.launch.model import Dimensions

_Report = TypeVar("_Report")
Blocks: TypeAlias = Mapping[str, tuple[Dimensions, ...]]  # the block sizes that each kernel is launched with


def select(cubin: Cubin, glob: str | None) -> list[Function]:
    chosen = [function for function in cubin.functions if glob is None or fnmatchcase(function.name, glob)]
    if glob is not None and not chosen:
        raise BadInputError(f"none of the cubin's {len(cubin.functions)} kernels matches '{glob}'")
    return chosen


def launched_blocks(path: Path, functions: Sequence[Function]) -> Blocks:
    from sass2mlir.launch.file import read_launches

    launches = read_launches(path)
    blocks = {
        f.name: tuple({launch.block: None for launch in launches if launch.kernel == f.name})
        for f in functions
    }
    if not any(blocks.values()):
        raise BadInputError(f"{path} launches none of the chosen kernels")
    return blocks


def for_each(
    work: Callable[[Function, tuple[Dimensions, ...]], _Report],
    functions: Sequence[Function],
    blocks: Blocks,
    jobs: int,
) -> Iterator[_Report]:
    """The reports come in the order of the functions, however many processes make them."""
    sizes = [blocks.get(function.name, ()) for function in functions]
    if jobs == 1 or len(functions) < 2:
        yield from map(work, functions, sizes)
        return
    from sass2mlir.pipeline.workers import worker_pool

    with worker_pool(min(jobs, len(functions))) as pool:
        yield from pool.map(work, functions, sizes)


def assemble(cubin: Cubin, accepted: Iterable[Function | None]) -> bytes:
    """The new file, read back first: the contracts judged functions, and it must hold just those."""
    changed = {function.section: function for function in accepted if function is not None}
    image = cubin.assemble(changed.values())
    if changed:
        expected = tuple(changed.get(function.section, function) for function in cubin.functions)
        if Cubin.parse(image).functions != expected:
            raise RuntimeError("the assembled file does not hold the kernels that were accepted")
    return image
