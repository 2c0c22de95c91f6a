"""The launches that host code makes of each kernel, as text and as JSON."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, cast

from sass2mlir.pipeline.names import printable, spell_blocks

if TYPE_CHECKING:
    from sass2mlir.binary.containers.container import Container
    from sass2mlir.binary.containers.member import Member
    from sass2mlir.host.model import HostLaunches, KernelLaunches

_MOST_LINES = 8


def read_host(container: "Container", names: set[str]) -> "HostLaunches":
    from sass2mlir.host.recover import recover_launches

    return recover_launches(cast(bytes, container.data), wanted=names.__contains__)


def sites_of(host: "HostLaunches", member: "Member", name: str) -> "KernelLaunches":
    return host.of(name, member.offset if member.fatbin_offset is None else member.fatbin_offset)


def sites_lines(host: "KernelLaunches") -> Iterator[str]:
    calls: dict[str, list[int]] = {}
    for site in host.sites:
        block = spell_blocks([site.block]) if site.block else "not constant"
        shared = "not constant" if site.dynamic_shared is None else site.dynamic_shared
        calls.setdefault(f"block {block}, dynamic shared {shared}", []).append(site.address)
    for sizes, (first, *others) in list(calls.items())[:_MOST_LINES]:
        yield f"{sizes}, from the host code at {first:#x}" + f" and {len(others)} more" * bool(others)
    if len(calls) > _MOST_LINES:
        yield f"and {len(calls) - _MOST_LINES} other sizes, which --json lists"
    if host.gaps:
        yield printable(f"{'other launches' if calls else 'its launches'} are unknown: {host.gaps[0]}")
    elif not calls:
        yield "the host code never launches it"


def sites_document(host: "KernelLaunches") -> dict[str, object]:
    """What is not constant is null."""
    sites = [
        {
            "address": site.address,
            "grid": site.grid and list(site.grid),
            "block": site.block and list(site.block),
            "dynamic_shared": site.dynamic_shared,
            "cluster": site.cluster and list(site.cluster),
        }
        for site in host.sites
    ]
    return {"sites": sites, "gaps": list(map(str, host.gaps))}
