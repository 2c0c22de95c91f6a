"""The corpus figures: decoding, round trips, `pad`, `check`, speed and memory. All take about an hour."""

import gc
import os
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import click

from tools.corpus import MANIFEST, libraries
from tools.figures.inputs import cubins_of
from tools.figures.measures import MEASURES, Tally
from tools.figures.speed import memory, speed
from tools.toolchain import CACHE

_MEASURED = libraries("whole", "sample", "held_out")
_TIMINGS = {"speed": speed, "memory": memory}


def _measure(name: str, cubin: Path) -> Tally:
    gc.set_threshold(1_000_000)  # as the command does
    return MEASURES[name](cubin)


def _row(label: str, counts: Counter[str]) -> str:
    return f"  {label:<12} " + ", ".join(f"{count:,} {what}" for what, count in sorted(counts.items()))


def _report(name: str, inputs: dict[str, list[Path]], jobs: int) -> None:
    total: Counter[str] = Counter()
    notes = CACHE / "figures" / f"{name}.txt"
    notes.parent.mkdir(parents=True, exist_ok=True)
    with ProcessPoolExecutor(jobs) as pool, notes.open("w", buffering=1) as log:
        pending = {
            library: [pool.submit(_measure, name, cubin) for cubin in cubins]
            for library, cubins in inputs.items()
        }
        for library, futures in pending.items():
            counts: Counter[str] = Counter()
            for cubin, future in zip(inputs[library], futures, strict=True):
                counts += future.result().counts
                log.writelines(f"{library}/{cubin.name}: {note}\n" for note in future.result().notes)
            print(_row(library, counts), flush=True)
            total += counts
    print(_row("all", total), f"  what fell short is listed in {notes}", sep="\n", flush=True)


@click.command(help=__doc__)
@click.argument("figures", nargs=-1, type=click.Choice([*MEASURES, *_TIMINGS]))
@click.option("--library", "names", multiple=True, type=click.Choice(list(MANIFEST)), help="Only these.")
@click.option("--also", multiple=True, type=Path, metavar="FOLDER", help="More cubins, such as PyTorch's.")
@click.option("--sample", default=1_000_000, help="Instructions from each library that is not used whole.")
@click.option("--seed", default=0)
@click.option("--jobs", default=os.cpu_count())
def main(
    figures: tuple[str, ...],
    names: tuple[str, ...],
    also: tuple[Path, ...],
    sample: int,
    seed: int,
    jobs: int,
) -> None:
    inputs = {library: cubins_of(library, sample, seed) for library in names or _MEASURED}
    inputs |= {folder.name: sorted(folder.glob("*.cubin")) for folder in also}
    for name in figures or (*MEASURES, *_TIMINGS):
        print(name, flush=True)
        if name in MEASURES:
            _report(name, inputs, jobs)
        else:
            for line in _TIMINGS[name]():
                print(f"  {line}", flush=True)


if __name__ == "__main__":
    main()
