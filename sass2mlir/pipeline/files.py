"""Whole cubins: working through their chosen kernels, and assembling the result."""

import functools
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TYPE_CHECKING, TypeVar

from sass2mlir.binary.cubin import Cubin
from sass2mlir.binary.function import Function
from sass2mlir.pipeline.selection import Part, Selection
from sass2mlir.pipeline.spreading import Batch, Progress, Task, spread

if TYPE_CHECKING:
    from concurrent.futures import Executor

_Report = TypeVar("_Report")
_Known = TypeVar("_Known", bound=Hashable)


def for_each(
    work: Callable[[Function, _Known], _Report],
    selection: Selection,
    known: Callable[[Part, str], _Known],
    executor: "Executor | None",
    progress: Progress | None,
) -> Iterator[tuple[Part, Part, list[_Report]]]:
    """Each part in order, the first part that is just like it, and its reports if it is that first one.

    `known` gives what is known of a kernel's launches. Equal cubins with equal launches are worked on once.
    """
    firsts: dict[Hashable, Part] = {}

    def batch(part: Part) -> Batch[tuple[Part, Part], _Report]:
        launches = tuple(known(part, choice.name) for choice in part.choices)
        first = firsts.setdefault((part.digest, launches), part)
        if first is not part:
            return Batch((part, first), [], 0)
        pairs = zip(part.functions(), launches, strict=True)
        tasks = [
            Task(functools.partial(work, function, each), len(function.text)) for function, each in pairs
        ]
        return Batch((part, part), tasks, part.size)

    for (part, first), reports in spread(map(batch, selection.parts), executor, progress):
        if progress and first is not part:
            for choice in part.choices:
                progress(choice.size)
        yield part, first, reports


def assemble(cubin: Cubin, accepted: Iterable[Function | None]) -> bytes:
    """The new file, read back first: the contracts judged functions, and it must hold just those."""
    changed = {function.section: function for function in accepted if function is not None}
    image = cubin.assemble(changed.values())
    if changed:
        expected = tuple(changed.get(function.section, function) for function in cubin.functions)
        if Cubin.parse(image).functions != expected:
            raise RuntimeError("the assembled file does not hold the kernels that were accepted")
    return image
