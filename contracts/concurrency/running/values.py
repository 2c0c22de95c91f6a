"""The machine's registers, each of which may hold a term in place of its number."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from sass2mlir.contracts.concurrency.summary import Summary
from sass2mlir.contracts.concurrency.symbolic.path import Path
from sass2mlir.contracts.concurrency.symbolic.terms import TERM, Values, is_open
from sass2mlir.contracts.concurrency.symbolic.vague import VAGUE, spanning
from sass2mlir.isa.operation import Kind, Operand
from sass2mlir.isa.registers import CONSTANT_REGISTERS, Register, registers_in
from sass2mlir.launch.arrays import Array
from sass2mlir.machine.memory import Registers, tuple_of
from sass2mlir.machine.site import Site
from sass2mlir.machine.threads import Threads


class Bank:
    """`when` is a guard that is not decided: a truth for each of the threads."""

    def __init__(
        self, registers: Registers, slots: int, path: Path, name: Callable[[Register, Threads], Array]
    ) -> None:
        """`slots`: the words of the stack that count as registers. `name` gives symbols for vague values."""
        self._path, self._terms, self._name = path, path.terms, name
        self._numbers = [*registers.values, *np.zeros((slots, registers.threads), np.uint32)]
        self._held = np.zeros((len(self._numbers), registers.threads), np.int64)
        self._open = [0] * len(self._held)  # by register, the threads in which it is a term
        self._vague = [0] * len(self._held)  # and those of them in which it is vague
        self.untimely: dict[Register, int] = {}  # likewise where it holds a test's no, which timing decides

    def is_open(self, registers: Iterable[Register], threads: Threads) -> bool:
        return any(self._open[register] & threads.bits for register in registers)

    def is_vague(self, registers: Iterable[Register], threads: Threads) -> bool:
        """Whether one of them is, in all these threads."""
        return any(self._vague[register] & threads.bits == threads.bits for register in registers)

    def get(self, register: Register, threads: Threads, when: Array | None = None) -> Array:
        if vague := self._vague[register] & threads.bits:
            self.set(register, Threads.of(vague), self._name(register, Threads.of(vague)))
        values = self.peek(register, threads)
        return values if when is None or not is_open(values) else self._terms.assuming(when, values)

    def peek(self, register: Register, threads: Threads) -> Array:
        """What is vague stays so. Only `set` takes that."""
        values: Array = self._numbers[register][threads.index].astype(np.int64)
        if self._open[register] & threads.bits:
            held = self._held[register, threads.index]
            return np.where(held, held, values)
        return values

    def words(self, first: Register, count: int, threads: Threads, when: Array | None = None) -> Array:
        """By thread and word."""
        return np.column_stack([self.get(each, threads, when) for each in tuple_of(first, count).tolist()])

    def operand(self, operand: Operand, threads: Threads) -> Array:
        """An integer, a register, or a predicate with its `!`."""
        if operand.kind is Kind.INTEGER:
            return np.full(threads.count, operand.value % TERM)
        values = self.get(operand.registers[0], threads)
        if "!" not in operand.marks:
            return values
        return self._terms.negated(self._path.known(values)) if is_open(values) else values ^ 1

    def set(self, register: Register, threads: Threads, values: Values, when: Array | None = None) -> None:
        if register in CONSTANT_REGISTERS:
            return
        if when is not None:
            values = self.select(when, np.broadcast_to(values, threads.count), self.peek(register, threads))
        self.clear([register], threads, is_sure=when is None)
        self._numbers[register][threads.index] = values & TERM - 1
        if np.count_nonzero(is_held := values >> 32):
            held = self._held[register, threads.index] = np.where(
                is_held, values, np.zeros(threads.count, int)
            )
            self._open[register] |= threads.where(held).bits
            self._vague[register] |= threads.where(held < 0).bits

    def blur(self, register: Register, threads: Threads) -> None:
        self.clear([register], threads)
        self._held[register, threads.index] = VAGUE
        self._open[register] |= threads.bits
        self._vague[register] |= threads.bits

    def select(self, truths: Array, a: Array, b: Array) -> Array:
        """As `Terms.select`, but any of them may be vague."""
        results, is_choice = np.where(truths == 1, a, b), (truths >> 32 != 0) & (a != b)
        if (named := is_choice & (np.minimum(np.minimum(a, b), truths) >= 0)).any():
            results[named] = self._terms.select(truths[named], a[named], b[named])
        if (vague := is_choice & ~named).any():
            results[vague] = spanning((a[vague], b[vague]))
        return results

    def clear(self, registers: Iterable[Register], threads: Threads, is_sure: bool = True) -> None:
        """They are about to get numbers."""
        for register in registers:
            if is_sure and (lanes := self.untimely.pop(register, 0) & ~threads.bits):
                self.untimely[register] = lanes
            if self._open[register] & threads.bits:
                self._open[register] &= ~threads.bits
                self._vague[register] &= ~threads.bits
                self._held[register, threads.index] = 0

    def settle(self, site: Site, registers: Iterable[Register], threads: Threads) -> None:
        """Choose numbers for them, so that the emulator can read them."""
        for register in registers:
            if self._open[register] & threads.bits:
                self.set(register, threads, self._path.choose(site, self.get(register, threads)))

    def summarize(self, summary: Summary, mask: int, threads: Threads) -> None:
        for register in registers_in(mask):
            vague = (
                self._vague[register] & threads.bits and self.peek(register, threads).clip(None, 0).tobytes()
            )
            summary.add(self.untimely.get(register, 0) & threads.bits, vague)
            if named := threads - Threads.of(self._vague[register]):
                summary.hold(self.peek(register, named), put=partial(self.set, register, named))
