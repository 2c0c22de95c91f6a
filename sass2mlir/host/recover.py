"""Follow kernel registrations to their launch sites."""

import mmap
import struct
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace

from sass2mlir.errors import BadInputError
from sass2mlir.host.flow import Analysis
from sass2mlir.host.image import Image, UnreadableError
from sass2mlir.host.loader import load
from sass2mlir.host.machine import Facts
from sass2mlir.host.model import Gap, HostLaunches, KernelLaunches, Site
from sass2mlir.host.program import Program
from sass2mlir.host.registrations import Registration, read_registrations
from sass2mlir.host.search import Search
from sass2mlir.host.stripped import name_runtime

# Tables that contradict each other, and bytes that are no code, fail in these ways.
_DAMAGE = (LookupError, ValueError, OverflowError, TypeError, struct.error)
_GRAPH_READERS = (
    "cudaGraphKernelNodeGetParams",
    "cuGraphKernelNodeGetParams",
    "cuGraphKernelNodeGetParams_v2",
)


def recover_launches(data: bytes | mmap.mmap, *, wanted: Callable[[str], bool] | None = None) -> HostLaunches:
    """Read an executable, a shared library or an object. Anything else has an obstacle, and nothing raises.

    `wanted` chooses kernels by their mangled names, and the work shrinks with them.
    """
    try:
        return HostLaunches(tuple(read_kernels(load(memoryview(data)), wanted or bool)))
    except (UnreadableError, BadInputError) as error:
        return HostLaunches(obstacle=str(error))
    except _DAMAGE as error:
        return HostLaunches(obstacle=f"the host code or its tables are damaged ({type(error).__name__})")


def read_kernels(image: Image, wanted: Callable[[str], bool]) -> Iterator[KernelLaunches]:
    if not image.named(".nvFatBinSegment"):
        raise UnreadableError("the host code registers no fatbin")
    analysis = Analysis(Facts(Program(image)))
    registrations = read_registrations(analysis)
    analysis.facts.kernels.update(registration.stub for registration in registrations)
    name_runtime(analysis)
    chosen = [registration for registration in registrations if wanted(registration.name)]
    search = Search(analysis)
    search.account_for(sorted({registration.stub for registration in chosen}))
    general = {
        Gap(user, "a graph's kernel nodes are read, and may be changed")
        for name in _GRAPH_READERS
        for user in search.users_of(name)
    }
    found: dict[str, dict[int | None, set[Site | Gap]]] = defaultdict(lambda: defaultdict(set))
    for registration in chosen:
        found[registration.name][registration.fatbin] |= search.found[registration.stub] | general
        found[registration.name][registration.fatbin].update(_device_launches(image, registration))
    for name, by_fatbin in found.items():
        for fatbin, own in by_fatbin.items():
            yield _kernel(name, fatbin, own | by_fatbin.get(None, set()), image.base)


def _device_launches(image: Image, registration: Registration) -> Iterator[Gap]:
    """Kernels can launch kernels only with -rdc, and only if the device runtime is linked in."""
    modules = (bytes(region.data) for region in image.named("__nv_module_id"))
    if registration.is_relocatable and (
        image.base or any(b"cuda_device_runtime" in each for each in modules)
    ):
        yield Gap(None, "device code may launch the kernel")


def _kernel(name: str, fatbin: int | None, found: set[Site | Gap], base: int) -> KernelLaunches:
    placed = [replace(each, address=each.address - base) if each.address else each for each in found]
    placed.sort(key=lambda each: (each.address or 0, repr(each)))
    sites = tuple(each for each in placed if isinstance(each, Site))
    return KernelLaunches(name, fatbin, sites, tuple(each for each in placed if isinstance(each, Gap)))
