"""`sass2mlir ablate`."""

import json
from pathlib import Path

import click

from sass2mlir.cli import options
from sass2mlir.cli.working import working
from sass2mlir.errors import BadInputError


@click.command()
@options.cubin
@options.plan
@options.kernel
@click.option("--launch", type=Path, metavar="FILE", help="Measure these launches, and not the code alone.")
@click.option("--on", type=click.Choice(["cpu", "gpu"]), help="By default, the GPU if there is one.")
@options.tolerance
@options.as_json
@options.jobs
def ablate(
    source: Path,
    passes: str | None,
    plugins: tuple[Path, ...],
    numerics: str,
    assume_noalias: bool,
    kernel: str | None,
    launch: Path | None,
    on: str | None,
    tolerance: float | None,
    as_json: bool,
    jobs: int,
) -> None:
    """Drop each pass of a rewrite in turn, and measure what is left.

    Example: sass2mlir ablate in.cubin --numerics contract,ftz --launch launches.json
    """
    from sass2mlir.diagnosis import ablation, costs
    from sass2mlir.diagnosis.variants import refusal_lines, workshop
    from sass2mlir.pipeline.programs import programs_in
    from sass2mlir.pipeline.registry import plan_for
    from sass2mlir.pipeline.selection import choose

    if on and not launch:
        raise BadInputError("--on needs --launch")
    selection, plan = choose(source, kernel), plan_for(passes, numerics, assume_noalias, plugins)
    plans, glob = ablation.omissions(plan), kernel or "*"
    if launch:
        selection = selection.only({each.kernel for each in programs_in([source], launch, glob)[0].launches})
    is_timed = launch and (on == "gpu" or (on is None and costs.has_a_gpu()))
    sizes = selection.sizes * (len(plans) + 1)
    with working(sizes, jobs, None, "rewrites") as (executor, progress), workshop(launch, executor) as shop:
        variants = [shop.make(selection, each, progress) for each in (plan, *plans.values())]
        paths = [source, *(each.path for each in variants)]
        if not launch:
            basis, found = "static", [costs.static_cost(path, kernel) for path in paths]
        elif is_timed:
            basis, found = "timed", costs.timed_costs(paths, launch, glob, tolerance)
        else:
            basis, found = "emulated", [costs.emulated_cost(path, launch, glob) for path in paths]
    result = ablation.Ablation(basis, found[0], found[1], dict(zip(plans, found[2:], strict=True)))
    if as_json:
        print(json.dumps(ablation.ablation_document(result)))
    else:
        print(*refusal_lines(variants[0].result), *ablation.ablation_lines(result), sep="\n")
