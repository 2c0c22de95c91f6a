"""The domain in which a candidate can be one launch, and that launch."""

import hashlib
import re
from collections.abc import Collection, Iterator
from itertools import combinations

from sass2mlir.isa.meaning.formula import Expr
from sass2mlir.launch.fit import Demands
from sass2mlir.launch.sidecar import model
from sass2mlir.launch.sidecar.model import Binding, Condition, Measure, OneOf, Place, Region
from sass2mlir.passes.fuse.candidate import Candidate
from sass2mlir.traffic.chain import Stage

_LONGEST_NAME = 80


def domain_of(candidate: Candidate) -> tuple[Condition, ...]:
    return tuple(_conditions(candidate))


def binding_of(candidate: Candidate, dead: Collection[Expr]) -> Binding:
    stages, first = candidate.chain.stages, candidate.launches[0]
    domain, regions = domain_of(candidate), tuple(_region(candidate, e) for e in candidate.given if e in dead)
    totals = (
        _static_shared(stage) + launch.dynamic_shared
        for stage, launch in zip(stages, candidate.launches, strict=True)
    )
    launch = model.NewLaunch(
        _name(candidate, (domain, regions)),
        first.grid,
        first.block,
        tuple(model.NewParameter(stage.shift, tuple(_pieces(stage))) for stage in stages),
        max(totals) - static_shared(candidate),
    )
    return Binding(
        tuple(model.Source(stage.name, stage.layout) for stage in stages), domain, (launch,), dead=regions
    )


def static_shared(candidate: Candidate) -> int:
    return max(map(_static_shared, candidate.chain.stages))


def _static_shared(stage: Stage) -> int:
    return Demands.of(stage.kernel.function).static_shared


def _conditions(candidate: Candidate) -> Iterator[Condition]:
    chain = candidate.chain
    for number, launch in enumerate(candidate.launches):
        yield OneOf(Measure.GRID, (launch.grid,), number)
        yield OneOf(Measure.BLOCK, (launch.block,), number)
        yield OneOf(Measure.CLUSTER, ((1, 1, 1),), number)
        yield OneOf(Measure.DYNAMIC_SHARED, (launch.dynamic_shared,), number)
    yield from chain.frame.fixed
    yield from (model.Equal(first, other) for first, *others in chain.frame.pointers for other in others)
    for pair in combinations(chain.pointers, 2):
        if any(map(chain.writers, pair)):
            yield model.Disjoint(*(_region(candidate, each) for each in pair))


def _region(candidate: Candidate, through: Expr) -> Region:
    chain = candidate.chain
    return Region(chain.frame.pointers[chain.pointers.index(through)][0], candidate.rooms[through])


def _pieces(stage: Stage) -> Iterator[model.Piece]:
    end = 0
    for index, (offset, size) in enumerate(stage.layout):
        if offset > end:
            yield bytes(offset - end)
        yield model.Copy(Place(index, 0, stage.number), size)
        end = offset + size


def _name(candidate: Candidate, facts: object) -> str:
    """It differs wherever the code may."""
    names = [kernel.name for kernel in candidate.kernels]
    digest = hashlib.sha256(repr((names, [each.function.text for each in candidate.kernels], facts)).encode())
    stem = re.sub(r"\W", "_", "_".join(names), flags=re.ASCII)
    return f"fused_{stem + '_' if len(stem) <= _LONGEST_NAME else ''}{digest.hexdigest()[:8]}"
