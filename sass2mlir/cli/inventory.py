"""`sass2mlir list`."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from sass2mlir.cli import options
from sass2mlir.cli.working import working

if TYPE_CHECKING:
    from sass2mlir.binary.containers.member import Member


@click.command("list")
@options.cubin
@options.kernel
@click.option("--arch", metavar="GLOB", help="Only the architectures that match, as in 'sm_90*'.")
@click.option("--launches", is_flag=True, help="Read the host code, and show each kernel's launches.")
@click.option("--extract", type=Path, metavar="FOLDER", help="Write the listed kernels' cubins there.")
@options.as_json
@options.jobs
def inventory(
    source: Path,
    kernel: str | None,
    arch: str | None,
    launches: bool,
    extract: Path | None,
    as_json: bool,
    jobs: int,
) -> None:
    """List the kernels of every architecture, with their registers, shared memory, stack and spills.

    Example: sass2mlir list libcurand.so.10 --arch 'sm_90*' --kernel '*philox*'
    """
    from sass2mlir.binary.containers.container import open_container
    from sass2mlir.pipeline import inventory as listed

    container = open_container(source)
    groups = listed.groups_of(listed.cubins_in(container, arch))
    with working([*map(listed.size_of, groups)], jobs, None, "groups of cubins") as (executor, progress):
        rows = listed.read_rows(groups, kernel, executor, progress)
    if launches:
        rows = listed.with_launches(container, rows)
    if extract:
        _extract(dict.fromkeys(row.member for row in rows), extract)
    if as_json:
        print(json.dumps(listed.inventory_document(container, rows)))
    else:
        print(*listed.inventory_table(container, rows), sep="\n")


def _extract(members: Iterable["Member"], folder: Path) -> None:
    from sass2mlir.binary.publish import make_folder, write_atomically

    make_folder(folder)
    for member in members:
        write_atomically(folder / member.label, member.read())
