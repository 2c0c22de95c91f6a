"""`sass2mlir rewrite`."""

import json
import sys
from dataclasses import replace
from pathlib import Path

import click

from sass2mlir.cli import options
from sass2mlir.cli.status import ExitStatus
from sass2mlir.cli.working import working


@click.command()
@options.cubin
@options.output
@options.plan
@options.kernel
@options.launch
@click.option("--report", type=Path, metavar="FILE.json", help="Write every verdict here.")
@options.html
@click.option("--strict", is_flag=True, help="If anything is refused, write no output and exit with 3.")
@options.sidecar
@click.option(
    "--max-edits", type=click.IntRange(0), metavar="N", help="Make only the first N in each kernel."
)
@click.option("--print-ir-after-all", is_flag=True, help="Print each pass's MLIR on standard error.")
@click.option(
    "--dump-dir", type=Path, metavar="FOLDER", help="Write the MLIR and the listing after each pass."
)
@click.option("--time-passes", is_flag=True, help="Show the time of each pass, with its contracts.")
@options.jobs
@options.scheduler
def rewrite(
    source: Path,
    output: Path,
    passes: str | None,
    plugins: tuple[Path, ...],
    numerics: str,
    kernel: str | None,
    launch: Path | None,
    assume_noalias: bool,
    report: Path | None,
    html: Path | None,
    strict: bool,
    sidecar: bool,
    max_edits: int | None,
    print_ir_after_all: bool,
    dump_dir: Path | None,
    time_passes: bool,
    jobs: int,
    scheduler: str | None,
) -> ExitStatus:
    """Rewrite the kernels of a cubin or a container. Each keeps its bytes unless every contract is proved.

    Example: sass2mlir rewrite in.cubin -o out.cubin --numerics contract
    """
    from sass2mlir.binary.publish import make_folder, write_atomically
    from sass2mlir.pipeline.selection import choose

    selection = choose(source, kernel)  # first, since the passes are slow to import
    used = source, output, launch, *plugins, f"{source}.launch.json", f"{output}.launch.json"
    options.require_report("--report", report, *used)
    options.require_report("--html", html, report, *used)

    from sass2mlir.pipeline.documents import rewrite_document
    from sass2mlir.pipeline.registry import plan_for
    from sass2mlir.pipeline.rewriting import Work, rewrite_file
    from sass2mlir.pipeline.tables import rewrite_table

    plan = plan_for(passes, numerics, assume_noalias, plugins, max_edits)
    if print_ir_after_all or dump_dir:
        from sass2mlir.diagnosis import dumps

        plan = replace(plan, keeps_snapshots=True)
    if dump_dir:
        make_folder(dump_dir)  # now, before any long work
    with working(selection.sizes, jobs, scheduler) as (executor, progress):
        work = Work(selection, plan, executor, progress)
        result = rewrite_file(work, output, launch=launch, strict=strict, sidecar=sidecar)
    # The files come first, since a reader that has gone ends the command at the next print.
    if dump_dir:
        dumps.write(result, dump_dir)
    if html:
        from sass2mlir.pages.rewrite import write_rewrite_page

        write_rewrite_page(html, selection, output, result)
    if report:
        write_atomically(report, json.dumps(rewrite_document(result), indent=1).encode() + b"\n")
    if print_ir_after_all:
        sys.stderr.writelines(dumps.printed(result))
    print(*rewrite_table(result.reports), *(result.holdings.lines() if result.holdings else ()), sep="\n")
    if time_passes:
        from sass2mlir.diagnosis.times import time_table

        print(*time_table(result.reports), sep="\n")
    if not result.written:
        print(f"{output} was not written, because of --strict")
        return ExitStatus.UNKNOWN
    print(*(f"wrote {path}" for path in result.written), sep="\n")
    return ExitStatus.DONE
