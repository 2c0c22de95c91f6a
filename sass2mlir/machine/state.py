"""The blocks that are resident, with all that their instructions can touch.

Handlers read and write through the methods here, which keep an observer informed.
"""

import functools
import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, TypeVar, cast

import numpy as np

from sass2mlir.binary.elf import round_up
from sass2mlir.isa.operation import Kind, Operand
from sass2mlir.isa.registers import CONSTANT_REGISTERS, Register
from sass2mlir.launch.arrays import Array
from sass2mlir.launch.model import Dimensions
from sass2mlir.machine.backlog import Backlog
from sass2mlir.machine.grid import Grid
from sass2mlir.machine.memory import Cells, Registers, is_uniform
from sass2mlir.machine.observer import Observer, Product, Signal
from sass2mlir.machine.scheduler import Scheduler
from sass2mlir.machine.site import Site
from sass2mlir.machine.spaces import LocalMemory, SharedMemory
from sass2mlir.machine.threads import WARP, Threads

_Unit = TypeVar("_Unit")


class Machine:
    """`blocks` holds whole clusters, each in the order of its ranks. A block's number is its place there."""

    site: Site  # the instruction at work

    def __init__(self, grid: Grid, blocks: Sequence[Dimensions], observer: Observer | None = None) -> None:
        self.grid, self.blocks, self.observer = grid, blocks, observer
        self.block_threads = round_up(math.prod(grid.launch.block), WARP)
        self.cluster_blocks = math.prod(grid.cluster)
        self.registers = Registers(len(blocks) * self.block_threads)
        self.memory = grid.module.memory
        self.shared = SharedMemory(len(blocks), grid.shared_size, self.block_threads, self.cluster_blocks)
        one_block = (1 << math.prod(grid.launch.block)) - 1
        threads = Threads.of(sum(one_block << number * self.block_threads for number in range(len(blocks))))
        self.scheduler = Scheduler(self, threads, grid.entry)
        self.backlog = Backlog(self)
        self.steps = 0
        self._units: dict[object, Any] = {}

    @functools.cached_property
    def local(self) -> LocalMemory:
        return LocalMemory(self.registers.threads, self.grid.stack_size)

    def unit(self, kind: "Callable[[Machine], _Unit]") -> _Unit:
        """The state that one family of instructions keeps, made on first use."""
        if kind not in self._units:
            self._units[kind] = kind(self)
        return cast(_Unit, self._units[kind])

    def coordinates(self, thread: int) -> tuple[Dimensions, Dimensions]:
        """Its `blockIdx` and `threadIdx`."""
        block, within = divmod(thread, self.block_threads)
        width, height, _ = self.grid.launch.block
        return self.blocks[block], (within % width, within // width % height, within // (width * height))

    def steering(self, first: Register, threads: Threads, width: int = 1) -> Array:
        """A register or a pair whose value decides what happens, as int64."""
        if self.observer and first not in CONSTANT_REGISTERS:
            self.observer.steer(threads, self.registers.cells(first, threads, width))
        value = self.registers.read(first, threads).astype(np.int64)
        if width == 2 and first not in CONSTANT_REGISTERS:
            value |= self.registers.read(first + 1, threads).astype(np.int64) << 32
        return value

    def operand(self, operand: Operand, threads: Threads) -> Array:
        """Likewise an integer, a register or a predicate, with its `!` or `~`."""
        if operand.kind is Kind.INTEGER:
            return np.full(threads.count, operand.value & 0xFFFFFFFF)
        value = self.steering(operand.registers[0], threads)
        return value ^ 1 if "!" in operand.marks else value ^ 0xFFFFFFFF if "~" in operand.marks else value

    def inspect(self, threads: Threads, cells: Cells) -> Array:
        """Memory whose value decides what happens."""
        if self.observer:
            self.observer.steer(threads, cells)
        return cells.read()

    def assign(self, register: Register, threads: Threads, values: Array | int) -> None:
        """A value that follows from what has steered. A warp's first thread gives a uniform register's."""
        if register not in CONSTANT_REGISTERS:
            self.fill(*self._written(register, threads, values))

    def combine(self, threads: Threads, sources: Cells, results: Mapping[Register, Array]) -> None:
        """Likewise values that follow from these cells of each warp's threads."""
        # One that is also a source goes last, so that each event finds the sources as they were.
        for register, result in sorted(
            results.items(), key=lambda item: item[0] in self.site.operation.effects.reads
        ):
            if register not in CONSTANT_REGISTERS:
                _, cells, values = self._written(register, threads, result)
                if self.observer:
                    self.observer.combine(threads, sources, cells)
                cells.write(values)

    def fill(self, threads: Threads, cells: Cells, values: Array | int) -> None:
        """Likewise for any cells."""
        cells.write(values)
        if self.observer:
            self.observer.assign(threads, cells)

    def move(self, threads: Threads, source: Cells, destination: Cells, signed: bool = False) -> None:
        if self.observer:
            self.observer.move(threads, source, destination, signed)
        values = source.read()
        destination.write(values.view(f"i{source.size}") if signed else values)

    def multiply(self, threads: Threads, product: Product) -> None:
        if self.observer:
            self.observer.multiply(threads, product)
        product.d.write(product.arithmetic(product.a.read(), product.b.read(), product.c.read()))

    def signal(self, threads: Threads, signal: Signal, *barrier: Hashable) -> None:
        if self.observer:
            self.observer.synchronize(threads, signal, barrier)

    def _written(
        self, register: Register, threads: Threads, values: Array | int
    ) -> tuple[Threads, Cells, Array | int]:
        if is_uniform(register):
            values = np.broadcast_to(values, threads.count)[threads.warp_starts].repeat(WARP)
            threads = threads.whole_warps
        return threads, self.registers.cells(register, threads).at((slice(None), 0)), values
