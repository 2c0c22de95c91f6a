"""`sass2mlir tune`."""

import json
import math
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, TypeVar

import click
from click.core import ParameterSource

from sass2mlir.cli import options
from sass2mlir.cli.status import ExitStatus
from sass2mlir.cli.terminal import outliving_the_reader
from sass2mlir.errors import BadInputError

if TYPE_CHECKING:
    from sass2mlir.binary.cubin import Cubin
    from sass2mlir.binary.function import Function
    from sass2mlir.launch.model import Blocks
    from sass2mlir.tuning.catalogue import Catalogue

_T = TypeVar("_T")
_BUILDING = 0.5  # the most that it takes of the budget, if timing is to follow
_PAUSE = 5.0  # seconds between lines of progress
_IDLE_WITH = {
    "build_only": ("output", "folder", "report", "tolerance", "timeout", "sidecar"),
    "folder": ("candidates", "jobs"),
    "passes": ("build_only", "folder", "seed", "jobs", "sidecar"),
}
# Under --passes, a candidate takes far longer to build, and its 16-bit outputs are rounded otherwise.
_VARIANTS, _VARIANT_TOLERANCE = 6, 2.0**-6


@click.command()
@options.cubin
@click.option("-o", "--output", type=Path, metavar="OUT", help="Written whole or not at all.")
@options.launches
@click.option("--passes", metavar="retile", help="Time its variants instead. Its options narrow them.")
@click.option("--numerics", metavar="N,...", default="exact", help="Allow: contract, ftz, reassociate.")
@click.option("--tolerance", metavar="ERROR", default=1e-5, help="The relative error that those may cause.")
@click.option("--budget", metavar="SECONDS", default=60.0, help="For the whole search. Default: 60.")
@click.option("--candidates", type=click.IntRange(1, 100_000), metavar="N", default=60, help="For a kernel.")
@click.option("--seed", type=click.IntRange(min=0), metavar="N", default=0, help="Chooses the candidates.")
@options.sidecar
@options.jobs
@click.option("--report", type=Path, metavar="FILE.json", help="Write every candidate's result here.")
@click.option("--build-only", type=Path, metavar="FOLDER", help="Leave the candidates here; needs no GPU.")
@click.option("--from", "folder", type=Path, metavar="FOLDER", help="Time what --build-only left there.")
def tune(
    source: Path,
    output: Path | None,
    launch: Path,
    kernel: str,
    timeout: float,
    passes: str | None,
    numerics: str,
    tolerance: float,
    budget: float,
    candidates: int,
    seed: int,
    sidecar: bool,
    jobs: int,
    report: Path | None,
    build_only: Path | None,
    folder: Path | None,
) -> ExitStatus:
    """Try proved versions of each launched kernel on a Hopper GPU, and keep one if it is faster.

    Example: sass2mlir tune in.cubin -o out.cubin --launch launches.json --budget 120
    """
    start = monotonic()
    _check_usage(budget, tolerance, report, source, output, launch)

    from sass2mlir.binary.cubin import Cubin
    from sass2mlir.launch.sidecar.publishing import Publication
    from sass2mlir.pipeline.files import assemble
    from sass2mlir.runtime.isolation import require_gpu
    from sass2mlir.runtime.program import read_programs
    from sass2mlir.tuning.folder import prepare_folder, write_catalogue
    from sass2mlir.tuning.report import catalogue_table, fault_lines, tuning_document, tuning_table
    from sass2mlir.tuning.search import Settings, Status, search

    (program,) = read_programs([source], launch, kernel)
    program.require_kept("tune")
    if passes is not None:
        from sass2mlir.cli.retuning import Limits, Retuning

        assert output
        limits = Limits(
            candidates if _is_given("candidates") else _VARIANTS,
            start + budget if _is_given("budget") else math.inf,
            tolerance if _is_given("tolerance") else _VARIANT_TOLERANCE,
            timeout,
        )
        retuning = Retuning(program, passes, numerics, limits)
        with outliving_the_reader():
            for line in retuning.run(source, output):
                print(line, flush=True)
            _write_report(report, retuning.report)
        return ExitStatus.DONE

    cubin, blocks = Cubin.parse(program.image), program.blocks
    if folder is None:
        from sass2mlir.pipeline.registry import parse_numerics

        parse_numerics(numerics)
    if build_only:
        prepare_folder(build_only)
        deadline = start + budget if _is_given("budget") else math.inf
        catalogue = _build(cubin, blocks, numerics, candidates, seed, jobs, deadline)
        write_catalogue(build_only, catalogue, cubin.data)
        print(*catalogue_table(catalogue), f"wrote {build_only}", sep="\n")
        return ExitStatus.DONE

    assert output
    publication = Publication(source, cubin.data, output, requested=sidecar)
    if folder:
        catalogue = _read(folder, cubin, blocks, numerics)
    else:
        require_gpu()
        catalogue = _build(cubin, blocks, numerics, candidates, seed, jobs, start + _BUILDING * budget)
    results = search(program, cubin, catalogue.entries, Settings(start + budget, tolerance, timeout, seed))
    tunings = list(_reporting(results, f"of {len(blocks)} kernels timed"))
    _write_report(report, tuning_document(tunings, catalogue.numerics))
    winners = [each.best.function for each in tunings if each.best and each.status is Status.TUNED]
    beside = publication.finish(
        assemble(cubin, winners), catalogue.numerics, _relied_on(cubin, winners, blocks)
    )
    print(
        *tuning_table(tunings), *(f"wrote {path}" for path in (output, beside) if path), sep="\n", flush=True
    )
    sys.stderr.writelines(f"{line}\n" for line in fault_lines(tunings))
    return ExitStatus.VIOLATED if any(each.faults for each in tunings) else ExitStatus.DONE


def _write_report(path: Path | None, document: dict[str, object]) -> None:
    from sass2mlir.binary.publish import write_atomically

    if path:
        write_atomically(path, json.dumps(document, indent=1).encode() + b"\n")


def _check_usage(budget: float, tolerance: float, report: Path | None, *others: Path | None) -> None:
    flags = {each.name: each.opts[-1] for each in click.get_current_context().command.params}
    for mode, names in _IDLE_WITH.items():
        if _is_given(mode) and (idle := next(filter(_is_given, names), None)):
            raise BadInputError(f"{flags[idle]} has no use with {flags[mode]}")
    if not _is_given("build_only") and not _is_given("output"):
        raise BadInputError("give -o OUT, or --build-only FOLDER")
    if not 0 < budget < math.inf:  # NaN fails this too
        raise BadInputError(f"--budget takes a positive number of seconds, not {budget:g}")
    if not tolerance >= 0:
        raise BadInputError(f"--tolerance takes a relative error such as 1e-5, not {tolerance:g}")
    options.require_report("--report", report, *others)


def _relied_on(cubin: "Cubin", winners: "list[Function]", blocks: "Blocks") -> "Blocks":
    """A kernel that now draws otherwise on its block's pool of registers is proved for its launches alone."""
    from sass2mlir.pipeline.launches import needs_block, pool_demand

    before = {function.section: function for function in cubin.functions}
    changed = (new for new in winners if pool_demand(new) != pool_demand(before[new.section]))
    return {new.name: blocks[new.name] for new in changed if needs_block(new)}


def _is_given(option: str) -> bool:
    return click.get_current_context().get_parameter_source(option) is not ParameterSource.DEFAULT


def _build(
    cubin: "Cubin", blocks: "Blocks", numerics: str, count: int, seed: int, jobs: int, deadline: float
) -> "Catalogue":
    from sass2mlir.pipeline.candidates import Search, pursue
    from sass2mlir.pipeline.recipes import recipes
    from sass2mlir.pipeline.registry import parse_numerics
    from sass2mlir.tuning.catalogue import Catalogue

    granted, kernels = parse_numerics(numerics), {f.name: f for f in cubin.functions if f.is_entry}
    searches = [Search(kernels[name], sizes, count, granted) for name, sizes in blocks.items()]
    streams = {search: recipes(search.start, search.blocks, seed) for search in searches}
    for _ in _reporting(pursue(streams, jobs, deadline), "recipes tried"):
        pass
    return Catalogue(tuple(sorted(map(str, granted))), tuple(search.entry() for search in searches))


def _read(folder: Path, cubin: "Cubin", blocks: "Blocks", numerics: str) -> "Catalogue":
    from sass2mlir.tuning.folder import read_catalogue

    catalogue = read_catalogue(folder, cubin.data)
    # By name, since the registry that parses a policy also imports the passes.
    if {name.strip() for name in numerics.split(",")} != set(built := catalogue.numerics or ("exact",)):
        raise BadInputError(f"the candidates in {folder} were built for --numerics {','.join(built)}")
    return catalogue.for_launches(blocks)


def _reporting(items: Iterable[_T], what: str) -> Iterator[_T]:
    due = monotonic() + _PAUSE
    for count, item in enumerate(items, start=1):
        if monotonic() >= due:
            print(count, what, file=sys.stderr, flush=True)
            due = monotonic() + _PAUSE
        yield item
