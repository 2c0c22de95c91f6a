"""`sass2mlir profile`."""

import sys
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from sass2mlir.cli import options
from sass2mlir.cli.progress import with_progress
from sass2mlir.cli.status import ExitStatus
from sass2mlir.cli.terminal import outliving_the_reader
from sass2mlir.errors import BadInputError

if TYPE_CHECKING:
    from sass2mlir.pipeline.holdings import Holdings
    from sass2mlir.profile.matching import Export
    from sass2mlir.profile.model import KernelProfile

_SAMPLED_BLOCKS = 8


@click.command()
@options.cubin
@options.kernel
@click.option("--launch", type=Path, metavar="FILE", help="Count what these launches execute, on the CPU.")
@click.option(
    "--blocks", metavar="N|all", help=f"Blocks to emulate of each grid. Default: {_SAMPLED_BLOCKS}."
)
@click.option("--steps", type=click.IntRange(min=1), metavar="N", help="The emulator's step limit.")
@click.option("--ncu", type=Path, metavar="FILE", help="From `ncu --page source --csv --print-source sass`.")
@click.option(
    "--top", type=click.IntRange(min=1), default=10, metavar="N", help="Rows in a table. Default: 10."
)
@click.option("--listing", is_flag=True, help="Show every instruction with its figures too.")
@options.html
@options.as_json
def profile(
    source: Path,
    kernel: str | None,
    launch: Path | None,
    blocks: str | None,
    steps: int | None,
    ncu: Path | None,
    top: int,
    listing: bool,
    html: Path | None,
    as_json: bool,
) -> ExitStatus:
    """Show where a kernel's work goes: hot blocks, busy pipes, bank conflicts and spills. Needs no GPU.

    Example: sass2mlir profile kernels.cubin --launch launches.json --ncu source.csv
    """
    from sass2mlir.pipeline.selection import choose
    from sass2mlir.profile.matching import Export
    from sass2mlir.profile.profiling import profile_code, profile_export

    if not launch and (blocks is not None or steps):
        raise BadInputError(f"{'--steps' if steps else '--blocks'} is for the emulator: add --launch")
    options.require_report("--html", html, source, launch, ncu, f"{source}.launch.json")
    export, holdings = Export(ncu) if ncu else None, None
    profiles: Iterable[KernelProfile] | None
    if launch:
        selection = choose(source) if html else None
        profiles = _emulated(source, launch, kernel or "*", _block_count(blocks), steps, export)
    else:
        selection = choose(source, kernel)
        holdings = selection.holdings
        profiles = (
            profile_export(selection, export)
            if export
            else with_progress(profile_code(selection), selection.sizes)
        )
    if profiles is None:
        return ExitStatus.UNKNOWN
    if html and selection:
        from sass2mlir.pages.profile import ProfilePage

        page = ProfilePage(selection, top)
        with outliving_the_reader():
            _show(page.watch(profiles), holdings, top, listing, as_json)
            page.write(html)
    else:
        _show(profiles, holdings, top, listing, as_json)
    return ExitStatus.DONE


def _show(
    profiles: "Iterable[KernelProfile]", holdings: "Holdings | None", top: int, listing: bool, as_json: bool
) -> None:
    from sass2mlir.profile.document import document
    from sass2mlir.profile.text import report

    if as_json:
        sys.stdout.writelines(document(profiles, holdings))
    else:
        sys.stdout.writelines(f"{line}\n" for line in report(profiles, top, listing))
        sys.stdout.writelines(f"{line}\n" for line in (holdings.lines() if holdings else ()))


def _block_count(text: str | None) -> int | None:
    if text is None:
        return _SAMPLED_BLOCKS
    if text != "all" and not (text.isascii() and text.isdigit() and len(text) < 10 and int(text)):
        raise BadInputError(f"--blocks takes a number from 1 up, or 'all', not '{text}'")
    return None if text == "all" else int(text)


def _emulated(
    source: Path, launch: Path, glob: str, blocks: int | None, steps: int | None, export: "Export | None"
) -> "list[KernelProfile] | None":
    """None if an instruction has no meaning."""
    from sass2mlir.cli.emulating import emulating
    from sass2mlir.pipeline.programs import programs_in
    from sass2mlir.profile.profiling import profile_launches

    (program,) = programs_in([source], launch, glob)
    work = partial(profile_launches, program, blocks, export)
    return emulating(program.name, work, steps, lambda _, done: f"{done:,}")
