"""`sass2mlir bisect`."""

import json
from pathlib import Path

import click

from sass2mlir.cli import options
from sass2mlir.cli.status import ExitStatus
from sass2mlir.errors import BadInputError


@click.command()
@options.cubin
@options.plan
@options.kernel
@click.option("--launch", type=Path, metavar="FILE", help="Compare the outputs of these launches.")
@click.option(
    "--on", type=click.Choice(["cpu", "gpu"]), default="cpu", help="cpu, the emulator, is the default."
)
@options.tolerance
@click.option("--refusal", is_flag=True, help="Look for a refusal, even though --launch is given.")
@options.as_json
def bisect(
    source: Path,
    passes: str | None,
    plugins: tuple[Path, ...],
    numerics: str,
    assume_noalias: bool,
    kernel: str | None,
    launch: Path | None,
    on: str,
    tolerance: float | None,
    refusal: bool,
    as_json: bool,
) -> ExitStatus:
    """Find the first edit that changes an output or, without --launch, that gets its pass refused.

    Exits with 1 if there is one.

    Example: sass2mlir bisect in.cubin --launch launches.json --numerics contract --tolerance 1e-6
    """
    from sass2mlir.diagnosis import bisection
    from sass2mlir.diagnosis.outputs import Outputs
    from sass2mlir.diagnosis.variants import workshop
    from sass2mlir.pipeline.registry import plan_for
    from sass2mlir.pipeline.selection import choose

    selection, plan = choose(source, kernel), plan_for(passes, numerics, assume_noalias, plugins)
    if plan.fusion:
        raise BadInputError("edits are counted within one kernel, and fuse spans several: try `ablate`")
    symptom: bisection.Symptom = bisection.refusal_in
    nothing = "no pass is refused"
    if launch and not refusal:
        outputs = Outputs(source, launch, kernel or "*", on, tolerance)
        selection = selection.only({each.kernel for each in outputs.program.launches})
        symptom, nothing = outputs.change_by, "no kernel's edits change an output"
    elif tolerance is not None or on != "cpu":
        raise BadInputError("--tolerance and --on are for comparing the outputs of --launch")
    with workshop(launch) as shop:
        culprit = bisection.first_bad_edit(shop, selection, plan, symptom)
    if as_json:
        print(json.dumps(bisection.culprit_document(culprit)))
    else:
        print(*(bisection.culprit_lines(culprit) if culprit else [nothing]), sep="\n")
    return ExitStatus.VIOLATED if culprit else ExitStatus.DONE
