"""`sass2mlir bench`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from sass2mlir.cli.run import DEFAULT_TIMEOUT, LaunchFile, LaunchGlob, Timeout
from sass2mlir.errors import BadInputError


def bench(
    cubins: Annotated[list[Path], typer.Argument(metavar="CUBIN", help="The first is the baseline.")],
    launch: LaunchFile,
    kernel: LaunchGlob = "*",
    cold: Annotated[bool, typer.Option("--cold", help="Flush the L2 cache before each timed run.")] = False,
    tolerance: Annotated[
        float | None,
        typer.Option(
            metavar="ERROR",
            help="Accept this relative error in floating-point buffers, as after --numerics contract.",
            show_default="the same bits",
        ),
    ] = None,
    rounds: Annotated[int, typer.Option(min=3, max=100_000, help="Timed samples of each kernel.")] = 21,
    timeout: Timeout = DEFAULT_TIMEOUT,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, with every sample.")] = False,
) -> None:
    """Time cubins side by side on a Hopper GPU, and compare their outputs. Exits 1 if those differ.

    Example: sass2mlir bench old.cubin new.cubin --launch launches.json --tolerance 1e-5
    """
    if tolerance is not None and not tolerance >= 0:  # NaN fails this too
        raise BadInputError(f"--tolerance takes a relative error such as 1e-5, not {tolerance:g}")

    from rich.console import Console
    from rich.text import Text

    from sass2mlir.runtime.bench import benchmark
    from sass2mlir.runtime.compare import Agreement
    from sass2mlir.runtime.program import read_programs
    from sass2mlir.runtime.report import benchmark_json, describe_benchmark

    programs = read_programs(cubins, launch, kernel)
    with Console(stderr=True).status("opening the GPU") as status:
        result = benchmark(programs, rounds, cold, timeout, lambda step: status.update(Text(step)))
    if as_json:
        print(json.dumps(benchmark_json(result, tolerance)))
    else:
        print(describe_benchmark(result, tolerance))
    if any(comparison.agreement(tolerance) is Agreement.DIFFERENT for comparison in result.comparisons):
        raise typer.Exit(1)
