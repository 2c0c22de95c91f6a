"""How `equiv` does on single-instruction mutants of the workloads whose outputs differ on the emulator."""

import itertools
import random
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import click

from sass2mlir.binary.cubin import read_cubin
from sass2mlir.equiv.findings import Answer, Build
from sass2mlir.equiv.judging import judge
from sass2mlir.equiv.symbolic import Suspicion, for_one_launch
from sass2mlir.kernel.numerics import EXACT
from sass2mlir.launch.file import read_launches
from sass2mlir.launch.model import Launch
from tools.mutation import FAULTS, Subject
from tools.toolchain import KERNELS, compile_cubin

WAYS = ("with the launch", "with no launch", "by the launch's terms alone")


class Mutant(NamedTuple):
    builds: tuple[Build, Build]
    launch: Launch
    fault: str
    opcode: str
    edit: str


def mutants(seed: int, without: tuple[str, ...] = ()) -> Iterator[Mutant]:
    """Endless."""
    cubin, rng = read_cubin(compile_cubin(KERNELS / "workloads.cu")), random.Random(seed)
    functions = {function.name: function for function in cubin.functions}
    launches = (each for each in read_launches(KERNELS / "workloads_tiny.json") if each.kernel not in without)
    subjects = [Subject(Build(cubin, functions[launch.kernel]), launch) for launch in launches]
    for subject, fault in itertools.cycle(itertools.product(subjects, FAULTS)):
        if found := subject.mutation(fault, rng):
            builds = (subject.build, found.build) if rng.getrandbits(1) else (found.build, subject.build)
            yield Mutant(builds, subject.launch, fault, found.opcode, f"{subject.launch.kernel} {found.edit}")


def verdicts(mutant: Mutant) -> tuple[Answer, Answer, Answer]:
    """In each of the WAYS. The last runs no trial first, so it tests the proof alone."""
    refused = isinstance(for_one_launch(mutant.builds, mutant.launch, EXACT), Suspicion)
    given, guessed = (judge(mutant.builds, launches, EXACT).answer for launches in ([mutant.launch], []))
    return given, guessed, Answer.UNKNOWN if refused else Answer.PROVED


@click.command(help=__doc__)
@click.option("--count", default=200, type=click.IntRange(1))
@click.option("--seed", default=0)
def main(count: int, seed: int) -> None:
    tallies, faults, opcodes = [Counter[Answer]() for _ in WAYS], Counter[str](), Counter[str]()
    for mutant in itertools.islice(mutants(seed), count):
        answers = verdicts(mutant)
        for tally, answer in zip(tallies, answers, strict=True):
            tally[answer] += 1
        faults[mutant.fault] += 1
        opcodes[mutant.opcode] += 1
        if answers != (Answer.VIOLATED, Answer.VIOLATED, Answer.UNKNOWN):
            print(f"{'/'.join(answers)}: {mutant.edit}", flush=True)
    for title, counted in ((f"{count} mutants", faults), ("of", opcodes)):
        print(f"{title}: {', '.join(f'{n} {name}' for name, n in counted.most_common())}")
    for way, tally in zip(WAYS, tallies, strict=True):
        print(f"{way}: {', '.join(f'{tally[each]} {each} ({tally[each] / count:.1%})' for each in Answer)}")
    if any(tally[Answer.PROVED] for tally in tallies):
        raise SystemExit(1)


if __name__ == "__main__":
    main()
