"""The sidecar of kernels with timers: each of their launches gets a buffer for its readings."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from sass2mlir.launch.sidecar.mapping import Mapped
from sass2mlir.launch.sidecar.model import (
    Area,
    Binding,
    Copy,
    Measure,
    NewLaunch,
    NewParameter,
    OneOf,
    Place,
    Readings,
    Same,
    Sidecar,
    readings_size,
)


class Timed(NamedTuple):
    """Of one kernel."""

    parameter: int  # the offset of the buffer's address
    regions: tuple[str, ...]


def with_readings(sidecar: Sidecar, groups: Sequence[Mapped], timed: Mapping[str, Timed]) -> Sidecar:
    """A timed kernel cannot run without a buffer of the right size, so only these launches keep a binding."""

    def successors(number: int, binding: Binding) -> Iterator[Binding]:
        if timed.keys().isdisjoint(binding.kernels):
            return iter((binding,))
        return iter(dict.fromkeys(_timed(binding, each, timed) for each in groups if each.number == number))

    bindings = (each for number, old in enumerate(sidecar.bindings) for each in successors(number, old))
    return replace(sidecar, bindings=tuple(bindings))


def _timed(binding: Binding, group: Mapped, timed: Mapping[str, Timed]) -> Binding:
    domain, workspace, launches = list(binding.domain), list(binding.workspace), []
    for number, (new, (launch, _)) in enumerate(
        zip(binding.launches or _as_they_are(binding), group.steps, strict=True)
    ):
        if not (own := timed.get(new.kernel)):
            launches.append(new)
            continue
        for measure in (Measure.GRID, Measure.BLOCK):
            if isinstance(size := new.sizes[measure], Same):
                domain.append(OneOf(measure, (getattr(launch, measure),), size.launch))
        area = Area(f"timers{number}", readings_size(launch.grid, launch.block, len(own.regions)))
        workspace.append(area)
        parameters = (*new.parameters, NewParameter(own.parameter, (area,)))
        readings = Readings(area, own.regions)
        launches.append(
            replace(new, grid=launch.grid, block=launch.block, parameters=parameters, timers=readings)
        )
    return replace(
        binding, domain=tuple(dict.fromkeys(domain)), launches=tuple(launches), workspace=tuple(workspace)
    )


def _as_they_are(binding: Binding) -> Iterator[NewLaunch]:
    for number, source in enumerate(binding.sources):
        parameters = tuple(
            NewParameter(offset, (Copy(Place(index, 0, number), size),))
            for index, (offset, size) in enumerate(source.parameters)
        )
        same = Same(number)
        yield NewLaunch(source.kernel, same, same, parameters, same, same, same)
