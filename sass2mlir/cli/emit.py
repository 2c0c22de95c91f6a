"""`sass2mlir emit`."""

from pathlib import Path

import click

from sass2mlir.cli import options
from sass2mlir.cli.status import ExitStatus, status_of
from sass2mlir.errors import BadInputError


@click.command()
@click.argument("source", type=Path, metavar="IN.mlir")
@click.option("--base", type=Path, metavar="IN", required=True, help="The cubin that it was lifted from.")
@options.output
def emit(source: Path, base: Path, output: Path) -> ExitStatus:
    """Turn MLIR back into a cubin. An edit may change the meaning, but not break the machine's rules.

    Example: sass2mlir emit kernels.mlir --base kernels.cubin -o edited.cubin
    """
    from sass2mlir.binary.cubin import read_cubin
    from sass2mlir.launch.sidecar.publishing import Publication

    text = _read_text(source)
    cubin = read_cubin(base)
    publication = Publication(base, cubin.data, output)

    from sass2mlir.ir.parser import parse_module
    from sass2mlir.pipeline import files
    from sass2mlir.pipeline.tables import rewrite_table
    from sass2mlir.pipeline.transaction import emit_kernel

    functions = {function.name: function for function in cubin.functions}
    reports = []
    try:
        for routine in parse_module(text):
            if routine.name not in functions:
                raise BadInputError(f"the base {base} has no kernel named {routine.name}")
            routine.check_base(functions[routine.name])
            reports.append(emit_kernel(routine, functions[routine.name]))
    except BadInputError as error:
        raise BadInputError(f"{source}: {error}") from None
    is_stopped = any(report.has_refusal for report in reports)
    beside = None
    if not is_stopped:
        image = files.assemble(cubin, (report.function for report in reports))
        beside = publication.finish(image, (), {report.name: report.blocks for report in reports})
    print(*rewrite_table(reports), f"{output} was not written" if is_stopped else f"wrote {output}", sep="\n")
    if beside:
        print(f"wrote {beside}")
    outcomes = (finding.verdict.outcome for r in reports for step in r.passes for finding in step.findings)
    return (status_of(outcomes) or ExitStatus.UNKNOWN) if is_stopped else ExitStatus.DONE


def _read_text(path: Path) -> str:
    try:
        if not path.is_file() and path.exists():
            raise BadInputError(f"cannot read {path}: it is not a regular file")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise BadInputError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise BadInputError(f"{path} is not MLIR text in UTF-8: make one with `lift`") from None
