"""`sass2mlir run`."""

from pathlib import Path

import click

from sass2mlir.cli import options
from sass2mlir.errors import BadInputError


@click.command()
@options.cubin
@options.launches
@click.option("--on", type=click.Choice(["gpu", "cpu"]), default="gpu", help="Only gpu is available.")
@click.option("--save", type=Path, metavar="OUT.npz", help="Write each buffer under its name.")
def run(source: Path, launch: Path, kernel: str, timeout: float, on: str, save: Path | None) -> None:
    """Run a cubin's kernels on a Hopper GPU, and summarize the buffers.

    Example: sass2mlir run kernels.cubin --launch launches.json --save out.npz
    """
    if on == "cpu":
        raise BadInputError("--on cpu needs an emulator, which this release does not have: use --on gpu")

    from sass2mlir.binary.publish import require_writable, write_atomically
    from sass2mlir.launch.arrays import archive
    from sass2mlir.runtime.execute import run_program
    from sass2mlir.runtime.program import read_programs
    from sass2mlir.runtime.report import describe_buffers

    (program,) = read_programs([source], launch, kernel)
    if save:
        require_writable(save)
    buffers = run_program(program, timeout)
    if save:
        write_atomically(save, archive(buffers))
    if buffers:
        print(describe_buffers(buffers))
