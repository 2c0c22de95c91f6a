"""`sass2mlir lift`."""

import sys
from pathlib import Path

import click

from sass2mlir.cli import options
from sass2mlir.cli.progress import with_progress
from sass2mlir.cli.status import ExitStatus
from sass2mlir.errors import BadInputError, RefusalError


@click.command()
@options.cubin
@options.output
@options.kernel
def lift(source: Path, output: Path, kernel: str | None) -> ExitStatus:
    """Write a cubin's kernels as MLIR, in the `sass` dialect. `emit` reads it back.

    Example: sass2mlir lift kernels.cubin -o kernels.mlir --kernel sgemm
    """
    from sass2mlir.binary.publish import require_writable, write_atomically
    from sass2mlir.pipeline.selection import choose

    selection = choose(source, kernel)
    functions = selection.sole_part().functions()
    if output.exists() and output.samefile(source):
        raise BadInputError(
            f"{output} is the input, which `emit` will need as its base: choose another output"
        )
    require_writable(output)

    from sass2mlir.ir.printer import print_module
    from sass2mlir.kernel.flow import control_flow
    from sass2mlir.kernel.load import decode_kernel
    from sass2mlir.kernel.model import Kernel
    from sass2mlir.pipeline.names import printable

    refused = []

    def is_liftable(decoded: Kernel) -> bool:
        try:
            decoded.analysis(control_flow)
        except RefusalError as refusal:
            refused.append(f"sass2mlir: {printable(decoded.name)} is left out: {refusal}")
            return False
        return True

    kernels = filter(
        is_liftable, map(decode_kernel, with_progress(functions, [len(each.text) for each in functions]))
    )
    write_atomically(output, (chunk.encode() for chunk in print_module(kernels)))
    for line in refused:
        print(line, file=sys.stderr)
    return ExitStatus.UNKNOWN if refused else ExitStatus.DONE
