"""What the first block does to shared memory on the emulator, which knows nothing of the checker's order."""

import functools
from collections import defaultdict, deque
from collections.abc import Hashable, Sequence
from dataclasses import replace
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np

from sass2mlir.binary.attributes import Id, entries
from sass2mlir.binary.cubin import read_cubin
from sass2mlir.contracts.concurrency.findings import index_of
from sass2mlir.contracts.concurrency.slices.roles import ASYNC_PROXY, is_test
from sass2mlir.isa.meaning.formula import Formula
from sass2mlir.isa.operation import WORD_BYTES, Kind
from sass2mlir.kernel.model import Kernel
from sass2mlir.launch.arrays import Array
from sass2mlir.machine.emulate import emulate
from sass2mlir.machine.hopper.mbarrier import SIZE
from sass2mlir.machine.instructions.operands import address_reader
from sass2mlir.machine.memory import WORD, Cells
from sass2mlir.machine.observer import Observer, Product, Signal
from sass2mlir.machine.site import Site
from sass2mlir.machine.state import Machine
from sass2mlir.machine.threads import NOBODY, WARP, Threads
from tools.concurrency.subjects import Launched


class Divider(Enum):
    """Each kind cuts a thread's run into stretches."""

    BARRIER = auto()
    WARP_BARRIER = auto()
    PROXY_FENCE = auto()
    MEMORY_FENCE = auto()


class Access(NamedTuple):
    site: Site
    threads: Threads
    words: int  # a mask
    writes: bool
    begun: Array  # how often each divider had been passed, by thread
    ended: Array
    waiters: Threads  # of asynchronous work: those whose wait has ended it


def dividers(kernel: Kernel) -> dict[int, Divider]:
    """By instruction. A NOP that an attribute marks is a `__syncwarp`."""
    marked = {offset // WORD_BYTES for (offset,) in entries(kernel.function, Id.COOP_GROUP_INSTR_OFFSETS)}
    found = {}
    for index, ((opcode, modifiers, operands, *_), _, _) in enumerate(kernel.instructions):
        if opcode == "BAR" and "SYNC" in modifiers and all(each.kind is Kind.INTEGER for each in operands):
            found[index] = Divider.BARRIER
        elif opcode == "WARPSYNC" or (opcode == "NOP" and index in marked):
            found[index] = Divider.WARP_BARRIER
        elif opcode == "FENCE" and "ASYNC" in modifiers:
            found[index] = Divider.PROXY_FENCE
        elif opcode == "MEMBAR":
            found[index] = Divider.MEMORY_FENCE
    return found


class _News:
    """Which tests of mbarriers tell a warp of an arrival that no named barrier has told it of."""

    def __init__(self) -> None:
        self.bringers: set[int] = set()
        self.tests: dict[int, int] = {}  # by warp, its latest
        self._known = defaultdict[Hashable, int](int)  # by warp, named barrier or phase: a mask of arrivals
        self._arrivals = 0

    def hear(self, warp: int, signal: Signal, barrier: Any, is_async: bool) -> None:
        known, kind = self._known, barrier[0]
        if (kind, signal) == ("mbarrier", Signal.ARRIVE):
            self._arrivals += 1
            known[barrier] |= 1 << self._arrivals
            known[warp] |= 0 if is_async else 1 << self._arrivals
        elif (kind, signal) == ("mbarrier", Signal.PASS) and known[barrier] & ~known[warp]:
            self.bringers.add(self.tests[warp])
        elif (kind, signal) == ("named", Signal.ARRIVE):
            known[barrier] |= known[warp]
        elif (kind, signal) == ("named", Signal.PASS):
            known[warp] |= known[barrier]


class Trace(Observer):
    def __init__(self, subject: Launched, kernel: Kernel) -> None:
        self.kernel, self.dividers = kernel, dividers(kernel)
        self.rows = {index: row for row, index in enumerate(self.dividers)}
        self.accesses: list[Access] = []
        self.runs: dict[int, list[tuple[Threads, Array]]] = {}  # by instruction, with the passes before it
        self.landings: list[tuple[int, int, int, Threads]] = []  # a wait, its turn, and whose work it ends
        self.after_global_writes: set[int] = set()  # instructions, with no barrier in between
        self.news = _News()
        self._issues = defaultdict[tuple[int, int], deque[Array]](deque)  # by instruction and thread
        self._latest, self._waiting, self._has_written = 0, NOBODY, False
        cubin = read_cubin(subject.cubin)
        functions = tuple(kernel.function if each.name == kernel.name else each for each in cubin.functions)
        emulate(replace(cubin, functions=functions), subject.launches, observer=self, blocks=[(0, 0, 0)])

    def takers(self, index: int) -> Threads:
        """All that ever execute it."""
        return functools.reduce(Threads.__or__, (threads for threads, _ in self.runs.get(index, ())), NOBODY)

    def begin(self, machine: Machine) -> None:
        self._machine = machine
        self._passes = np.zeros((len(self.rows), machine.registers.threads), np.int64)
        self._issued: tuple[Site, Array] | None = None  # of the work that is taking effect

    def step(self, site: Site, reached: Threads, threads: Threads) -> None:
        self._latest, self._issued = index_of(site), None
        self._waiting = threads if site.operation.opcode == "DEPBAR" else NOBODY
        if not threads:
            return
        index, operation = self._latest, site.operation
        self.runs.setdefault(index, []).append((threads, self._passes))
        if self._has_written:
            self.after_global_writes.add(index)
        if index in self.dividers:
            self._divide(index, threads)
        elif is_test(operation):
            self.news.tests |= {warp: index for warp, _ in threads.split(WARP)}
        elif operation.opcode in (*ASYNC_PROXY, "LDGSTS"):
            for thread in threads.ids.tolist():
                self._issues[index, thread].append(self._passes)
        elif operation.opcode == "SYNCS" and operation.modifiers == ("CCTL", "IV"):
            # The emulator does without mbarrier.inval, after which no thread may use the barrier.
            shared, addresses = self._machine.shared, address_reader(operation, 0)(self._machine, threads)
            self._touch(threads, Cells.run(shared, shared.locate(threads, addresses, SIZE), SIZE), True)

    def complete(self, site: Site, threads: Threads) -> None:
        index = index_of(site)
        self.landings.append((self._latest, len(self.runs.get(self._latest, ())), index, threads))
        issues = [queue.popleft() for each in threads.ids.tolist() if (queue := self._issues[index, each])]
        self._issued = (site, issues[0]) if issues else None

    def synchronize(self, threads: Threads, signal: Signal, barrier: Hashable) -> None:
        for warp, _ in threads.split(WARP):
            self.news.hear(warp, signal, barrier, self._machine.site.operation.opcode != "SYNCS")

    def steer(self, threads: Threads, cells: Cells) -> None:
        self._touch(threads, cells, False)

    def assign(self, threads: Threads, cells: Cells) -> None:
        self._touch(threads, cells, True)

    def move(self, threads: Threads, source: Cells, destination: Cells, signed: bool) -> None:
        self._touch(threads, source, False)
        self._touch(threads, destination, True)

    def update(
        self, threads: Threads, formula: Formula, reads: Sequence[Cells], writes: Sequence[Cells]
    ) -> None:
        for cells in writes:
            self._touch(threads, cells, True)

    def multiply(self, threads: Threads, product: Product) -> None:
        self._touch(threads, product.a, False)
        self._touch(threads, product.b, False)

    def _divide(self, index: int, threads: Threads) -> None:
        self._passes = self._passes.copy()
        self._passes[self.rows[index], threads.index] += 1
        self._has_written &= self.dividers[index] is not Divider.BARRIER

    def _touch(self, threads: Threads, cells: Cells, writes: bool) -> None:
        machine = self._machine
        self._has_written |= writes and cells.memory is machine.memory
        if cells.memory is machine.shared and cells.offsets.size:
            flags = np.packbits(np.bincount(cells.offsets.ravel() // WORD) > 0, bitorder="little")
            begun, waiters = self._passes, NOBODY
            if self._issued and self._issued[0] is machine.site:
                begun, waiters = self._issued[1], self._waiting
            words = int.from_bytes(flags.tobytes(), "little")
            self.accesses.append(Access(machine.site, threads, words, writes, begun, self._passes, waiters))
