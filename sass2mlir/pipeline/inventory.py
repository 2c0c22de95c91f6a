"""`list`: the kernels of every architecture, and what each takes of the machine. Nothing is decoded."""

import functools
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, NamedTuple

from sass2mlir.binary.containers.compression import Compression
from sass2mlir.binary.containers.container import Container, Format
from sass2mlir.binary.containers.member import Kind, Member
from sass2mlir.binary.resources import Resources, kernel_resources
from sass2mlir.errors import BadInputError
from sass2mlir.pipeline.holdings import describe, tally_document
from sass2mlir.pipeline.names import counted, demangled, printable
from sass2mlir.pipeline.selection import matching
from sass2mlir.pipeline.sites import read_host, sites_document, sites_lines, sites_of
from sass2mlir.pipeline.spills import Spills, spills_of
from sass2mlir.pipeline.spreading import Batch, Progress, Task, spread

if TYPE_CHECKING:
    from sass2mlir.host.model import KernelLaunches

INVENTORY_VERSION = 1
_BYTES_IN_A_TASK = 4 << 20  # most cubins are too small to be worth a message of their own


class Row(NamedTuple):
    member: Member
    resources: Resources
    demangled: str
    spills: Spills | None
    host: "KernelLaunches | None" = None


def cubins_in(container: Container, architecture: str | None) -> list[Member]:
    name = f"{container.source.path}: the {container.format}"
    if not container.members:
        raise BadInputError(f"{name} holds no device code")
    cubins = [member for member in container.members if member.kind is Kind.CUBIN]
    chosen = [member for member in cubins if fnmatchcase(member.architecture, architecture or "*")]
    if architecture is not None and not chosen:
        raise BadInputError(f"{name} holds no cubin for '{architecture}', only {describe(container.members)}")
    return [member for member in chosen if member.compression is not Compression.OTHER]


def groups_of(cubins: Sequence[Member]) -> list[list[Member]]:
    groups: list[list[Member]] = []
    room = 0
    for member in cubins:
        if member.size > room:
            groups.append([])
            room = _BYTES_IN_A_TASK
        groups[-1].append(member)
        room -= member.size
    return groups


def size_of(group: Sequence[Member]) -> int:
    return sum(member.size for member in group)


def read_rows(
    groups: Sequence[list[Member]], glob: str | None, executor: Executor | None, progress: Progress | None
) -> list[Row]:
    batches = (Batch(group, [Task(functools.partial(_read, group), size_of(group))], 0) for group in groups)
    rows = [
        Row(member, *kernel)
        for group, (found,) in spread(batches, executor, progress)
        for member, kernels in zip(group, found, strict=True)
        for kernel in kernels
    ]
    if glob is None:
        return rows
    if not (names := matching((row.resources.name for row in rows), glob)):
        raise BadInputError(f"none of the {len(rows)} kernels matches '{glob}'")
    return [row for row in rows if row.resources.name in names]


def _read(group: list[Member]) -> list[list[tuple[Resources, str, Spills | None]]]:
    found = []
    for member in group:
        data = member.read()
        with member.blamed():
            kernels = kernel_resources(data)
            spills = spills_of(data, kernels)
        found.append([(kernel, demangled(kernel.name), spills[kernel.name]) for kernel in kernels])
    return found


def with_launches(container: Container, rows: list[Row]) -> list[Row]:
    host = read_host(container, {row.resources.name for row in rows})
    return [row._replace(host=sites_of(host, row.member, row.resources.name)) for row in rows]


def inventory_table(container: Container, rows: list[Row]) -> Iterator[str]:
    is_bare = container.format is Format.CUBIN
    labels = ["" if is_bare else f"{label}  " for label in ("member", *(row.member.label for row in rows))]
    width = max(map(len, labels))
    if rows:
        yield f"{labels[0]:<{width}}{'arch':<7}  registers   shared    stack  {'spills st/ld':>13}  kernel"
    for label, (member, kernel, name, spilled, host) in zip(labels[1:], rows, strict=True):
        spills = "/".join(map(str, spilled)) if spilled else "?"
        figures = f"{kernel.registers:>9}  {kernel.shared:>7}  {kernel.stack:>7}  {spills:>13}"
        yield f"{label:<{width}}{member.architecture:<7}  {figures}  {printable(name)}"
        yield from (f"    {line}" for line in (sites_lines(host) if host else ()))
    holds = "" if is_bare else f"; the {container.format} holds {describe(container.members)}"
    yield counted(len(rows), "kernel") + holds
    if unread := _unread(container):
        yield f"not listed, being neither plain, LZ4 nor zstd: {', '.join(unread)}"


def inventory_document(container: Container, rows: list[Row]) -> dict[str, object]:
    holds = {
        "format": container.format,
        "members": tally_document(container.members),
        "unread": _unread(container),
    }
    return {"version": INVENTORY_VERSION, "kernels": list(map(_kernel, rows)), "container": holds}


def _kernel(row: Row) -> dict[str, object]:
    kernel = row.resources
    return {
        "name": kernel.name,
        "demangled": row.demangled,
        "member": row.member.label,
        "architecture": row.member.architecture,
        "registers": kernel.registers,
        "shared": kernel.shared,
        "stack": kernel.stack,
        "spills": row.spills and row.spills._asdict(),
        **({"launches": sites_document(row.host)} if row.host else {}),
    }


def _unread(container: Container) -> list[str]:
    cubins = (member for member in container.members if member.kind is Kind.CUBIN)
    return [member.label for member in cubins if member.compression is Compression.OTHER]
