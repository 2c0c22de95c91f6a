"""The kernel takes one more pointer than its source, and is otherwise launched as that was."""

from collections.abc import Iterator
from dataclasses import replace

from sass2mlir.binary.attributes import Id, names_positions, parameters
from sass2mlir.binary.function import PARAMETERS, Function
from sass2mlir.binary.signature import bank_sizes
from sass2mlir.contracts.verdict import Probing, Verdict, unknown, violated
from sass2mlir.launch.fit import Demands
from sass2mlir.launch.model import POINTER_SIZE
from sass2mlir.launch.sidecar.model import (
    Area,
    Binding,
    Copy,
    Descriptor,
    Measure,
    NewLaunch,
    NewParameter,
    Place,
    Same,
)

_ROOMS = (Id.PARAM_CBANK, Id.CBANK_PARAM_SIZE)  # each ends with the size of all parameters
_MAY_CHANGE = (*_ROOMS, Id.KPARAM_INFO, Id.COOP_GROUP_MASK_REGIDS)  # the last goes with code positions


def findings(new: Function, probing: Probing) -> Iterator[Verdict]:
    yield from _signature_faults(new, probing)
    if Demands.of(new).counts_clusters:
        yield unknown("under __block_size__, a launch does not say how many threads need the probes' buffer")
    if any(not (each.is_debug or each.offset) for each in new.pointers):
        yield unknown("the cubin takes its address, so it may be launched without the probes' buffer")
    offset = parameters(new)[-1].offset
    for binding in (
        each for each in probing.bindings if each not in probing.earlier or new.name in each.kernels
    ):
        for launch in (each for each in binding.launches or () if each.kernel == new.name):
            area = launch.parameters[-1].pieces[0]
            is_last = launch.parameters[-1] == NewParameter(offset, (area,))
            if not (is_last and isinstance(area, Area) and _uses(binding, area) == 1):
                yield violated("the binding does not give the probes an area of the workspace to themselves")
        if not any(_narrows(binding, each, new.name) for each in probing.earlier):
            yield violated("a binding does not launch it as the source was, but for the probes' buffer")


def _signature_faults(new: Function, probing: Probing) -> Iterator[Verdict]:
    old, (*kept, (offset, size)) = probing.original.function, parameters(new)
    if tuple(kept) != parameters(old) or size != POINTER_SIZE or any(sum(each) > offset for each in kept):
        yield violated("its parameters are not the source's, and one pointer behind them")
    if _other_attributes(old) != _other_attributes(new):
        yield violated("an attribute has changed that has nothing to do with its parameters")
    rooms = [int.from_bytes(each.payload[-2:], "little") for each in new.attributes if each.id in _ROOMS]
    if min([*rooms, bank_sizes(probing.image).get(new.name, 0) - PARAMETERS]) < offset + size:
        yield violated("the constant bank has no room for the new parameter")


def _other_attributes(function: Function) -> list[object]:
    return [each for each in function.attributes if each.id not in _MAY_CHANGE and not names_positions(each)]


def _uses(binding: Binding, area: Area) -> int:
    pieces = (piece for new in binding.launches or () for each in new.parameters for piece in each.pieces)
    return sum(area == (piece.base if isinstance(piece, Descriptor) else piece) for piece in pieces)


def _narrows(new: Binding, old: Binding, kernel: str) -> bool:
    """Whether it takes some of the old one's launches, and does with them what that did."""
    if (new.sources, new.dead) != (old.sources, old.dead) or not set(old.domain).issubset(new.domain):
        return False
    stripped = [
        replace(each, parameters=each.parameters[:-1], timers=None) if each.kernel == kernel else each
        for each in new.launches or ()
    ]
    launches = old.launches or [_kept(old, number) for number in range(len(old.sources))]
    return [_fixed(each, new) for each in stripped] == [_fixed(each, new) for each in launches]


def _kept(binding: Binding, number: int) -> NewLaunch:
    source, same = binding.sources[number], Same(number)
    copies = (
        NewParameter(offset, (Copy(Place(index, 0, number), size),))
        for index, (offset, size) in enumerate(source.parameters)
    )
    return NewLaunch(source.kernel, same, same, tuple(copies), same, same, same)


def _fixed(launch: NewLaunch, binding: Binding) -> object:
    """With the grid and the block that the domain leaves it."""
    only = {(measure, Same(number)): size for (measure, number), size in binding.fixed_sizes.items()}
    shapes = [
        only.get((each, launch.sizes[each]), launch.sizes[each]) for each in (Measure.GRID, Measure.BLOCK)
    ]
    return shapes, replace(launch, grid=Same(), block=Same())
