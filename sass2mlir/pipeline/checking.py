"""The contracts that need no original, on kernels as they stand."""

import functools
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from sass2mlir.binary.function import Function
from sass2mlir.contracts.registry import CONTRACTS, NEED_A_LAUNCH, NEED_AN_ORIGINAL, STANDALONE, judge
from sass2mlir.contracts.verdict import Outcome, Subject, Verdict
from sass2mlir.errors import BadInputError
from sass2mlir.kernel.load import decode_kernel
from sass2mlir.kernel.model import Kernel
from sass2mlir.launch.model import Dimensions
from sass2mlir.pipeline.files import for_each
from sass2mlir.pipeline.launches import Launches, Origin, from_file, from_host
from sass2mlir.pipeline.results import Checked, CheckReport, findings_in
from sass2mlir.pipeline.selection import Part, Selection
from sass2mlir.pipeline.spreading import Progress

if TYPE_CHECKING:
    from concurrent.futures import Executor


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
    executor: "Executor | None" = None,
    progress: Progress | None = None,
) -> Checked:
    """Without `contracts`, each kernel is held to all that apply to it."""
    if launch and block:
        raise BadInputError("give --launch or --block, not both")
    known = _knowledge(selection, contracts, launch, block)
    work = functools.partial(check_kernel, contracts)
    done: dict[Part, list[CheckReport]] = {}
    reports: list[CheckReport] = []
    for part, first, made in for_each(work, selection, known, executor, progress):
        reports += (report._replace(member=part.label) for report in done.setdefault(first, made))
    return Checked(tuple(reports), contracts, selection.holdings)


def _knowledge(
    selection: Selection, contracts: tuple[str, ...] | None, launch: Path | None, block: Dimensions | None
) -> Callable[[Part, str], Launches | None]:
    if block:
        return lambda _part, _name: Launches(Origin.OPTION, (block,))
    if launch:
        from sass2mlir.launch.file import read_launches

        by_name = from_file(read_launches(launch), selection, launch)
        return lambda _part, name: by_name.get(name)
    if contracts is not None and not {"registers", "launch"}.intersection(contracts):
        return lambda _part, _name: None
    # Only an executable shows all of its launches, without which `launch` cannot be proved.
    is_executable = bool(selection.container and selection.container.format == "executable")
    recovered = from_host(selection, of_all=is_executable if contracts is None else "launch" in contracts)
    return lambda part, name: recovered.get((part, name))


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
