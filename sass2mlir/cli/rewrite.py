"""`sass2mlir rewrite`."""

import json
from pathlib import Path

import click

from sass2mlir.cli import options
from sass2mlir.cli.status import ExitStatus
from sass2mlir.cli.working import working


@click.command()
@options.cubin
@options.output
@click.option("--passes", metavar="P,...", help="In order. By default, those that the policy allows.")
@click.option("--numerics", metavar="N,...", default="exact", help="Allow: contract, ftz, reassociate.")
@options.kernel
@options.launch
@click.option("--assume-noalias", is_flag=True, help="Promise that the buffers of --launch never overlap.")
@click.option("--report", type=Path, metavar="FILE.json", help="Write every verdict here.")
@click.option("--strict", is_flag=True, help="If anything is refused, write no output and exit with 3.")
@options.sidecar
@options.jobs
@options.scheduler
def rewrite(
    source: Path,
    output: Path,
    passes: str | None,
    numerics: str,
    kernel: str | None,
    launch: Path | None,
    assume_noalias: bool,
    report: Path | None,
    strict: bool,
    sidecar: bool,
    jobs: int,
    scheduler: str | None,
) -> ExitStatus:
    """Rewrite the kernels of a cubin or a container. Each keeps its bytes unless every contract is proved.

    Example: sass2mlir rewrite in.cubin -o out.cubin --numerics contract
    """
    from sass2mlir.binary.publish import write_atomically
    from sass2mlir.pipeline.selection import choose

    selection = choose(source, kernel)  # first, since the passes are slow to import
    options.require_report(
        "--report", report, source, output, launch, f"{source}.launch.json", f"{output}.launch.json"
    )

    from sass2mlir.pipeline.documents import rewrite_document
    from sass2mlir.pipeline.registry import plan_for
    from sass2mlir.pipeline.rewriting import Work, rewrite_file
    from sass2mlir.pipeline.tables import rewrite_table

    plan = plan_for(passes, numerics, assume_noalias)
    with working(selection.sizes, jobs, scheduler) as (executor, progress):
        work = Work(selection, plan, executor, progress)
        result = rewrite_file(work, output, launch=launch, strict=strict, sidecar=sidecar)
    if report:
        write_atomically(report, json.dumps(rewrite_document(result), indent=1).encode() + b"\n")
    print(*rewrite_table(result.reports), *(result.holdings.lines() if result.holdings else ()), sep="\n")
    if not result.written:
        print(f"{output} was not written, because of --strict")
        return ExitStatus.UNKNOWN
    print(*(f"wrote {path}" for path in result.written), sep="\n")
    return ExitStatus.DONE
