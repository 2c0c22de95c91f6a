"""`sass2mlir lift`."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from sass2mlir.cli import options
from sass2mlir.cli.progress import with_progress
from sass2mlir.cli.status import ExitStatus
from sass2mlir.errors import BadInputError, RefusalError

if TYPE_CHECKING:
    from sass2mlir.kernel.model import Kernel
    from sass2mlir.pipeline.selection import Selection


@click.command()
@options.cubin
@options.output
@options.kernel
@click.option("--tiles", is_flag=True, help="Write what each launch computes, in the `tile` dialect.")
@click.option("--launch", type=Path, metavar="FILE", help="The launches for --tiles.")
def lift(source: Path, output: Path, kernel: str | None, tiles: bool, launch: Path | None) -> ExitStatus:
    """Write a cubin's kernels as MLIR, in the `sass` dialect. `emit` reads it back.

    Example: sass2mlir lift kernels.cubin -o kernels.mlir --kernel sgemm
    """
    from sass2mlir.binary.publish import write_atomically
    from sass2mlir.pipeline.selection import choose

    if tiles != bool(launch):
        raise BadInputError("a tile program is recovered for a launch, so --tiles and --launch go together")
    selection = choose(source, kernel)
    functions = selection.sole_part().functions()
    if output.exists() and output.samefile(source):
        raise BadInputError(
            f"{output} is the input, which `emit` will need as its base: choose another output"
        )
    options.require_report("-o", output, launch)

    from sass2mlir.ir.printer import print_module
    from sass2mlir.kernel.load import decode_kernel
    from sass2mlir.pipeline.names import printable

    refused: list[tuple[str, RefusalError]] = []
    if launch:
        chunks: Iterable[str] = list(_tile_programs(selection, launch, refused))
    else:
        kernels = map(decode_kernel, with_progress(functions, [len(each.text) for each in functions]))
        chunks = print_module(_liftable(kernels, refused))
    write_atomically(output, (chunk.encode() for chunk in chunks))
    for name, refusal in refused:
        print(f"sass2mlir: {printable(name)} is left out: {refusal}", file=sys.stderr)
    return ExitStatus.UNKNOWN if refused else ExitStatus.DONE


def _liftable(kernels: "Iterable[Kernel]", refused: list[tuple[str, RefusalError]]) -> "Iterator[Kernel]":
    from sass2mlir.kernel.flow import control_flow

    for kernel in kernels:
        try:
            kernel.analysis(control_flow)
        except RefusalError as refusal:
            refused.append((kernel.name, refusal))
        else:
            yield kernel


def _tile_programs(
    selection: "Selection", path: Path, refused: list[tuple[str, RefusalError]]
) -> Iterator[str]:
    from sass2mlir.ir.tiles.printer import print_program
    from sass2mlir.kernel.load import decode_kernel
    from sass2mlir.launch.anonymous import distinct
    from sass2mlir.launch.file import read_launches
    from sass2mlir.pipeline.launches import from_file
    from sass2mlir.pipeline.proposing import admit
    from sass2mlir.tiles.recovery import recover

    known = from_file(read_launches(path), selection, path)
    launched = (decode_kernel(each) for each in selection.sole_part().functions() if each.name in known)
    pairs = ((kernel, launch) for kernel in launched for launch in distinct(known[kernel.name].whole))
    for number, (kernel, launch) in enumerate(pairs):
        try:
            admit(kernel, launch)
            found = recover(kernel, launch)
            yield print_program(kernel.name, found.program, found.witnesses, suffix=str(number or ""))
        except RefusalError as refusal:
            refused.append((kernel.name, refusal))
