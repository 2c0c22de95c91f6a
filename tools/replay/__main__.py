"""Hold the emulator to an H100: `build` anywhere, `record` on the GPU, `keep` what it gave, then `check`."""

import shutil
import sys
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import click
import numpy as np

from tools.replay import recording
from tools.replay.case import Case

_suites = click.argument("suites", nargs=-1)


@click.group(help=__doc__)
def main() -> None:
    pass


def _chosen(names: tuple[str, ...]) -> Iterator[tuple[str, Iterable[Case]]]:
    from tools.replay.suites import SUITES  # which `record` does without

    for name in names or SUITES:
        if name not in SUITES:
            raise click.BadParameter(f"the suites are {', '.join(SUITES)}")
        yield name, SUITES[name]()


@main.command()
@click.argument("folder", type=Path)
@_suites
def build(folder: Path, suites: tuple[str, ...]) -> None:
    """Write each case's cubin, launches and inputs."""
    for suite, cases in _chosen(suites):
        shutil.rmtree(folder / suite, ignore_errors=True)
        for case in cases:
            case.write(folder / suite / case.name)


@main.command()
@click.argument("folder", type=Path)
@click.argument("outputs", type=Path)
def record(folder: Path, outputs: Path) -> None:
    """Run the built cases on the GPU, and write their whole outputs into a folder."""
    from tools.replay import gpu

    sys.exit(not gpu.record(folder, outputs))


@main.command()
@click.argument("outputs", type=Path)
def keep(outputs: Path) -> None:
    """Shorten those outputs into the recordings that the tests replay."""
    for suite, cases in _chosen(tuple(archive.stem for archive in sorted(outputs.glob("*.npz")))):
        with np.load(outputs / f"{suite}.npz") as arrays:
            recording.keep(suite, cases, arrays)


@main.command()
@_suites
def check(suites: tuple[str, ...]) -> None:
    """Run the cases on the emulator, and compare with the recordings."""
    from tools.replay.suites import replay

    holds = True
    for suite, cases in _chosen(suites):
        entries = recording.read_recording(suite)
        for case in cases:
            start, missing = time.process_time(), [recording.Finding("no recording", np.inf)]
            findings = replay(case, entries[case.name]) if case.name in entries else missing
            holds &= all(finding.holds for finding in findings)
            print(
                f"{suite}/{case.name}, {time.process_time() - start:.1f} s: {_summary(findings)}", flush=True
            )
    sys.exit(not holds)


def _summary(findings: list[recording.Finding]) -> str:
    identical = f"{sum(finding.is_identical for finding in findings)} buffers identical"
    others = (
        f"{name} {'within' if error <= bound else 'BEYOND'} {bound:.1e} ({error:.1e})"
        if bound
        else f"{name} DIFFERS"
        for name, error, bound, is_identical in findings
        if not is_identical
    )
    return ", ".join((identical, *others))


if __name__ == "__main__":
    main()
