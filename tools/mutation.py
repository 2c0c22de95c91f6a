"""Single-instruction mutants of a kernel, whose outputs differ from its own on the emulator."""

import random
from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sass2mlir.equiv.findings import Build
from sass2mlir.isa import codec
from sass2mlir.isa.operation import WORD_BYTES, Operation
from sass2mlir.isa.text import parse, spell
from sass2mlir.isa.variants import BODY_MASK
from sass2mlir.kernel.load import decode_kernel
from sass2mlir.kernel.model import Instruction
from sass2mlir.launch.arrays import Array, bits
from sass2mlir.launch.model import Buffer, Launch
from sass2mlir.machine.emulate import emulate
from sass2mlir.machine.errors import EmulationError
from sass2mlir.machine.observer import Observer
from sass2mlir.machine.site import Site
from sass2mlir.machine.threads import Threads
from tools.patching import with_word

FAULTS = ("opcode", "operand", "immediate", "modifier", "guard")
_BODY_BITS = [bit for bit in range(8 * WORD_BYTES) if BODY_MASK >> bit & 1]
_DELETIONS = 0.1  # of the wrong opcodes


class Mutation(NamedTuple):
    build: Build
    opcode: str
    edit: str
    outputs: dict[Buffer, Array]


class Subject(Observer):
    """A kernel with its outputs, and the instructions that its launch reaches."""

    def __init__(self, build: Build, launch: Launch) -> None:
        self.build, self.launch, self._steps = build, launch, 0
        self._instructions = decode_kernel(build.function).instructions
        self._reached: dict[str, set[int]] = defaultdict(set)
        self.outputs = emulate(build.cubin, [launch], observer=self).buffers

    def step(self, site: Site, reached: Threads, threads: Threads) -> None:
        self._steps += 1
        self._reached[site.operation.opcode].add(site.offset // WORD_BYTES)

    def mutation(self, fault: str, rng: random.Random) -> Mutation | None:
        """One try. Each opcode that runs is as likely as any other, so arithmetic does not prevail."""
        (cubin, function), opcode = self.build, rng.choice(sorted(self._reached))
        index = rng.choice(sorted(self._reached[opcode]))
        if (word := _mutated(instruction := self._instructions[index], fault, rng)) is None:
            return None
        changed = with_word(function, index * WORD_BYTES, word)
        mutant = replace(cubin, functions=tuple(changed if f is function else f for f in cubin.functions))
        try:
            outputs = emulate(mutant, [self.launch], step_limit=2 * self._steps + 100).buffers
        except EmulationError:  # one that faults or never ends has no outputs, and would be too easy
            return None
        if all(np.array_equal(bits(outputs[buffer]), bits(own)) for buffer, own in self.outputs.items()):
            return None
        edit = f"{index * WORD_BYTES:#x}: {spell(instruction.operation)} -> {spell(codec.decode(word))}"
        return Mutation(Build(mutant, changed), opcode, edit, outputs)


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
