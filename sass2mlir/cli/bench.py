"""`sass2mlir bench`."""

import json
import sys
from pathlib import Path

import click

from sass2mlir.cli import options
from sass2mlir.cli.status import ExitStatus
from sass2mlir.cli.terminal import unguarded
from sass2mlir.pipeline.names import legible


@click.command()
@click.argument("cubins", type=Path, nargs=-1, required=True, metavar="BASELINE OTHER...")
@options.launches
@click.option("--cold", is_flag=True, help="Flush the L2 cache before each timed run.")
@options.tolerance
@click.option("--rounds", type=click.IntRange(3, 100_000), default=21, help="Timed samples of each kernel.")
@options.as_json
def bench(
    cubins: tuple[Path, ...],
    launch: Path,
    kernel: str,
    timeout: float,
    cold: bool,
    tolerance: float | None,
    rounds: int,
    as_json: bool,
) -> ExitStatus:
    """Time cubins side by side on a Hopper GPU, and compare their outputs. Exits 1 if those differ.

    Example: sass2mlir bench old.cubin new.cubin --launch launches.json --tolerance 1e-5
    """
    from rich.console import Console
    from rich.text import Text

    from sass2mlir.pipeline.programs import programs_in
    from sass2mlir.runtime.bench import benchmark
    from sass2mlir.runtime.compare import Agreement
    from sass2mlir.runtime.report import benchmark_json, describe_benchmark

    programs = programs_in(cubins, launch, kernel)
    with Console(file=unguarded(sys.stderr)).status("opening the GPU") as status:
        result = benchmark(programs, rounds, cold, timeout, lambda step: status.update(Text(legible(step))))
    if as_json:
        print(json.dumps(benchmark_json(result, tolerance)))
    else:
        print(describe_benchmark(result, tolerance))
    differs = any(comparison.agreement(tolerance) is Agreement.DIFFERENT for comparison in result.comparisons)
    return ExitStatus.VIOLATED if differs else ExitStatus.DONE
