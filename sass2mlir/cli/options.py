"""The arguments and options that several commands share."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import click

from sass2mlir.errors import BadInputError

_Command = TypeVar("_Command", bound=Callable[..., object])
DEFAULT_TIMEOUT = 60.0

cubin = click.argument("source", type=Path, metavar="IN")
output = click.option(
    "-o", "--output", type=Path, metavar="OUT", required=True, help="Written whole or not at all."
)
kernel = click.option("--kernel", metavar="GLOB", help="Only the kernels that match, mangled or not.")
launch = click.option("--launch", type=Path, metavar="FILE", help="For block sizes, retile and fuse.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
html = click.option("--html", type=Path, metavar="FILE", help="Also write a self-contained page.")
sidecar = click.option("--sidecar", is_flag=True, help="Write OUT.launch.json even where no proof needs it.")
scheduler = click.option("--scheduler", metavar="ADDRESS", help="Work on this Dask cluster.")


def _job_count(_context: click.Context, _option: click.Parameter, text: str) -> int:
    if text == "all":
        from sass2mlir.pipeline.workers import usable_cores

        return usable_cores()
    if not (text.isascii() and text.isdigit() and len(text) < 10 and int(text)):
        raise BadInputError(f"--jobs takes a number from 1 up, or 'all', not '{text}'")
    return int(text)


jobs = click.option(
    "-j",
    "--jobs",
    metavar="[N]",
    default="1",
    is_flag=False,
    flag_value="all",
    callback=_job_count,
    help="Processes to work in; with no number, one for each core.",
)


plugins = click.option(
    "--plugin", "plugins", type=Path, multiple=True, metavar="FILE.py", help="Load the passes of this file."
)
_PLAN = (
    click.option(
        "--passes", metavar="P,...", help="In order. By default a plug-in's, or those that the policy allows."
    ),
    plugins,
    click.option("--numerics", metavar="N,...", default="exact", help="Allow: contract, ftz, reassociate."),
    click.option(
        "--assume-noalias", is_flag=True, help="Promise that the buffers of --launch never overlap."
    ),
)


def plan(command: _Command) -> _Command:
    """The options of a command that runs passes. They are the first parameters of `plan_for`."""
    for option in reversed(_PLAN):
        command = option(command)
    return command


def launches(command: _Command) -> _Command:
    """The options of a command that runs kernels."""
    file = click.option(
        "--launch", type=Path, metavar="FILE", required=True, help="Grids, blocks, arguments."
    )
    glob = click.option(
        "--kernel", metavar="GLOB", default="*", help="Only the launches whose kernel matches."
    )
    timeout = click.option(
        "--timeout",
        metavar="SECONDS",
        default=DEFAULT_TIMEOUT,
        callback=_positive,
        help="Give up on a kernel after this long.",
    )
    return file(glob(timeout(command)))


def _positive(_context: click.Context, _option: click.Parameter, seconds: float) -> float:
    if not seconds > 0:  # NaN fails this too
        raise BadInputError(f"--timeout takes a positive number of seconds, not {seconds:g}")
    return seconds


def _relative_error(_context: click.Context, _option: click.Parameter, error: float | None) -> float | None:
    if error is not None and not error >= 0:  # NaN fails this too
        raise BadInputError(f"--tolerance takes a relative error such as 1e-5, not {error:g}")
    return error


tolerance = click.option(
    "--tolerance",
    type=float,
    metavar="ERROR",
    callback=_relative_error,
    help="Accept this relative error in floats.",
)


def require_report(option: str, report: Path | None, *used: Path | str | None) -> None:
    """That it can be written, and is none of the files that the command uses."""
    if report:
        from sass2mlir.binary.publish import require_writable

        if os.path.realpath(report) in [os.path.realpath(path) for path in used if path]:
            raise BadInputError(f"{option} would overwrite {report}, which this command also uses")
        require_writable(report)
