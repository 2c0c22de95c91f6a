"""`sass2mlir equiv`."""

import json
import re
from pathlib import Path
from typing import TYPE_CHECKING

import click

from sass2mlir.cli import options
from sass2mlir.cli.progress import with_progress
from sass2mlir.cli.status import ExitStatus, status_of
from sass2mlir.errors import BadInputError

if TYPE_CHECKING:
    from sass2mlir.equiv.report import Row
    from sass2mlir.launch.model import Launch

_LONGEST_STEM = 80


@click.command()
@click.argument("a", type=Path)
@click.argument("b", type=Path)
@options.kernel
@click.option("--launch", type=Path, metavar="FILE", help="For kernels that were compiled separately.")
@click.option("--numerics", metavar="N,...", default="exact", help="exact, contract, ftz or reassociate.")
@click.option("--witness", type=Path, metavar="FOLDER", help="Save each witness there, as a launch file.")
@options.as_json
def equiv(
    a: Path,
    b: Path,
    kernel: str | None,
    launch: Path | None,
    numerics: str,
    witness: Path | None,
    as_json: bool,
) -> ExitStatus:
    """Prove that two cubins' kernels compute the same, or find inputs on which they do not.

    Example: sass2mlir equiv old.cubin new.cubin --launch small.json --numerics contract
    """
    from sass2mlir.binary.cubin import read_cubin
    from sass2mlir.equiv import report
    from sass2mlir.equiv.judging import judge, matched
    from sass2mlir.pipeline.registry import parse_numerics

    policy, pairs = parse_numerics(numerics), matched(read_cubin(a), read_cubin(b), kernel)
    launches = _launches(launch, [a, b], kernel) if launch else ()
    if witness and witness.exists() and not witness.is_dir():
        raise BadInputError(f"{witness}: --witness takes a folder")
    functions = [next(build.function for build in pair if build) for pair in pairs]
    findings = (
        judge(pair, [each for each in launches if each.kernel == function.name], policy)
        for pair, function in zip(pairs, functions, strict=True)
    )
    rows = [
        report.Row(f.name, found)
        for found, f in zip(with_progress(findings, [len(f.text) for f in functions]), functions, strict=True)
    ]
    if witness:
        rows = [row._replace(saved=_saved(row, number, witness)) for number, row in enumerate(rows)]
    print(json.dumps(report.document(rows, policy)) if as_json else "\n".join(report.lines(rows, policy)))
    return status_of("unknown" if row.finding.answer == "tested" else row.finding.answer for row in rows)


def _launches(file: Path, cubins: list[Path], glob: str | None) -> "tuple[Launch, ...]":
    from sass2mlir.runtime.program import read_programs

    return read_programs(cubins, file, glob or "*")[0].launches


def _saved(row: "Row", number: int, folder: Path) -> Path | None:
    if row.finding.witness is None:
        return None
    from sass2mlir.equiv.saving import save

    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise BadInputError(f"{folder}: cannot make the folder: {error.strerror}") from None
    stem = re.sub(r"\W", "_", row.kernel, flags=re.ASCII)[:_LONGEST_STEM]
    path = folder / f"{number}-{stem}.json"
    save(row.finding.witness, path)
    return path
