"""The figures of `barriers`, `races` and `footprint`. The status is 1 if one falls short."""

from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path

import click

from sass2mlir.garbage import collect_seldom
from tools.concurrency import subjects
from tools.concurrency.proofs import Figure, proof
from tools.concurrency.redundancy import Fate
from tools.concurrency.removals import removals
from tools.concurrency.scaling import scaling

_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


@click.group(help=__doc__)
def main() -> None:
    collect_seldom()


def _on_subjects(work: Callable[[list[subjects.Launched]], None]) -> click.Command:
    @main.command(work.__name__.strip("_"), help=work.__doc__)
    @click.option("--attention", type=_FOLDER, help="PyTorch's four FlashAttention-2 cubins.")
    @click.option("--captured", type=_FOLDER, help="What `python -m tools.live.vendor` has saved.")
    @click.option("--only", multiple=True, metavar="LABEL", help="Only these kernels.")
    def command(attention: Path | None, captured: Path | None, only: tuple[str, ...]) -> None:
        every = [
            *subjects.workloads(),
            *subjects.triton(),
            *(subjects.flash_attention(attention) if attention else ()),
            *(subjects.captured(captured) if captured else ()),
        ]
        if strangers := set(only) - {each.label for each in every}:
            raise click.BadParameter(f"no kernel is labelled {min(strangers)}", param_hint="--only")
        work([each for each in every if not only or each.label in only])

    return command


@_on_subjects
def _proofs(chosen: list[subjects.Launched]) -> None:
    """The verdicts on real kernels, with their time and memory."""
    _report(map(proof, chosen))


@_on_subjects
def _removals(chosen: list[subjects.Launched]) -> None:
    """Take out each barrier, wait and fence in turn, and list those that are not caught."""
    total, are_proved = Counter[Fate](), True
    for subject in chosen:
        fates, found = Counter[Fate](), removals(subject)
        are_proved &= found is not None
        for removal in found or ():
            fates[removal.fate] += 1
            if removal.fate is not Fate.CAUGHT:
                print(f"  {subject.label} {removal}", flush=True)
        print(f"{subject.label}: {_tally(fates) if found else 'not proved as it stands'}", flush=True)
        total += fates
    _report(
        [Figure(f"all: {_tally(total)}", are_proved and not total[Fate.UNEXPLAINED] + total[Fate.UNKNOWN])]
    )


@main.command("scaling")
def _scaling() -> None:
    """The time for ten times the trips, and for a million events."""
    _report(scaling())


def _tally(fates: Counter[Fate]) -> str:
    return ", ".join(
        [f"{fates.total()} removals", *(f"{fates[each]} {each}" for each in Fate if fates[each])]
    )


def _report(figures: Iterable[Figure]) -> None:
    are_met = True
    for figure in figures:
        print(figure.text, flush=True)
        are_met &= figure.is_met
    if not are_met:
        raise SystemExit("some of these fall short")


if __name__ == "__main__":
    main()
