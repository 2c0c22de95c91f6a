"""Whether a sidecar agrees with itself and with its two images."""

from collections.abc import Iterator

from sass2mlir.binary.attributes import Parameter
from sass2mlir.errors import BadInputError
from sass2mlir.launch.fit import Kernels, Sizes, layout, losses, misfits
from sass2mlir.launch.model import POINTER_SIZE
from sass2mlir.launch.sidecar.model import (
    Aligned,
    Area,
    Binding,
    Copy,
    Descriptor,
    Disjoint,
    Equal,
    Holds,
    NewLaunch,
    NotNull,
    OneOf,
    Place,
    Readings,
    Region,
    Same,
    Sidecar,
    digest,
    readings_size,
)
from sass2mlir.launch.tensor_map import objections


def staleness(sidecar: Sidecar, output: bytes, source: bytes | None) -> str | None:
    """Ask this before parsing the images: a changed byte may leave no cubin."""
    for role, image, bound in (("output", output, sidecar.output), ("source", source, sidecar.source)):
        if image is not None and (found := digest(image)) != bound:
            return (
                f"{sidecar.name} is bound to another {role} image: "
                f"its SHA-256 is {bound[:12]}..., and this one's is {found[:12]}..."
            )
    return None


def require_fresh(sidecar: Sidecar, output: bytes, source: bytes | None) -> None:
    if cause := staleness(sidecar, output, source):
        raise BadInputError(cause)


def require_agreement(sidecar: Sidecar, output: Kernels, source: Kernels | None) -> None:
    for binding in sidecar.bindings:
        if cause := next(disagreements(binding, output, source), None):
            raise BadInputError(f"{sidecar.name}: {cause}")


def disagreements(binding: Binding, output: Kernels, source: Kernels | None) -> Iterator[str]:
    yield from (f"the binding of {binding.name}: {flaw}" for flaw in flaws(binding))
    for each in binding.sources:
        if source is not None:
            yield from _signature_faults("source", source, each.kernel, each.parameters)
        if binding.launches is None:
            yield from _signature_faults("output", output, each.kernel, each.parameters)
            if source and each.kernel in source and each.kernel in output:
                yield from (
                    f"{each.kernel} {loss}" for loss in losses(source[each.kernel], output[each.kernel])
                )
    for new in binding.launches or ():
        stated = tuple(Parameter(each.offset, each.size) for each in new.parameters)
        yield from _signature_faults("output", output, new.kernel, stated)
        if new.kernel in output:
            yield from (f"{new.kernel} {cause}" for cause in misfits(output[new.kernel], _constants(new)))
            if output[new.kernel].needs_cluster and not (new.cluster or output[new.kernel].cluster):
                yield f"{new.kernel} needs a cluster, but the binding gives none"


def flaws(binding: Binding) -> Iterator[str]:
    """Where it names a launch, a byte or an area that it does not have."""
    if len({area.name for area in binding.workspace}) < len(binding.workspace):
        yield "two areas of the workspace have one name"
    if binding.launches is None and binding.workspace:
        yield "launches that are kept have no workspace"
    for condition in binding.domain:
        match condition:
            case OneOf():
                yield from _launch_flaws(binding, condition.launch)
            case Holds(place, data):
                yield from _place_flaws(binding, place, len(data))
            case NotNull(place) | Aligned(place):
                yield from _place_flaws(binding, place, POINTER_SIZE)
            case Equal(first, second, size):
                yield from (flaw for place in (first, second) for flaw in _place_flaws(binding, place, size))
            case Disjoint(first, second):
                if isinstance(first.base, Area) or isinstance(second.base, Area):
                    yield "a condition speaks of the source launches, not of the workspace"
                yield from (flaw for region in (first, second) for flaw in _region_flaws(binding, region))
    for region in binding.dead:
        if binding.launches is None or isinstance(region.base, Area):
            yield "only memory of the sources can be dead, and only where they are replaced"
        yield from _region_flaws(binding, region)
    for new in binding.launches or ():
        yield from _new_launch_flaws(binding, new)


def _signature_faults(role: str, kernels: Kernels, name: str, stated: tuple[Parameter, ...]) -> Iterator[str]:
    if name not in kernels:
        yield f"the {role} image has no kernel {name!r}"
    elif (actual := kernels[name].parameters) != stated:
        yield f"the {role}'s {name} has the parameters {layout(actual)}, but the binding has {layout(stated)}"


def _constants(new: NewLaunch) -> Sizes:
    """What comes from a source launch is judged when that launch is known."""
    return Sizes(**{name: value for name, value in new.sizes.items() if not isinstance(value, Same)})


def _new_launch_flaws(binding: Binding, new: NewLaunch) -> Iterator[str]:
    for value in new.sizes.values():
        if isinstance(value, Same):
            yield from _launch_flaws(binding, value.launch)
    if any(index >= len(new.parameters) for index in new.varied):
        yield f"{new.kernel} has no parameter {max(new.varied)} to vary"
    if new.timers:
        yield from _readings_flaws(new, new.timers)
    for reset in new.resets:
        yield from _region_flaws(binding, reset.region)
    for piece in (piece for parameter in new.parameters for piece in parameter.pieces):
        if isinstance(piece, Copy):
            yield from _place_flaws(binding, piece.place, piece.size)
        elif isinstance(piece, Area):
            yield from _region_flaws(binding, Region(piece, piece.size))
        elif isinstance(piece, Descriptor):
            yield from _region_flaws(binding, piece.region)
            yield from objections(piece.map, piece.start)


def _readings_flaws(new: NewLaunch, readings: Readings) -> Iterator[str]:
    area = readings.area
    if isinstance(new.grid, Same) or isinstance(new.block, Same):
        yield "a launch with timers has a grid and a block of its own"
    elif area.size != (size := readings_size(new.grid, new.block, len(readings.regions))):
        yield f"the readings of {new.kernel} take {size} bytes, and the area {area.name!r} has {area.size}"
    if not any(area in parameter.pieces for parameter in new.parameters):
        yield f"{new.kernel} is not given the area {area.name!r}, from which its timers are read"


def _launch_flaws(binding: Binding, launch: int) -> Iterator[str]:
    if launch >= len(binding.sources):
        yield f"there is no source launch {launch}"


def _place_flaws(binding: Binding, place: Place, size: int) -> Iterator[str]:
    yield from _launch_flaws(binding, place.launch)
    for source in binding.sources[place.launch : place.launch + 1]:
        if place.parameter >= len(source.parameters):
            yield f"{source.kernel} has no parameter {place.parameter}"
        elif (end := place.offset + size) > (actual := source.parameters[place.parameter].size):
            yield f"parameter {place.parameter} of {source.kernel} has {actual} bytes, not {end}"


def _region_flaws(binding: Binding, region: Region) -> Iterator[str]:
    if isinstance(region.base, Place):
        yield from _place_flaws(binding, region.base, POINTER_SIZE)
    elif region.base not in binding.workspace:
        yield f"the workspace has no area {region.base.name!r}"
    elif (end := region.start + region.size) > region.base.size:
        yield f"the area {region.base.name!r} has {region.base.size} bytes, not {end}"
