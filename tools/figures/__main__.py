"""The corpus figures: decoding, round trips, passes, `check`, speed and memory. All take over an hour."""

import os
import random
import statistics
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import click

from sass2mlir.binary.cubin import read_cubin
from sass2mlir.garbage import collect_seldom
from tools.corpus import MANIFEST, libraries
from tools.figures.containers import containers
from tools.figures.emulation import COVERED, coverage, emulation
from tools.figures.inputs import cubins_of
from tools.figures.meanings import meanings
from tools.figures.measures import BY_KERNEL, MEASURES, Tally
from tools.figures.speed import memory, scaling, speed
from tools.toolchain import CACHE

_COMMONEST = 9
_MEASURED = libraries("whole", "sample", "held_out")
_BY_CUBIN = MEASURES | {"coverage": coverage}
_TIMINGS = {
    "speed": speed,
    "scaling": scaling,
    "memory": memory,
    "containers": containers,
    "emulation": emulation,
    "meanings": meanings,
}


_Job = tuple[Path, str | None]  # a cubin, and perhaps just one of its kernels


def _jobs(cubins: list[Path], kernels: int | None, seed: int) -> list[_Job]:
    if kernels is None:
        return [(cubin, None) for cubin in cubins]
    every: list[_Job] = [(cubin, f.name) for cubin in cubins for f in read_cubin(cubin).functions]
    return random.Random(seed).sample(every, min(kernels, len(every)))


def _measure(name: str, cubin: Path, kernel: str | None) -> Tally:
    collect_seldom()
    return BY_KERNEL[name](cubin, kernel) if name in BY_KERNEL else _BY_CUBIN[name](cubin)


def _row(name: str, label: str, tally: Tally) -> str:
    if name == "coverage" and tally.counts:
        commonest = (f"{count:,} {what}" for what, count in tally.counts.most_common(_COMMONEST))
        return f"  {label:<12} {tally.counts[COVERED] / tally.counts.total():.3%}: {', '.join(commonest)}"
    parts = [f"{count:,} {what}" for what, count in sorted(tally.counts.items())]
    if name in BY_KERNEL and tally.counts:
        parts.append(f"{1 - tally.counts['kernels refused'] / tally.counts.total():.1%} accepted")
    parts += (f"median {statistics.median(each):.1%} {what}" for what, each in tally.shares.items() if each)
    return f"  {label:<12} {', '.join(parts)}"


def _report(name: str, inputs: dict[str, list[_Job]], jobs: int) -> None:
    total = Tally()
    notes = CACHE / "figures" / f"{name}.txt"
    notes.parent.mkdir(parents=True, exist_ok=True)
    with ProcessPoolExecutor(jobs) as pool, notes.open("w", buffering=1) as log:
        pending = {
            library: [pool.submit(_measure, name, *job) for job in listed]
            for library, listed in inputs.items()
        }
        for library, futures in pending.items():
            tally = Tally()
            for (cubin, _), future in zip(inputs[library], futures, strict=True):
                tally.add(future.result())
                log.writelines(f"{library}/{cubin.name}: {note}\n" for note in future.result().notes)
            print(_row(name, library, tally), flush=True)
            total.add(tally)
    print(_row(name, "all", total), f"  what fell short is listed in {notes}", sep="\n", flush=True)


@click.command(help=__doc__)
@click.argument("figures", nargs=-1, type=click.Choice([*_BY_CUBIN, *BY_KERNEL, *_TIMINGS]))
@click.option("--library", "names", multiple=True, type=click.Choice(list(MANIFEST)), help="Only these.")
@click.option("--also", multiple=True, type=Path, metavar="FOLDER", help="More cubins, such as PyTorch's.")
@click.option("--sample", default=1_000_000, help="Instructions from each library that is not used whole.")
@click.option("--kernels", type=click.IntRange(1), help=f"From each library, for {', '.join(BY_KERNEL)}.")
@click.option("--seed", default=0)
@click.option("--jobs", default=os.cpu_count())
def main(
    figures: tuple[str, ...],
    names: tuple[str, ...],
    also: tuple[Path, ...],
    sample: int,
    kernels: int | None,
    seed: int,
    jobs: int,
) -> None:
    inputs = {library: cubins_of(library, sample, seed) for library in names or _MEASURED}
    inputs |= {folder.name: sorted(folder.glob("*.cubin")) for folder in also}
    for name in figures or (*_BY_CUBIN, *BY_KERNEL, *_TIMINGS):
        print(name, flush=True)
        if name not in _TIMINGS:
            most = kernels if name in BY_KERNEL else None
            _report(name, {library: _jobs(cubins, most, seed) for library, cubins in inputs.items()}, jobs)
        else:
            for line in _TIMINGS[name]():
                print(f"  {line}", flush=True)


if __name__ == "__main__":
    main()
