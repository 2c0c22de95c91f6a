"""Follows a run on the emulator, with a symbolic value beside each one that depends on the buffers.

While no such value steers, the run takes the same paths and addresses whatever the buffers hold.
"""

from collections.abc import Sequence

import numpy as np

from sass2mlir.contracts.equivalence.meanings import WORD
from sass2mlir.equiv.entries import Entry, entry_of
from sass2mlir.equiv.findings import GiveUpError
from sass2mlir.equiv.ledger import INPUT, STEADY, Ledger, Opaque
from sass2mlir.equiv.shades import CONCRETE, Shade
from sass2mlir.isa.meaning import formula_of
from sass2mlir.isa.meaning.formula import Formula
from sass2mlir.isa.registers import CONSTANT_REGISTERS, Register
from sass2mlir.launch.arrays import Array
from sass2mlir.machine.environment import Environment
from sass2mlir.machine.instructions import is_formula
from sass2mlir.machine.lanes import compile_formula
from sass2mlir.machine.memory import Cells, Memory, is_uniform
from sass2mlir.machine.module import BANK_ZERO
from sass2mlir.machine.observer import Observer, Product
from sass2mlir.machine.site import Site
from sass2mlir.machine.state import Machine
from sass2mlir.machine.threads import NOBODY, Threads


class Shadow(Observer):
    machine: Machine

    def __init__(self, ledger: Ledger, has_inputs: bool = True) -> None:
        self.was_steered_by_hardware = False  # by an approximation, or by what nothing has written
        self._ledger, self._has_inputs = ledger, has_inputs
        self._shades: dict[Memory, Shade] = {}

    def shade(self, memory: Memory) -> Shade:
        if memory not in self._shades:
            buffers = self.machine.memory.regions[BANK_ZERO].offset  # they come first
            self._shades[memory] = Shade(memory, self._ledger, buffers * self._has_inputs)
        return self._shades[memory]

    def begin(self, machine: Machine) -> None:
        self.machine = machine
        self._shades = {machine.memory: self.shade(machine.memory)}
        self.registers = self.shade(machine.registers).words.reshape(-1, machine.registers.threads)
        self.registers[list(CONSTANT_REGISTERS)] = CONCRETE

    def step(self, site: Site, reached: Threads, threads: Threads) -> None:
        """In the place of `compute`, since a thread whose guard fails here may pass with other data."""
        operation, undecided = site.operation, NOBODY
        if not is_formula(operation):
            return
        formula, writes = formula_of(operation), operation.effects.writes
        uniform = bool(writes) and is_uniform(writes[0])
        if operation.guarded and (guard := operation.guard.registers[0]) not in CONSTANT_REGISTERS:
            if formula is None or (uniform and not is_uniform(guard)):
                self.steer(reached, self.machine.registers.cells(guard, reached))
            else:
                undecided = reached.where(self._read((guard,), reached)[:, 0] >= STEADY)
        for part, is_open in ((threads - undecided, False), (undecided, True)):
            if part and formula and writes:
                entry = entry_of(operation, formula, is_open)
                self._record(site, entry, part.whole_warps if uniform else part)

    def compute(self, site: Site, threads: Threads, formula: Formula) -> None:
        if not is_formula(site.operation):
            raise GiveUpError(f"{site} cannot be followed")

    def steer(self, threads: Threads, cells: Cells) -> None:
        shade = self.shade(cells.memory)
        if not (shade.words[cells.offsets >> 2] == CONCRETE).all():
            worst = shade.read(cells).max()
            if worst >= INPUT:
                raise GiveUpError(f"data steers {self.machine.site}")
            self.was_steered_by_hardware |= bool(worst >= STEADY)

    def assign(self, threads: Threads, cells: Cells) -> None:
        self.shade(cells.memory).write(cells, cells.read().astype(np.int64))

    def move(self, threads: Threads, source: Cells, destination: Cells, signed: bool) -> None:
        self.shade(destination.memory).write(destination, self.shade(source.memory).read(source, signed))

    def update(
        self, threads: Threads, formula: Formula, reads: Sequence[Cells], writes: Sequence[Cells]
    ) -> None:
        operands = np.stack([self.shade(cells.memory).read(cells).ravel() for cells in reads], axis=1)
        for cells, result in zip(writes, formula.results, strict=True):
            values = self._ledger.add(result.zero_extended(WORD), operands)
            self.shade(cells.memory).write(cells, values.reshape(cells.offsets.shape))

    def combine(self, threads: Threads, sources: Cells, results: Cells) -> None:
        self.steer(threads, sources)
        self.shade(results.memory).words[results.offsets >> 2] = CONCRETE

    def multiply(self, threads: Threads, product: Product) -> None:
        *shape, words = product.d.offsets.shape
        factors = (self.shade(cells.memory).read(cells) for cells in (product.a, product.b, product.c))
        operands = np.concatenate(
            [np.broadcast_to(each, (*shape, each.shape[-1])) for each in factors], axis=-1
        )
        rows = operands.reshape(-1, operands.shape[-1])
        sums = [self._ledger.add(Opaque((product.arithmetic, word)), rows) for word in range(words)]
        self.shade(product.d.memory).write(product.d, np.stack(sums, axis=1).reshape(*shape, words))

    def _record(self, site: Site, entry: Entry, threads: Threads) -> None:
        rows, index, writes = self.registers, threads.index, site.operation.effects.writes
        results = np.full((len(writes), threads.count), CONCRETE)
        if entry.approximates or any((rows[each][index] != CONCRETE).any() for each in entry.registers):
            operands = self._operands(site, entry, threads)
            chosen = (operands >= STEADY).any(axis=1) | entry.approximates
            known = operands[chosen]
            for word, head in enumerate(entry.heads if len(known) else ()):
                results[word, chosen] = known[:, 0] if entry.copies else self._ledger.add(head, known)
        for register, result in zip(writes, results, strict=True):
            rows[register][index] = result

    def _operands(self, site: Site, entry: Entry, threads: Threads) -> Array:
        operands = self._read(entry.registers, threads)
        if entry.outside is None:
            return operands
        for register in entry.addressing:
            self.steer(threads, self.machine.registers.cells(register, threads))
        return np.column_stack([operands, *self.evaluate(site, entry.outside, threads)])

    def evaluate(self, site: Site, formula: Formula, threads: Threads) -> Sequence[Array]:
        """A formula over this instruction's operands, on the values that the machine holds."""
        environment, effects = self.machine.unit(Environment), site.operation.effects
        environment.threads = threads
        reads, olds = (
            [self.machine.registers.read(r, threads) for r in each]
            for each in (effects.reads, effects.writes)
        )
        return compile_formula(formula)(reads, olds, environment)

    def _read(self, registers: tuple[Register, ...], threads: Threads) -> Array:
        places = threads.ids[:, None] + self.machine.registers.threads * np.array(registers, np.int64)
        return self.shade(self.machine.registers).read_words(places)
