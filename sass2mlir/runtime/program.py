"""A cubin with its launches and its sidecar, held against each other before the GPU is touched."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from sass2mlir.binary.cubin import Cubin, read_cubin
from sass2mlir.errors import BadInputError
from sass2mlir.launch.contents import check_source
from sass2mlir.launch.file import read_launches
from sass2mlir.launch.fit import kernels_of, require_fit
from sass2mlir.launch.model import Buffer, Dimensions, Launch, buffers_of, select
from sass2mlir.launch.sidecar.agreement import require_agreement, require_fresh
from sass2mlir.launch.sidecar.mapping import Mapped, Step, map_launches
from sass2mlir.launch.sidecar.model import Sidecar
from sass2mlir.launch.sidecar.publishing import beside


@dataclass(frozen=True, slots=True)
class Program:
    name: str
    image: bytes = field(repr=False)
    launches: tuple[Launch, ...]  # with a sidecar, those of its source
    mapped: tuple[Mapped, ...] = ()  # by the sidecar, if there is one
    joined: frozenset[int] = frozenset()  # the launches that a rival runs as one with their predecessors
    readings: tuple[Buffer, ...] = ()  # of timers, to be read back with the launches' buffers

    @property
    def blocks(self) -> dict[str, tuple[Dimensions, ...]]:
        """The block sizes of each kernel, in the order of their first launches."""
        sizes: dict[str, tuple[Dimensions, ...]] = {}
        for kernel, block in dict.fromkeys((launch.kernel, launch.block) for launch in self.launches):
            sizes[kernel] = (*sizes.get(kernel, ()), block)
        return sizes

    @property
    def groups(self) -> dict[int, Mapped]:
        """By the index of their first source launch."""
        groups = self.mapped or tuple(map(Mapped.kept, self.launches))
        starts = itertools.accumulate((len(group.sources) for group in groups), initial=0)
        return dict(zip(starts, groups, strict=False))

    @property
    def steps(self) -> tuple[Step, ...]:
        """What runs."""
        return tuple(step for group in self.groups.values() for step in group.steps)

    def require_kept(self, command: str) -> None:
        """For those who take `launches` to be what the image receives."""
        if not all(group.is_kept for group in self.mapped):
            raise BadInputError(
                f"the sidecar of {self.name} changes its launches, and `{command}` cannot follow that"
            )


def read_programs(cubins: Iterable[Path], launch_file: Path, glob: str = "*") -> list[Program]:
    launches = chosen_launches(launch_file, glob)
    return aligned([read_program(path, launches) for path in cubins])


def chosen_launches(launch_file: Path, glob: str) -> tuple[Launch, ...]:
    launches = select(read_launches(launch_file), glob)
    for buffer in buffers_of(launches):
        check_source(buffer)
    return launches


def read_program(path: Path, launches: tuple[Launch, ...]) -> Program:
    cubin = read_cubin(path)
    if sidecar := beside(path):
        require_fresh(sidecar, cubin.data, None)
    return _program(str(path), cubin, launches, sidecar, None)


def make_program(
    name: str,
    image: bytes,
    launches: Iterable[Launch],
    sidecar: Sidecar | None = None,
    source: bytes | None = None,
) -> Program:
    if sidecar:
        require_fresh(sidecar, image, source)
    return _program(
        name, Cubin.parse(image), tuple(launches), sidecar, Cubin.parse(source) if source else None
    )


def aligned(rivals: Sequence[Program]) -> list[Program]:
    """Programs of the same launches, such that `load` cuts them into the same stages."""
    joined = frozenset(index for each in rivals for index in range(len(each.launches)) - each.groups.keys())
    return [replace(each, joined=joined) for each in rivals]


def _program(
    name: str, cubin: Cubin, launches: tuple[Launch, ...], sidecar: Sidecar | None, source: Cubin | None
) -> Program:
    kernels, program = kernels_of(cubin), Program(name, cubin.data, launches)
    if sidecar:
        require_agreement(sidecar, kernels, kernels_of(source) if source else None)
        program = replace(program, mapped=map_launches(sidecar, launches))
    require_fit(name, kernels, (step.launch for step in program.steps))
    return program
