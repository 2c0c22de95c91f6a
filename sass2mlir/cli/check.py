"""`sass2mlir check`."""

import json
from pathlib import Path

import click

from sass2mlir.cli import options
from sass2mlir.cli.status import ExitStatus, status_of
from sass2mlir.cli.working import working
from sass2mlir.errors import BadInputError


@click.command()
@options.cubin
@options.kernel
@click.option("--launch", type=Path, metavar="FILE", help="Launches to hold the kernels to.")
@click.option(
    "--block", metavar="X,Y,Z", help="The block size of every kernel. By default, as the host code has it."
)
@click.option("--contracts", metavar="C,...", help="By default, all that apply.")
@click.option("--source", "original", type=Path, metavar="FILE", help="What the sidecar of IN binds it to.")
@click.option(
    "--assume-noalias", is_flag=True, help="Claim that no thread reads what another wrote to shared memory."
)
@click.option("--vary", metavar="NAME,...", help="Scalar arguments of the launch that may have any value.")
@click.option("--sarif", type=Path, metavar="FILE", help="Also write the findings as SARIF.")
@options.html
@options.as_json
@options.jobs
@options.scheduler
def check(
    source: Path,
    kernel: str | None,
    launch: Path | None,
    block: str | None,
    contracts: str | None,
    original: Path | None,
    assume_noalias: bool,
    vary: str | None,
    sarif: Path | None,
    html: Path | None,
    as_json: bool,
    jobs: int,
    scheduler: str | None,
) -> ExitStatus:
    """Hold the kernels of a cubin or a container to the contracts that need no original.

    Example: sass2mlir check kernels.cubin --contracts completion,registers --block 384
    """
    from sass2mlir.pipeline.checking import block_of, check_selection, parse_contracts
    from sass2mlir.pipeline.documents import check_document
    from sass2mlir.pipeline.selection import choose
    from sass2mlir.pipeline.tables import check_table

    names = None if contracts is None else parse_contracts(contracts)
    size = None if block is None else block_of(_numbers(block))
    options.require_report("--sarif", sarif, source, launch, original)
    options.require_report("--html", html, source, launch, original, sarif, f"{source}.launch.json")
    selection = choose(source, kernel)
    with working(selection.sizes, jobs, scheduler) as (executor, progress):
        checked = check_selection(
            selection,
            contracts=names,
            launch=launch,
            block=size,
            source=original,
            assume_noalias=assume_noalias,
            vary=vary,
            executor=executor,
            progress=progress,
        )
    if sarif:
        from sass2mlir.binary.publish import write_atomically
        from sass2mlir.pipeline.sarif import sarif_document

        write_atomically(sarif, json.dumps(sarif_document(checked, source), indent=1).encode() + b"\n")
    if html:
        from sass2mlir.pages.check import write_check_page

        write_check_page(html, selection, checked)
    print(json.dumps(check_document(checked)) if as_json else "\n".join(check_table(checked)))
    return status_of([checked.outcome])


def _numbers(text: str) -> list[int]:
    parts = [part.strip() for part in text.split(",")]
    if len(parts) > 3 or not all(part.isascii() and part.isdigit() and len(part) < 10 for part in parts):
        raise BadInputError(f"--block takes up to three whole numbers, as in 32,8,1, not '{text}'")
    return list(map(int, parts))
