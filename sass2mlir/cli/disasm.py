"""`sass2mlir disasm`."""

import sys
from pathlib import Path

import click

from sass2mlir.cli import options
from sass2mlir.cli.progress import with_progress


@click.command()
@options.cubin
@options.kernel
@click.option("--controls", is_flag=True, help="Show each control code too.")
@options.as_json
def disasm(source: Path, kernel: str | None, controls: bool, as_json: bool) -> None:
    """Print a cubin's instructions; with --json, also the registers that each reads and writes.

    Example: sass2mlir disasm kernels.cubin --kernel 'sgemm*' --controls
    """
    from sass2mlir.binary.cubin import read_cubin
    from sass2mlir.pipeline import files, listing

    functions = files.select(read_cubin(source), kernel)
    # On a terminal the listing shows its own progress.
    kernels = functions if sys.stdout.isatty() else with_progress(functions, functions)
    sys.stdout.writelines(listing.as_json(kernels) if as_json else listing.as_text(kernels, controls))
