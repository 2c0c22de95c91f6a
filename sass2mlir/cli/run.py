"""`sass2mlir run`, and the options that it shares with `bench`."""

import enum
from pathlib import Path
from typing import Annotated

import typer

from sass2mlir.errors import BadInputError

DEFAULT_TIMEOUT = 60.0


class Target(enum.StrEnum):
    GPU = "gpu"
    CPU = "cpu"


def _positive(seconds: float) -> float:
    if not seconds > 0:  # NaN fails this too
        raise BadInputError(f"--timeout takes a positive number of seconds, not {seconds:g}")
    return seconds


LaunchFile = Annotated[
    Path, typer.Option("--launch", metavar="FILE", help="The launch file: grids, blocks and arguments.")
]
LaunchGlob = Annotated[
    str, typer.Option("--kernel", metavar="GLOB", help="Only the launches whose kernel matches.")
]
Timeout = Annotated[
    float, typer.Option(metavar="SECONDS", callback=_positive, help="Give up on a kernel after this long.")
]


def run(
    cubin: Annotated[Path, typer.Argument(metavar="IN", help="The cubin.")],
    launch: LaunchFile,
    kernel: LaunchGlob = "*",
    on: Annotated[Target, typer.Option(help="Where to run. Only gpu is available.")] = Target.GPU,
    save: Annotated[
        Path | None, typer.Option(metavar="OUT.npz", help="Write each buffer under its name.")
    ] = None,
    timeout: Timeout = DEFAULT_TIMEOUT,
) -> None:
    """Run a cubin's kernels on a Hopper GPU, and summarize the buffers.

    Example: sass2mlir run kernels.cubin --launch launches.json --save out.npz
    """
    if on is Target.CPU:
        raise BadInputError("--on cpu needs an emulator, which this release does not have: use --on gpu")

    from sass2mlir.binary.publish import require_writable, write_atomically
    from sass2mlir.launch.arrays import archive
    from sass2mlir.runtime.execute import run_program
    from sass2mlir.runtime.program import read_programs
    from sass2mlir.runtime.report import describe_buffers

    (program,) = read_programs([cubin], launch, kernel)
    if save:
        require_writable(save)
    buffers = run_program(program, timeout)
    if save:
        write_atomically(save, archive(buffers))
    if buffers:
        print(describe_buffers(buffers))
