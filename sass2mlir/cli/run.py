"""`sass2mlir run`."""

import math
import sys
import time
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click
from click.core import ParameterSource

from sass2mlir.cli import options
from sass2mlir.cli.status import ExitStatus
from sass2mlir.cli.terminal import outliving_the_reader
from sass2mlir.errors import BadInputError

if TYPE_CHECKING:
    from sass2mlir.launch.arrays import Array
    from sass2mlir.launch.model import Buffer, Launch
    from sass2mlir.runtime.program import Program


@click.command()
@options.cubin
@options.launches
@click.option("--on", type=click.Choice(["gpu", "cpu"]), default="gpu", help="cpu is the emulator.")
@click.option("--steps", type=click.IntRange(min=1), metavar="N", help="The emulator's step limit.")
@click.option("--save", type=Path, metavar="OUT.npz", help="Write each buffer under its name.")
def run(
    source: Path, launch: Path, kernel: str, timeout: float, on: str, steps: int | None, save: Path | None
) -> ExitStatus:
    """Run a cubin's kernels on a Hopper GPU or on the CPU, and summarize the buffers and any timers.

    Example: sass2mlir run kernels.cubin --launch launches.json --on cpu --save out.npz
    """
    from sass2mlir.binary.publish import require_writable, write_atomically
    from sass2mlir.launch.arrays import archive
    from sass2mlir.pipeline.programs import programs_in
    from sass2mlir.runtime.readings import describe_readings, recorded
    from sass2mlir.runtime.summary import describe_buffers

    if steps and on == "gpu":
        raise BadInputError("--steps limits the emulator: add --on cpu, or use --timeout")
    (program,) = programs_in([source], launch, kernel)
    program, recordings = recorded(program)
    if save:
        require_writable(save)
    # The default suits a GPU. The emulator takes as long as it needs, unless it is told otherwise.
    is_timed = click.get_current_context().get_parameter_source("timeout") is not ParameterSource.DEFAULT
    with outliving_the_reader() if save else nullcontext():  # kernels may print
        buffers = (
            _on_gpu(program, timeout)
            if on == "gpu"
            else _on_cpu(program, steps, timeout if is_timed else math.inf)
        )
        if buffers is None:
            return ExitStatus.UNKNOWN
        if save:
            write_atomically(save, archive(buffers))
    readings = [(each, buffers.pop(each.buffer)) for each in recordings]
    if buffers:
        print(describe_buffers(buffers))
    if readings:
        print(describe_readings(readings, is_emulated=on == "cpu"))
    return ExitStatus.DONE


def _on_gpu(program: "Program", timeout: float) -> "dict[Buffer, Array]":
    from sass2mlir.runtime.execute import run_program

    return run_program(program, timeout)


def _on_cpu(program: "Program", steps: int | None, timeout: float) -> "dict[Buffer, Array] | None":
    """None if an instruction has no meaning."""
    from sass2mlir.binary.cubin import Cubin
    from sass2mlir.cli.emulating import emulating
    from sass2mlir.machine.steps import emulate_steps

    starts: dict[int, float] = {}

    def blocks_done_in_time(launch: "Launch", blocks: int) -> str:
        if time.monotonic() - starts.setdefault(id(launch), time.monotonic()) > timeout:
            raise BadInputError(f"{program.name}: {launch.kernel} is still running after {timeout:g} s")
        return f"{blocks:,} of {math.prod(launch.grid):,}"

    work = partial(
        emulate_steps,
        Cubin.parse(program.image),
        program.launches,
        program.steps,
        readings=program.readings,
        printing=lambda text: sys.stdout.write(text.decode(errors="backslashreplace")),
    )
    return emulating(program.name, work, steps, blocks_done_in_time)
