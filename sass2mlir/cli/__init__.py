"""The command line. Each command imports what it needs when it runs, so that all start quickly."""

import gc
import importlib
import io
import os
import sys

import click

from sass2mlir.cli import terminal
from sass2mlir.cli.status import ExitStatus
from sass2mlir.errors import BadInputError
from sass2mlir.garbage import collect_seldom

_INTERRUPTED, _BROKEN_PIPE = 130, 141  # as a shell reports SIGINT and SIGPIPE
_COMMANDS = (
    "ablate bench bisect blame check diff disasm emit equiv lift list passes profile rewrite run suite tune"
)


class _Commands(click.Group):
    """Each is in a module of its own, which is imported only when it is asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return _COMMANDS.split()

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        names = self.list_commands(ctx)
        # For a name that it lacks, click suggests the nearest of those that it holds.
        for name in [cmd_name] if cmd_name in names else names:
            module = "inventory" if name == "list" else name
            self.add_command(getattr(importlib.import_module(f"{__name__}.{module}"), module))
        return super().get_command(ctx, cmd_name)


def _show_version(context: click.Context, _option: click.Parameter, is_asked: bool) -> None:
    if is_asked:
        from sass2mlir.version import version

        print(f"sass2mlir, version {version()}")
        context.exit()


@click.group(
    cls=_Commands,
    no_args_is_help=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.option(
    "--version",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_show_version,
    help="Show the version.",
)
def _group() -> None:
    """Lift NVIDIA Hopper binaries into MLIR, rewrite them, and check every rewrite.

    Exit status: 0 done or proved, 1 violated, 2 bad input or usage, 3 unknown or refused.
    """


@terminal.guarded()
def invoke(arguments: list[str]) -> int:
    """Run one command, and return its exit status."""
    # Not `_group.main`, which would answer a closed pipe with the status that means "violated".
    try:
        with _group.make_context("sass2mlir", list(arguments)) as context:
            return int(_group.invoke(context) or ExitStatus.DONE)
    except click.exceptions.Exit as stop:
        return stop.exit_code
    except click.ClickException as error:
        return _complain(f"{error.format_message()} (see --help)")
    except BadInputError as error:
        return _complain(str(error))


def _complain(message: str) -> int:
    print(f"sass2mlir: {' '.join(message.splitlines())}", file=sys.stderr)
    return ExitStatus.BAD_INPUT


def main() -> None:
    collect_seldom()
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
