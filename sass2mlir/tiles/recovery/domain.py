"""The launches for which a recovery holds: those that agree with its own in all that the kernel has used."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from sass2mlir.errors import RefusalError
from sass2mlir.launch.model import Launch
from sass2mlir.launch.sidecar.domain import breach
from sass2mlir.launch.sidecar.model import (
    Aligned,
    Condition,
    Disjoint,
    Holds,
    Measure,
    NotNull,
    OneOf,
    Place,
    Region,
)
from sass2mlir.launch.sidecar.values import address_at, describe
from sass2mlir.tiles.program import Gemm, Program, View
from sass2mlir.tiles.recovery.running.setting import Setting


def domain_of(setting: Setting, program: Program, constants: Iterable[int]) -> tuple[Condition, ...]:
    """`constants` are the bytes of the bank that count."""
    launch, read = setting.launch, sorted(constants)
    inputs = [view.region(program.batch) for view in _read_only(program)]
    outputs = [each.view.region(program.batch) for each in program.outputs]
    for region in inputs + outputs:
        _require_inside(launch, region)
    bases = dict.fromkeys(setting.bases[at] for at in read if at in setting.bases)
    domain: tuple[Condition, ...] = (
        OneOf(Measure.GRID, (launch.grid,)),
        OneOf(Measure.BLOCK, (launch.block,)),
        OneOf(Measure.CLUSTER, ((1, 1, 1),)),
        OneOf(Measure.DYNAMIC_SHARED, (launch.dynamic_shared,)),
        *_held(launch, [setting.places[at] for at in read if at in setting.places]),
        *(NotNull(base.place) for base in bases),
        *(Aligned(base.place, base.alignment) for base in bases),
        *(Disjoint(each, other) for n, each in enumerate(outputs) for other in inputs + outputs[:n]),
    )
    if reason := next(filter(None, (breach(condition, [launch]) for condition in domain)), None):
        raise RefusalError(reason)
    return domain


def _read_only(program: Program) -> tuple[View, ...]:
    if isinstance(program, Gemm) and program.is_in_place:
        return (
            program.a.view,
            program.b.view,
            *(each for each in program.inputs if each != program.outputs[0].view),
        )
    return program.operands


def _held(launch: Launch, places: list[Place]) -> Iterator[Holds]:
    for (parameter, _), run in groupby(
        enumerate(places), lambda each: (each[1].parameter, each[1].offset - each[0])
    ):
        first, *others = (place for _, place in run)
        yield Holds(first, launch.arguments[parameter].data[first.offset :][: 1 + len(others)])


def _require_inside(launch: Launch, region: Region) -> None:
    assert isinstance(region.base, Place)
    buffer, start = address_at([launch], region.base)
    if start + region.start + region.size > buffer.size:
        raise RefusalError(f"it goes past the end of the buffer at {describe([launch], region.base)}")
