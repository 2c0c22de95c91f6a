"""The real command line, without the cost of starting a process."""

import contextlib
import io

from sass2mlir.cli import invoke
from sass2mlir.cli.status import ExitStatus
from sass2mlir.errors import BadInputError


def sass2mlir(*arguments: object) -> str:
    """What it prints. Bad input is raised again."""
    with (
        contextlib.redirect_stdout(io.StringIO()) as printed,
        contextlib.redirect_stderr(io.StringIO()) as errors,
    ):
        if invoke(list(map(str, arguments))) == ExitStatus.BAD_INPUT:
            raise BadInputError(errors.getvalue().splitlines()[-1])
    return printed.getvalue()
