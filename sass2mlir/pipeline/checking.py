"""The contracts that need no original, on kernels as they stand."""

import functools
import math
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from sass2mlir.binary.function import Function
from sass2mlir.contracts.registry import (
    CONTRACTS,
    NEED_A_BLOCK,
    NEED_A_LAUNCH,
    NEED_AN_ORIGINAL,
    STANDALONE,
    judge,
)
from sass2mlir.contracts.verdict import Outcome, Premises, Subject, Verdict
from sass2mlir.errors import BadInputError
from sass2mlir.kernel.load import decode_kernel
from sass2mlir.launch.model import Dimensions, Launch
from sass2mlir.pipeline.check_results import Checked, CheckReport
from sass2mlir.pipeline.files import for_each
from sass2mlir.pipeline.findings import findings_in
from sass2mlir.pipeline.launches import Launches, Origin, from_file, from_host
from sass2mlir.pipeline.selection import Part, Selection
from sass2mlir.pipeline.sources import with_sources
from sass2mlir.pipeline.spreading import Progress

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from sass2mlir.binary.data import ModuleData
    from sass2mlir.contracts.launch.sidecars import Judgement

_ALL_SHARED = range(1 << 24)


class Given(NamedTuple):
    """What is known of one kernel, beside its code."""

    launches: Launches | None = None
    premises: Premises = Premises()


_NOTHING = Given()


def parse_contracts(text: str) -> tuple[str, ...]:
    names = [name.strip() for name in text.split(",")]
    for name in names:
        if name not in CONTRACTS:
            raise BadInputError(f"unknown contract '{name}': choose from {', '.join(CONTRACTS)}")
        if name in NEED_AN_ORIGINAL:
            raise BadInputError(f"the contract '{name}' compares with an original, so only `rewrite` runs it")
    return tuple(dict.fromkeys(names))


def block_of(sizes: Sequence[int]) -> Dimensions:
    from sass2mlir.launch.file import MAX_BLOCK, MAX_THREADS

    x, y, z = [*sizes, 1, 1, 1][:3]
    if not 1 <= len(sizes) <= 3 or min(sizes) < 1 or math.prod(sizes) > MAX_THREADS or z > MAX_BLOCK[2]:
        limits = f"1 to {MAX_THREADS} threads, and Z is at most {MAX_BLOCK[2]}"
        raise BadInputError(f"--block {','.join(map(str, sizes))}: a block has {limits}")
    return x, y, z


def check_selection(
    selection: Selection,
    *,
    contracts: tuple[str, ...] | None = None,
    launch: Path | None = None,
    block: Dimensions | None = None,
    source: Path | None = None,
    assume_noalias: bool = False,
    vary: str | None = None,
    executor: "Executor | None" = None,
    progress: Progress | None = None,
) -> Checked:
    """Without `contracts`, each kernel is held to all that apply to it. `source` is that of its sidecar."""
    if launch and block:
        raise BadInputError("give --launch or --block, not both")
    launches = _read_launches(launch) if launch else ()
    bound = _judge_sidecar(selection, source, launches)
    if bound:
        from sass2mlir.pipeline.bound import with_replacements

        selection = with_replacements(selection, bound)
    if launch:
        known = _from_launch_file(selection, launch, launches, bound)
    elif block:
        known = {
            (part, c.name): Launches(Origin.OPTION, (block,))
            for part in selection.parts
            for c in part.choices
        }
    else:
        known = _recovered(selection, contracts)
    premises = Premises(_ALL_SHARED if assume_noalias else None, _varied(vary, launches))
    if assume_noalias and not ("alias" in contracts if contracts else launch or block):
        raise BadInputError("--assume-noalias is a claim for `alias`, which needs --launch or --block to run")
    executes = not set(NEED_A_BLOCK).isdisjoint(contracts) if contracts else bool(launch or block)
    data_of = functools.lru_cache(1)(lambda part: _module_data(part) if executes else None)

    def given(part: Part, name: str) -> Given:
        varied = premises.varied + (bound.varied.get(name, ()) if bound else ())
        return Given(known.get((part, name)), replace(premises, varied=varied, data=data_of(part)))

    work = functools.partial(check_kernel, contracts)
    done: dict[Part, list[CheckReport]] = {}
    reports: list[CheckReport] = []
    for part, first, made in for_each(work, selection, given, executor, progress):
        if first not in done:
            done[first] = [
                with_sources(report, part, choice) for report, choice in zip(made, part.choices, strict=True)
            ]
        reports += (report._replace(member=part.label) for report in done[first])
    if bound and (contracts is None or "launch" in contracts):
        from sass2mlir.pipeline.bound import with_sidecar

        reports = [with_sidecar(report, bound.verdicts) for report in reports]
    return Checked(tuple(reports), contracts, selection.holdings)


def _from_launch_file(
    selection: Selection, path: Path, launches: tuple[Launch, ...], bound: "Judgement | None"
) -> dict[tuple[Part, str], Launches]:
    received = bound.launches if bound else launches
    if bound and not received and any(v.outcome is Outcome.VIOLATED for v in bound.verdicts.values()):
        return {}  # a sidecar that is stale, or refuses the launches, maps none. Its verdicts say so
    by_name = from_file(received, selection, path)
    return {(p, c.name): by_name[c.name] for p in selection.parts for c in p.choices if c.name in by_name}


def _varied(names: str | None, launches: tuple[Launch, ...]) -> tuple[str, ...]:
    varied = () if names is None else tuple(name.strip() for name in names.split(","))
    for name in varied:
        if not any(each.scalar and each.name == name for launch in launches for each in launch.arguments):
            raise BadInputError(f"--vary names scalar arguments of the launch file, and '{name}' is none")
    return varied


def _module_data(part: Part) -> "ModuleData":
    from sass2mlir.binary.data import read_module_data

    return read_module_data(part.cubin().data)


def _read_launches(path: Path) -> tuple[Launch, ...]:
    from sass2mlir.launch.file import read_launches

    return read_launches(path)


def _judge_sidecar(
    selection: Selection, source: Path | None, launches: tuple[Launch, ...]
) -> "Judgement | None":
    path, judgement = selection.path, None
    # Most cubins have no sidecar, and are spared the imports.
    if path and not selection.container and (path.is_symlink() or os.path.lexists(f"{path}.launch.json")):
        from sass2mlir.pipeline.bound import judge_beside

        judgement = judge_beside(path, selection.parts[0], source, launches)
    if source and not judgement:
        raise BadInputError(f"--source names the source of a sidecar, and {path} has none")
    return judgement


def _recovered(selection: Selection, contracts: tuple[str, ...] | None) -> dict[tuple[Part, str], Launches]:
    if contracts is None:
        # Only an executable shows all of its launches, without which `launch` cannot be proved.
        return from_host(
            selection, of_all=bool(selection.container and selection.container.format == "executable")
        )
    of_all = not {*NEED_A_LAUNCH, *NEED_A_BLOCK}.isdisjoint(contracts)
    return from_host(selection, of_all=of_all) if of_all or "registers" in contracts else {}


def check_kernel(
    contracts: tuple[str, ...] | None, function: Function, given: Given = _NOTHING
) -> CheckReport:
    kernel, launches = decode_kernel(function), given.launches
    origin = launches.origin if launches and function.is_entry else None
    # Executing every kernel of a library takes long, so sizes from host code are used only on request.
    applying = NEED_A_LAUNCH * (origin in (Origin.FILE, Origin.HOST)) + NEED_A_BLOCK * (
        origin in (Origin.FILE, Origin.OPTION)
    )
    subject = Subject(kernel, premises=given.premises)
    verdicts = {name: _verdict(name, subject, launches) for name in contracts or STANDALONE + applying}
    if not contracts and origin is Origin.HOST:
        # Sizes that are only known at run time are no finding about a kernel, unless the user asks.
        verdicts = {n: v for n, v in verdicts.items() if n != "launch" or v.outcome is not Outcome.UNKNOWN}
    return CheckReport(function.name, findings_in(kernel, verdicts), launches=launches)


def _verdict(name: str, subject: Subject, launches: Launches | None) -> Verdict:
    if launches and launches.host and name in ("registers", *NEED_A_LAUNCH, *NEED_A_BLOCK):
        from sass2mlir.pipeline.hosted import launch_verdict, registers_verdict

        if name == "registers":
            return registers_verdict(subject.kernel, launches.host)
        return launch_verdict(name, subject, launches.host)
    return judge(subject, [name], (launches.whole or launches.blocks) if launches else ())[name]
