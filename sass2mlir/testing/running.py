"""Two binaries on the emulator, with the same inputs."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from sass2mlir.equiv.inputs import varied
from sass2mlir.equiv.invention import invented_launches
from sass2mlir.launch.arrays import Array, bits
from sass2mlir.launch.contents import initial_contents
from sass2mlir.machine.errors import EmulationError
from sass2mlir.pipeline.binaries import Binary
from sass2mlir.pipeline.outcomes import difference_in, emulated
from sass2mlir.pipeline.programs import programs_in
from sass2mlir.pipeline.selection import choose
from sass2mlir.runtime.compare import compare
from sass2mlir.runtime.execute import Outcome
from sass2mlir.runtime.program import Program, make_program


def first_difference(
    source: Binary, edited: Binary, launch: Path | None, tolerance: float | None
) -> str | None:
    """It is also one if a kernel was never seen to do anything, since nothing was then compared."""
    for name, pairs in _trials(source, edited, launch):
        is_seen, failure = False, "it has a struct among its parameters" if not pairs else "it writes nothing"
        for old, new in pairs:
            for contents in _inputs(old, is_ordinary=tolerance is not None):
                try:
                    expected = emulated(old, contents)
                except EmulationError as error:  # made-up data may be a bad index
                    failure = str(error)
                    continue
                try:
                    difference = difference_in(compare(expected, emulated(new, contents)), tolerance)
                except EmulationError as error:
                    difference = str(error)
                if difference:
                    return f"{name}, on the emulator: {difference}"
                is_seen |= _has_effect(expected, contents)
        if not is_seen:
            return f"{name} was not compared{'' if launch else ', so give launch='}: {failure}"
    return None


def _trials(source: Binary, edited: Binary, launch: Path | None) -> Iterator[tuple[str, list[list[Program]]]]:
    if launch:
        yield launch.name, [programs_in([source._path, edited._path], launch, source._glob or "*")]
        return
    olds, news = (choose(each._path, each._glob).parts for each in (source, edited))
    for old, new in zip(olds, news, strict=True):
        for function in (each for each in old.functions() if each.is_entry):
            images = old.cubin().data, new.cubin().data
            launches = invented_launches(function)
            yield (
                function.name,
                [[make_program(function.name, i, [each]) for i in images] for each in launches],
            )


def _inputs(program: Program, is_ordinary: bool) -> Iterator[dict[str, Array]]:
    """A tolerance means little beside infinities and subnormals."""
    yield {}
    yield from islice(varied(program.launches[0]), 1 if is_ordinary else None)


def _has_effect(outcome: Outcome, contents: dict[str, Array]) -> bool:
    before = ((contents.get(b.name, initial_contents(b)), array) for b, array in outcome.buffers.items())
    return bool(outcome.printed) or any((bits(old) != bits(new)).any() for old, new in before)
