"""Verdicts on launches that were recovered from host code, which may not be all that there are."""

from dataclasses import replace

from sass2mlir.binary.attributes import Id
from sass2mlir.contracts.registry import judge
from sass2mlir.contracts.verdict import Outcome, Subject, Verdict, combine, unknown
from sass2mlir.host.model import KernelLaunches
from sass2mlir.kernel.model import Kernel
from sass2mlir.launch.fit import Sizes
from sass2mlir.launch.model import Dimensions
from sass2mlir.pipeline.launches import needs_block


def registers_verdict(kernel: Kernel, host: KernelLaunches) -> Verdict:
    """It must hold at each constant block size, and the others leave it unknown.

    Where launches are merely out of sight, the kernel's declared bound stands in, as it does in a bare cubin.
    """
    if not needs_block(kernel.function):
        return _registers(kernel)
    verdicts = [_registers(kernel, host.blocks)] if host.blocks else []
    if any(site.block is None for site in host.sites):
        verdicts.append(_registers(_unbounded(kernel)))
    elif host.doubt or not host.blocks:
        at_bound = _registers(kernel)
        is_mere_guess = host.blocks and at_bound.outcome is Outcome.VIOLATED
        verdicts.append(_registers(_unbounded(kernel)) if is_mere_guess else at_bound)
    return combine(verdicts)


def launch_verdict(name: str, subject: Subject, host: KernelLaunches) -> Verdict:
    """One site can violate it. A proof takes every site, each with constant sizes."""
    sizes = [Sizes(site.block, site.dynamic_shared, site.grid, site.cluster) for site in host.sites]
    verdicts = [judge(subject, [name], sizes)[name]] if sizes else []
    if host.doubt or not sizes:
        verdicts.insert(0, unknown(host.doubt or "the host code never launches it"))
    return combine(verdicts)


def _registers(kernel: Kernel, blocks: tuple[Dimensions, ...] = ()) -> Verdict:
    return judge(Subject(kernel), ["registers"], blocks)["registers"]


def _unbounded(kernel: Kernel) -> Kernel:
    """Without its launch bound, which the contract would take for the block size."""
    attributes = tuple(each for each in kernel.function.attributes if each.id != Id.MAX_THREADS)
    return Kernel(replace(kernel.function, attributes=attributes), kernel.instructions)
