"""`sass2mlir suite`."""

import contextlib
import os
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

import click

from sass2mlir.cli import options
from sass2mlir.cli.status import ExitStatus
from sass2mlir.cli.terminal import outliving_the_reader
from sass2mlir.errors import BadInputError

if TYPE_CHECKING:
    from sass2mlir.suite.cases import Request


@click.group(no_args_is_help=False)
def suite() -> None:
    """Pack rewrites as a regression suite, and run it on a Hopper GPU.

    Example: sass2mlir suite build cases.toml -o kernels.suite
    """


@suite.command()
@click.argument("source", type=Path, metavar="CASES.toml|IN")
@options.output
@click.option("--launch", metavar="FILE", help="Default: IN with the suffix .json.")
@click.option("--kernel", metavar="GLOB", help="Only the launches whose kernel matches.")
@click.option("--passes", metavar="P,...", help="As for rewrite.")
@click.option("--numerics", metavar="N,...", help="As for rewrite. Default: exact, so bit-identical.")
@click.option("--rewritten", metavar="CUBIN", help="Test this one, and run no pass.")
@click.option("--poison", metavar="GLOB", multiple=True, help="Buffers that are outputs. May be repeated.")
@click.option("--unwritten", metavar="GLOB", multiple=True, help="Outputs that may stay poison in places.")
@click.option("--tolerance", type=float, metavar="ERROR", help="Relative, in floats. Not with exact.")
@click.option("--max-slowdown", metavar="N%|none", help="Of each rewritten kernel. Default: 5%.")
@click.option("--timeout", type=float, metavar="SECONDS", help="For the case's process. Default: 60.")
@click.option("--name", metavar="NAME", help="Of the case. Default: the input's.")
@click.option("--strict", is_flag=True, help="If a case is refused or idle, write nothing and exit with 3.")
@options.jobs
def build(source: Path, output: Path, strict: bool, jobs: int, **case: object) -> ExitStatus:
    """Pack originals, rewrites, launches and policies into one file. It needs no GPU.

    The source is a TOML file of cases. For one case, it is a cubin or the folder of a saved capture.

    Example: sass2mlir suite build in.cubin --launch launches.json --numerics contract -o in.suite
    """
    from sass2mlir.binary.publish import require_writable

    given = {key: value for key, value in case.items() if value not in (None, ())}
    requests = _requests(source, given)
    _require_apart(output, source, requests)
    require_writable(output)

    from sass2mlir.pipeline.workers import worker_pool
    from sass2mlir.suite.archive import pack
    from sass2mlir.suite.build import build_cases

    cases = []
    with (
        outliving_the_reader(),
        tempfile.TemporaryDirectory(prefix="sass2mlir-suite-") as folder,
        worker_pool(jobs) if jobs > 1 else contextlib.nullcontext() as executor,
    ):
        for each in build_cases(requests, Path(folder), executor):
            cases.append(each)
            print(f"{each.name}: {each.idleness or each.summary}", *each.refusals, sep="\n    ", flush=True)
        if strict and any(each.refusals or each.idleness for each in cases):
            print(f"{output} was not written, because of --strict")
            return ExitStatus.UNKNOWN
        pack(output, cases, Path(folder))
    print(f"wrote {output}")
    return ExitStatus.DONE


@suite.command(add_help_option=False, context_settings={"ignore_unknown_options": True})
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def run(arguments: tuple[str, ...]) -> int:
    """Run a suite on a Hopper GPU, each case in its own process."""
    from sass2mlir.suite import command

    return command.run(arguments)


def _requests(source: Path, given: dict[str, object]) -> "list[Request]":
    from sass2mlir.suite.cases import read_requests, single_request

    if source.suffix.lower() != ".toml":
        return single_request(source, given)
    if given:
        raise BadInputError(f"--{min(given).replace('_', '-')} is for one case: write it in {source}")
    return read_requests(source)


def _require_apart(output: Path, source: Path, requests: "list[Request]") -> None:
    inputs = (source, *(file for request in requests for file in request.files))
    if os.path.realpath(output) in map(os.path.realpath, inputs):
        raise BadInputError(f"-o would overwrite {output}, which this command reads")
