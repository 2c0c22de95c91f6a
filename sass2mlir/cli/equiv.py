"""`sass2mlir equiv`."""

import json
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sass2mlir.cli import options
from sass2mlir.cli.progress import Ticker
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
    """Prove that two files' kernels compute the same, or find inputs on which they do not.

    Example: sass2mlir equiv old.cubin new.cubin --launch small.json --numerics contract
    """
    from sass2mlir.cli.pairing import paired
    from sass2mlir.equiv import report
    from sass2mlir.equiv.judging import judge
    from sass2mlir.pipeline.names import placed
    from sass2mlir.pipeline.registry import parse_numerics

    policy, (count, pairs) = parse_numerics(numerics), paired(a, b, kernel)
    launches = _launches(launch, [a, b], kernel) if launch else ()
    if witness and witness.exists() and not witness.is_dir():
        raise BadInputError(f"{witness}: --witness takes a folder")
    rows: list[Row] = []
    members = []
    with Ticker() as ticker:
        for name, member, pair in pairs:
            rows.append(
                report.Row(name, judge(pair, [each for each in launches if each.kernel == name], policy))
            )
            members.append(member)
            ticker.show(f"{len(rows)} of {count} kernels")
    if witness:
        rows = [row._replace(saved=_saved(row, number, witness)) for number, row in enumerate(rows)]
    if as_json:
        document: dict[str, Any] = report.document(rows, policy)
        for entry, member in zip(document["kernels"], members, strict=True):
            entry |= {"member": member} if member else {}
        print(json.dumps(document))
    else:
        named = [
            row._replace(kernel=placed(row.kernel, member)) for row, member in zip(rows, members, strict=True)
        ]
        print(*report.lines(named, policy), sep="\n")
    return status_of("unknown" if row.finding.answer == "tested" else row.finding.answer for row in rows)


def _launches(file: Path, paths: list[Path], glob: str | None) -> "tuple[Launch, ...]":
    from sass2mlir.pipeline.programs import programs_in

    programs = programs_in(paths, file, glob or "*")
    for program in programs:
        program.require_kept("equiv")
    return programs[0].launches


def _saved(row: "Row", number: int, folder: Path) -> Path | None:
    if row.finding.witness is None:
        return None
    from sass2mlir.binary.publish import make_folder
    from sass2mlir.equiv.saving import save

    make_folder(folder)
    stem = re.sub(r"\W", "_", row.kernel, flags=re.ASCII)[:_LONGEST_STEM]
    path = folder / f"{number}-{stem}.json"
    save(row.finding.witness, path)
    return path
