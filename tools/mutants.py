"""How `equiv` does on single-instruction mutants of the workloads whose outputs differ on the emulator."""

import itertools
import random
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import click
import numpy as np

from sass2mlir.binary.cubin import read_cubin
from sass2mlir.equiv.findings import Answer, Build
from sass2mlir.equiv.judging import judge
from sass2mlir.equiv.symbolic import Suspicion, for_one_launch
from sass2mlir.isa import codec
from sass2mlir.isa.operation import WORD_BYTES, Operation
from sass2mlir.isa.text import parse, spell
from sass2mlir.isa.variants import BODY_MASK
from sass2mlir.kernel.load import decode_kernel
from sass2mlir.kernel.model import Instruction
from sass2mlir.kernel.numerics import EXACT
from sass2mlir.launch.arrays import bits
from sass2mlir.launch.file import read_launches
from sass2mlir.launch.model import Launch
from sass2mlir.machine.emulate import emulate
from sass2mlir.machine.errors import EmulationError
from sass2mlir.machine.observer import Observer
from sass2mlir.machine.site import Site
from sass2mlir.machine.threads import Threads
from tools.toolchain import KERNELS, compile_cubin

FAULTS = ("opcode", "operand", "immediate", "modifier", "guard")
WAYS = ("with the launch", "with no launch", "by the launch's terms alone")
_BODY_BITS = [bit for bit in range(8 * WORD_BYTES) if BODY_MASK >> bit & 1]
_DELETIONS = 0.1  # of the wrong opcodes


class Mutant(NamedTuple):
    builds: tuple[Build, Build]
    launch: Launch
    fault: str
    opcode: str
    edit: str


class _Subject(Observer):
    """A kernel with its outputs, and the instructions that its launch reaches."""

    def __init__(self, build: Build, launch: Launch) -> None:
        self.build, self.launch, self.steps = build, launch, 0
        self.reached: dict[str, set[int]] = defaultdict(set)
        self.outputs = emulate(build.cubin, [launch], observer=self).buffers

    def step(self, site: Site, reached: Threads, threads: Threads) -> None:
        self.steps += 1
        self.reached[site.operation.opcode].add(site.offset // WORD_BYTES)

    def differs(self, mutant: Build) -> bool:
        """One that faults or never ends has no outputs, and would be too easy."""
        try:
            outputs = emulate(mutant.cubin, [self.launch], step_limit=2 * self.steps + 100).buffers
        except EmulationError:
            return False
        return not all(np.array_equal(bits(outputs[name]), bits(own)) for name, own in self.outputs.items())


def mutants(seed: int, without: tuple[str, ...] = ()) -> Iterator[Mutant]:
    """Endless. Each opcode that a kernel runs is as likely as any other, so arithmetic does not prevail."""
    cubin, rng = read_cubin(compile_cubin(KERNELS / "workloads.cu")), random.Random(seed)
    functions = {function.name: function for function in cubin.functions}
    launches = (each for each in read_launches(KERNELS / "workloads_tiny.json") if each.kernel not in without)
    subjects = [_Subject(Build(cubin, functions[launch.kernel]), launch) for launch in launches]
    for subject, fault in itertools.cycle(itertools.product(subjects, FAULTS)):
        function, opcode = subject.build.function, rng.choice(sorted(subject.reached))
        index = rng.choice(sorted(subject.reached[opcode]))
        instruction = decode_kernel(function).instructions[index]
        if (word := _mutated(instruction, fault, rng)) is None:
            continue
        start, end = function.text[: index * WORD_BYTES], function.text[(index + 1) * WORD_BYTES :]
        changed = replace(function, text=start + word.to_bytes(WORD_BYTES, "little") + end)
        others = tuple(changed if each is function else each for each in cubin.functions)
        if subject.differs(mutant := Build(replace(cubin, functions=others), changed)):
            edit = f"{index * WORD_BYTES:#x}: {spell(instruction.operation)} -> {spell(codec.decode(word))}"
            builds = (subject.build, mutant) if rng.getrandbits(1) else (mutant, subject.build)
            yield Mutant(builds, subject.launch, fault, opcode, f"{function.name} {edit}")


def _mutated(instruction: Instruction, fault: str, rng: random.Random) -> int | None:
    """The word with one bit flipped, so that it is another instruction with this kind of fault."""
    if fault == "opcode" and rng.random() < _DELETIONS:
        return codec.encode(parse("NOP"), instruction.control)
    for bit in rng.sample(_BODY_BITS, len(_BODY_BITS)):
        other = codec.decode(instruction.word ^ 1 << bit)
        if other.known and not other.spare and _fault(instruction.operation, other) == fault:
            return instruction.word ^ 1 << bit
    return None


def _fault(old: Operation, new: Operation) -> str:
    if old.opcode != new.opcode:
        return "opcode"
    if old.guard != new.guard:
        return "guard"
    if old.modifiers != new.modifiers or [o.marks for o in old.operands] != [o.marks for o in new.operands]:
        return "modifier"
    return (
        "operand"
        if [o.registers for o in old.operands] != [o.registers for o in new.operands]
        else "immediate"
    )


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
