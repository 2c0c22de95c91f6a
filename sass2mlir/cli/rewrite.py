"""`sass2mlir rewrite`."""

import functools
import json
import os
from pathlib import Path

import click

from sass2mlir.cli import options
from sass2mlir.cli.progress import with_progress
from sass2mlir.cli.status import ExitStatus
from sass2mlir.errors import BadInputError


@click.command()
@options.cubin
@options.output
@click.option("--passes", metavar="P,...", help="In order. By default, those that the policy allows.")
@click.option("--numerics", metavar="N,...", default="exact", help="Allow: contract, ftz, reassociate.")
@options.kernel
@options.launch
@click.option("--report", type=Path, metavar="FILE.json", help="Write every verdict here.")
@click.option("--strict", is_flag=True, help="If anything is refused, write no cubin and exit with 3.")
@options.jobs
def rewrite(
    source: Path,
    output: Path,
    passes: str | None,
    numerics: str,
    kernel: str | None,
    launch: Path | None,
    report: Path | None,
    strict: bool,
    jobs: int,
) -> ExitStatus:
    """Rewrite a cubin's kernels. Each keeps its bytes unless every contract accepts the new ones.

    Example: sass2mlir rewrite in.cubin -o out.cubin --numerics contract
    """
    from sass2mlir.binary.cubin import read_cubin
    from sass2mlir.binary.publish import require_writable, write_atomically
    from sass2mlir.pipeline import files, registry

    granted = registry.parse_numerics(numerics)
    chosen, withheld = (
        registry.default_passes(granted) if passes is None else (registry.parse_passes(passes), ())
    )
    follow_ups = registry.FOLLOW_UPS if passes is None else ()
    cubin = read_cubin(source)
    functions = files.select(cubin, kernel)
    blocks = files.launched_blocks(launch, functions) if launch else {}
    if report and os.path.realpath(report) in [
        os.path.realpath(path) for path in (source, output, launch) if path
    ]:
        raise BadInputError(f"--report would overwrite {report}, which this command also uses")
    for path in filter(None, (output, report)):
        require_writable(path)

    from sass2mlir.pipeline.documents import rewrite_document
    from sass2mlir.pipeline.tables import rewrite_table
    from sass2mlir.pipeline.transaction import Plan, rewrite_kernel

    work = functools.partial(rewrite_kernel, Plan(chosen, granted, withheld, follow_ups))
    reports = list(with_progress(files.for_each(work, functions, blocks, jobs), functions))
    is_stopped = strict and any(each.has_refusal for each in reports)
    if report:
        write_atomically(report, json.dumps(rewrite_document(reports, granted), indent=1).encode() + b"\n")
    if not is_stopped:
        write_atomically(output, files.assemble(cubin, (each.function for each in reports)))
    print(*rewrite_table(reports), sep="\n")
    print(f"{output} was not written, because of --strict" if is_stopped else f"wrote {output}")
    return ExitStatus.UNKNOWN if is_stopped else ExitStatus.DONE
