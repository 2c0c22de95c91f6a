"""The command line. Each command imports what it needs when it runs, so that all start quickly."""

import gc
import io
import os
import sys

import typer

from sass2mlir.cli import bench, check, disasm, emit, lift, passes, rewrite, run
from sass2mlir.cli.options import ExitStatus
from sass2mlir.errors import BadInputError

_COMMANDS = (
    rewrite.rewrite,
    check.check,
    disasm.disasm,
    lift.lift,
    emit.emit,
    passes.passes,
    run.run,
    bench.bench,
)
_INTERRUPTED, _BROKEN_PIPE = 130, 141  # as a shell reports SIGINT and SIGPIPE


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"sass2mlir {version('sass2mlir')}")
        raise typer.Exit


def _root(
    version: bool = typer.Option(False, "--version", callback=_show_version, help="Show the version."),
) -> None:
    """Lift NVIDIA Hopper cubins into MLIR, rewrite them, and check every rewrite.

    Exit status: 0 done or proved, 1 violated, 2 bad input or usage, 3 unknown or refused.
    """


def invoke(arguments: list[str]) -> int:
    """Run one command, and return its exit status."""
    app = typer.Typer(add_completion=False, callback=_root, rich_markup_mode=None)
    for command in _COMMANDS:
        app.command()(command)
    try:
        status = typer.main.get_command(app).main(arguments, "sass2mlir", standalone_mode=False)
    except BadInputError as error:
        return _complain(str(error))
    except typer.TyperException as error:
        return _complain(f"{error.format_message()} (see --help)")
    return int(status or ExitStatus.DONE)


def _complain(message: str) -> int:
    print(f"sass2mlir: {' '.join(message.splitlines())}", file=sys.stderr)
    return ExitStatus.BAD_INPUT


def main() -> None:
    # Kernels are millions of small acyclic objects, which the collector would otherwise scan again and again.
    gc.set_threshold(200_000, 10, 10)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = invoke(sys.argv[1:])
        sys.stdout.flush()
    except KeyboardInterrupt:
        status = _INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit fails again
        status = _BROKEN_PIPE
    gc.freeze()  # the last collection would only delay the exit
    sys.exit(status)
