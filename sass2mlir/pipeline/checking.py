"""The contracts that need no original, on kernels as they stand."""

import functools
import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from sass2mlir.binary.function import Function
from sass2mlir.contracts.registry import CONTRACTS, NEED_A_LAUNCH, NEED_AN_ORIGINAL, STANDALONE, judge
from sass2mlir.contracts.verdict import Outcome, Subject, Verdict
from sass2mlir.errors import BadInputError
from sass2mlir.kernel.load import decode_kernel
from sass2mlir.kernel.model import Kernel
from sass2mlir.launch.model import Dimensions, Launch
from sass2mlir.pipeline.files import for_each
from sass2mlir.pipeline.launches import Launches, Origin, from_file, from_host
from sass2mlir.pipeline.results import Checked, CheckReport, findings_in
from sass2mlir.pipeline.selection import Part, Selection
from sass2mlir.pipeline.spreading import Progress

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from sass2mlir.contracts.launch.sidecars import Judgement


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
    executor: "Executor | None" = None,
    progress: Progress | None = None,
) -> Checked:
    """Without `contracts`, each kernel is held to all that apply to it. `source` is that of its sidecar."""
    if launch and block:
        raise BadInputError("give --launch or --block, not both")
    launches = _read_launches(launch) if launch else ()
    bound = _judge_sidecar(selection, source, launches)
    if launch:
        received = bound.launches if bound else launches
        # A sidecar that is stale, or refuses the launches, maps none. Its verdicts say so.
        is_refused = (
            bound and not received and any(v.outcome is Outcome.VIOLATED for v in bound.verdicts.values())
        )
        by_name = {} if is_refused else from_file(received, selection, launch)
        known = {
            (part, c.name): by_name[c.name]
            for part in selection.parts
            for c in part.choices
            if c.name in by_name
        }
    elif block:
        known = {
            (part, c.name): Launches(Origin.OPTION, (block,))
            for part in selection.parts
            for c in part.choices
        }
    else:
        known = _recovered(selection, contracts)
    work = functools.partial(check_kernel, contracts)
    done: dict[Part, list[CheckReport]] = {}
    reports: list[CheckReport] = []
    for part, first, made in for_each(work, selection, lambda *key: known.get(key), executor, progress):
        reports += (report._replace(member=part.label) for report in done.setdefault(first, made))
    if bound and (contracts is None or "launch" in contracts):
        from sass2mlir.pipeline.bound import with_sidecar

        reports = [with_sidecar(report, bound.verdicts) for report in reports]
    return Checked(tuple(reports), contracts, selection.holdings)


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
    return (
        from_host(selection, of_all="launch" in contracts) if {"registers", "launch"} & set(contracts) else {}
    )


def check_kernel(
    contracts: tuple[str, ...] | None, function: Function, launches: Launches | None = None
) -> CheckReport:
    kernel = decode_kernel(function)
    has_launch = launches is not None and launches.origin is not Origin.OPTION and function.is_entry
    names = contracts or STANDALONE + (NEED_A_LAUNCH if has_launch else ())
    verdicts = {name: _verdict(name, kernel, launches) for name in names}
    if not contracts and has_launch and launches and launches.host:
        # Sizes that are only known at run time are no finding about a kernel, unless the user asks.
        verdicts = {n: v for n, v in verdicts.items() if n != "launch" or v.outcome is not Outcome.UNKNOWN}
    return CheckReport(function.name, findings_in(kernel, verdicts), launches=launches)


def _verdict(name: str, kernel: Kernel, launches: Launches | None) -> Verdict:
    if launches and launches.host and name in ("registers", "launch"):
        from sass2mlir.pipeline.hosted import launch_verdict, registers_verdict

        return (registers_verdict if name == "registers" else launch_verdict)(kernel, launches.host)
    return judge(Subject(kernel), [name], (launches.whole or launches.blocks) if launches else ())[name]
