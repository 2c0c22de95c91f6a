"""`sass2mlir blame`."""

import json
import os
from pathlib import Path

import click

from sass2mlir.cli import options
from sass2mlir.cli.working import working
from sass2mlir.errors import BadInputError


@click.command()
@click.argument("pattern")
@options.cubin
@options.plan
@options.kernel
@options.launch
@options.as_json
@options.jobs
def blame(
    pattern: str,
    source: Path,
    passes: str | None,
    plugins: tuple[Path, ...],
    numerics: str,
    assume_noalias: bool,
    kernel: str | None,
    launch: Path | None,
    as_json: bool,
    jobs: int,
) -> None:
    """Count a pattern after each pass of a rewrite, and name the pass that introduced it.

    PATTERN is a regular expression. It is searched in each instruction, followed by // and its control code.

    Example: sass2mlir blame 'FFMA|DFMA' in.cubin --numerics contract
    """
    from sass2mlir.diagnosis import blame as blaming
    from sass2mlir.diagnosis.histories import histories
    from sass2mlir.diagnosis.variants import refusal_lines, workshop
    from sass2mlir.pipeline.registry import plan_for
    from sass2mlir.pipeline.selection import choose

    if os.path.isfile(pattern) and not os.path.exists(source):
        raise BadInputError(f"the pattern comes first: sass2mlir blame '{source}' {pattern}")
    wanted, selection = blaming.pattern_of(pattern), choose(source, kernel)
    plan = plan_for(passes, numerics, assume_noalias, plugins)
    with working(selection.sizes, jobs, None) as (executor, progress), workshop(launch, executor) as shop:
        result = shop.make(selection, plan, progress).result
    blames = [blaming.blame(wanted, each) for each in histories(result)]
    if as_json:
        print(json.dumps(blaming.blame_document(blames)))
    else:
        print(*refusal_lines(result), *blaming.blame_lines(blames), sep="\n")
