"""What host code says about the launches of its kernels."""

import functools
from dataclasses import dataclass

from sass2mlir.launch.model import Dimensions


@dataclass(frozen=True, slots=True)
class Site:
    """A call that launches a kernel, with one of its configurations. What is not constant is None."""

    address: int  # as `objdump -d` prints it; in a relocatable object, the offset in the file
    grid: Dimensions | None
    block: Dimensions | None
    dynamic_shared: int | None
    cluster: Dimensions | None  # (1, 1, 1) where the launch asks for none


@dataclass(frozen=True, slots=True)
class Gap:
    """A way in which a kernel may be launched that no site accounts for."""

    address: int | None
    reason: str

    def __str__(self) -> str:
        return self.reason if self.address is None else f"{self.reason} (at {self.address:#x})"


@dataclass(frozen=True, slots=True)
class KernelLaunches:
    """One kernel of one fatbin. With no gap, the sites are all of its launches."""

    name: str  # mangled, as in the cubin
    fatbin: int | None  # the offset of the fatbin in the file; None where the registration does not show it
    sites: tuple[Site, ...] = ()
    gaps: tuple[Gap, ...] = ()

    @property
    def blocks(self) -> tuple[Dimensions, ...]:
        """Each constant block size, once."""
        return tuple(sorted({site.block for site in self.sites if site.block}))

    @property
    def doubt(self) -> str | None:
        """Why the kernel may run with a block size other than `blocks`; None where it cannot."""
        varying = (
            Gap(site.address, "the block size is not constant") for site in self.sites if not site.block
        )
        gap = next(varying, None) or next(iter(self.gaps), None)
        return str(gap) if gap else None


@dataclass(frozen=True)
class HostLaunches:
    kernels: tuple[KernelLaunches, ...] = ()
    obstacle: str | None = None  # why the host code could not be read at all

    def of(self, name: str, fatbin: int) -> KernelLaunches:
        """The launches of a kernel of the fatbin at this offset. One that was not found has a gap."""
        found = self._by_name.get((name, fatbin)) or self._by_name.get((name, None))
        reason = self.obstacle or "no registration of the kernel was found in the host code"
        return found or KernelLaunches(name, fatbin, gaps=(Gap(None, reason),))

    @functools.cached_property
    def _by_name(self) -> dict[tuple[str, int | None], KernelLaunches]:
        return {(kernel.name, kernel.fatbin): kernel for kernel in self.kernels}
