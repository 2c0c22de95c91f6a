"""`sass2mlir disasm`."""

import sys
from pathlib import Path

import click

from sass2mlir.cli import options
from sass2mlir.cli.working import working


@click.command()
@options.cubin
@options.kernel
@click.option("--controls", is_flag=True, help="Show each control code too.")
@options.as_json
@options.jobs
def disasm(source: Path, kernel: str | None, controls: bool, as_json: bool, jobs: int) -> None:
    """Print the instructions of a cubin or a container; with --json, also each one's registers.

    Example: sass2mlir disasm kernels.cubin --kernel 'sgemm*' --controls
    """
    from sass2mlir.pipeline.listing import listing
    from sass2mlir.pipeline.selection import choose

    selection = choose(source, kernel)
    with working(selection.sizes, jobs, None) as (executor, advance):
        progress = None if sys.stdout.isatty() else advance  # on a terminal the listing shows its own
        sys.stdout.writelines(
            listing(selection, as_json=as_json, controls=controls, executor=executor, progress=progress)
        )
