"""`launch`: the kernel and its host agree. An edit takes every launch that its source took."""

from dataclasses import replace
from typing import Any, cast

from sass2mlir.contracts.launch.descriptors import descriptor_faults, maps_of
from sass2mlir.contracts.launch.residency import launch_faults
from sass2mlir.contracts.verdict import (
    Joining,
    Outcome,
    Subject,
    Verdict,
    combine,
    conclude,
    proved,
    unknown,
    violated,
)
from sass2mlir.kernel.model import Kernel
from sass2mlir.launch.fit import Demands, Sizes, losses, misfits
from sass2mlir.launch.model import Launch


def check(subject: Subject) -> Verdict:
    demands, launch = Demands.of(subject.kernel.function), subject.launch
    if subject.edit:
        lost = losses(Demands.of(subject.edit.original.function), demands)
        claim = proved("it takes every launch that its source takes, with as many blocks resident")
        return conclude(claim, (violated(f"the kernel {loss}") for loss in lost))
    if subject.replacement or subject.joining:
        from sass2mlir.contracts.launch.sidecars import judge_replacement

        new = subject.replacement
        sources, binding = ((new.original,), new.binding) if new else cast(Joining, subject.joining)
        if (bound := judge_replacement(subject.kernel, sources, binding)).outcome is not Outcome.PROVED:
            return bound
        return combine([bound, check(replace(subject, replacement=None, joining=None))])
    if launch is None:
        return unknown("no launch is known: give --launch")
    for cause in misfits(demands, _in_blocks(demands, launch)):
        return violated(f"the kernel {cause}")
    return _whole(subject.kernel, demands, launch) if isinstance(launch, Launch) else _partial(launch)


def _in_blocks(demands: Demands, launch: Launch | Sizes) -> Launch | Sizes:
    """Under `__block_size__` the host counts clusters, and may give a block of 1 for the kernel's own."""
    if not demands.counts_clusters:
        return launch
    changes: dict[str, Any] = {"block": demands.block} if launch.block == (1, 1, 1) else {}
    if launch.grid and demands.cluster:
        changes["grid"] = tuple(map(int.__mul__, launch.grid, demands.cluster))
    return replace(launch, **changes)


def _whole(kernel: Kernel, demands: Demands, launch: Launch) -> Verdict:
    claim = proved("the arguments, grid, block, cluster, shared memory and tensor maps suit the kernel")
    return conclude(
        claim,
        (
            *descriptor_faults(kernel, maps_of(demands.parameters, launch)),
            *launch_faults(kernel, demands, launch),
        ),
    )


def _partial(sizes: Sizes) -> Verdict:
    for name, size in (("block", sizes.block), ("dynamic shared memory", sizes.dynamic_shared)):
        if size is None:
            return unknown(f"the {name} of a launch is not a known constant: give --launch")
    return proved(
        "the block and the shared memory suit the kernel; the arguments are not known, and not judged"
    )
