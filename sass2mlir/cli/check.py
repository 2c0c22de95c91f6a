"""`sass2mlir check`."""

import functools
import json
import math
from pathlib import Path

import click

from sass2mlir.cli import options
from sass2mlir.cli.progress import with_progress
from sass2mlir.cli.status import ExitStatus, status_of
from sass2mlir.errors import BadInputError


@click.command()
@options.cubin
@options.kernel
@options.launch
@click.option("--block", metavar="X,Y,Z", help="The block size of every kernel.")
@click.option("--contracts", metavar="C,...", help="By default, all that apply.")
@options.as_json
@options.jobs
def check(
    source: Path,
    kernel: str | None,
    launch: Path | None,
    block: str | None,
    contracts: str | None,
    as_json: bool,
    jobs: int,
) -> ExitStatus:
    """Hold a cubin to the contracts that need no original.

    Example: sass2mlir check kernels.cubin --contracts completion,registers --block 384
    """
    from sass2mlir.binary.cubin import read_cubin
    from sass2mlir.contracts.registry import STANDALONE
    from sass2mlir.pipeline import files
    from sass2mlir.pipeline.checking import check_kernel, parse_contracts
    from sass2mlir.pipeline.documents import check_document
    from sass2mlir.pipeline.tables import check_table

    if launch and block is not None:
        raise BadInputError("give --launch or --block, not both")
    names = STANDALONE if contracts is None else parse_contracts(contracts)
    sizes = () if block is None else (_parse_block(block),)
    functions = files.select(read_cubin(source), kernel)
    blocks = files.launched_blocks(launch, functions) if launch else {f.name: sizes for f in functions}
    work = functools.partial(check_kernel, names)
    reports = list(with_progress(files.for_each(work, functions, blocks, jobs), functions))
    print(json.dumps(check_document(reports, names)) if as_json else "\n".join(check_table(reports, names)))
    return status_of(finding.verdict.outcome for report in reports for finding in report.findings)


def _parse_block(text: str) -> tuple[int, int, int]:
    from sass2mlir.launch.file import MAX_BLOCK, MAX_THREADS

    parts = [part.strip() for part in text.split(",")]
    if len(parts) > 3 or not all(part.isascii() and part.isdigit() and len(part) < 10 for part in parts):
        raise BadInputError(f"--block takes up to three whole numbers, as in 32,8,1, not '{text}'")
    x, y, z = [*map(int, parts), 1, 1][:3]
    if not 1 <= math.prod((x, y, z)) <= MAX_THREADS or z > MAX_BLOCK[2]:
        raise BadInputError(
            f"--block {text}: a block has 1 to {MAX_THREADS} threads, and Z is at most {MAX_BLOCK[2]}"
        )
    return x, y, z
