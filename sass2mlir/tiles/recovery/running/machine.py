"""The emulator's machine with symbolic storage. Its handlers for moves and control work here unchanged."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import NoReturn

import numpy as np

from sass2mlir.errors import RefusalError
from sass2mlir.isa.meaning.formula import Format, join
from sass2mlir.isa.registers import CONSTANT_REGISTERS, Register
from sass2mlir.launch.arrays import Array
from sass2mlir.machine.memory import WORD, Cells, Registers, Space
from sass2mlir.machine.observer import Product, Signal
from sass2mlir.machine.scheduler import Scheduler
from sass2mlir.machine.state import Machine
from sass2mlir.machine.tensor import FloatDot
from sass2mlir.machine.threads import WARP, Threads
from sass2mlir.tiles.recovery.data.elementwise import Composition, composition, moving
from sass2mlir.tiles.recovery.data.exprs import HALF
from sass2mlir.tiles.recovery.data.keys import Keys
from sass2mlir.tiles.recovery.data.lines import Line
from sass2mlir.tiles.recovery.data.ranges import verdict_on
from sass2mlir.tiles.recovery.data.terms import Term, UnexplainedError, Value, cause_in, leaf, lost
from sass2mlir.tiles.recovery.positions.cohort import Cohort, OpaqueError, TripError
from sass2mlir.tiles.recovery.positions.forms import WORD_BITS, Form, Integer
from sass2mlir.tiles.recovery.running.ordering import Ordering
from sass2mlir.tiles.recovery.running.setting import Setting
from sass2mlir.tiles.recovery.running.state import State, Trace
from sass2mlir.tiles.recovery.running.storage import Words, boxed

_HALF_BYTES = HALF // 8
_UNORDERED = "a write to shared memory is not ordered with another access"
_PAIRINGS = {
    (low, high): composition(join(leaf(1)[high * 8 :][:HALF], leaf(0)[low * 8 :][:HALF]))
    for low in (0, _HALF_BYTES)
    for high in (0, _HALF_BYTES)
}


class _SteeringRegisters(Registers):
    """What the emulator's handlers read directly must be a number."""

    def __init__(self, threads: int, read: Callable[[Register, Threads], Array]) -> None:
        super().__init__(threads)
        self._read = read

    def read(self, register: Register, threads: Threads) -> Array:
        return self._read(register, threads)


class SymbolicMachine(Machine):
    """It changes the state that it is given. After an exception that state is of no use."""

    def __init__(self, setting: Setting, trace: Trace, state: State | None = None) -> None:
        super().__init__(setting.grid, [(0, 0, 0)])
        self.setting, self.trace = setting, trace
        self.registers = _SteeringRegisters(self.block_threads, self._numbers)
        sizes = np.cumsum([memory.data.size // WORD for memory in (self.registers, self.shared, self.local)])
        self._starts = {Space.REGISTERS: 0, Space.SHARED: sizes[0], Space.LOCAL: sizes[1]}
        self.state = state or self._first_state(sizes[2])
        self.cohort = self.state.cohort
        self.scheduler = Scheduler(self, self.state.live, self.state.address)
        self._multiplier = setting.multiplier(self.state.keys, self.cohort)

    def _first_state(self, size: int) -> State:
        words, cohort = Words.blank(size), Cohort(np.ones(self.grid.launch.grid, bool))
        for register in CONSTANT_REGISTERS:
            words.values[self.cells_of(register, self.scheduler.live.whole_warps)] = int(
                self.registers.values[register, 0]
            )
        ordering = Ordering.blank(self.shared.data.size // WORD)
        return State(self.grid.entry, self.scheduler.live, cohort, words, ordering, Keys())

    def refuse(self, reason: str, *values: Value) -> NoReturn:
        """If one of the values is lost, that is the deeper cause."""
        cause = next(filter(None, map(cause_in, values)), None)
        if cause and cause.offset is not None:
            raise RefusalError(f"an instruction is unexplained: {cause.reason}", cause.offset)
        raise RefusalError(f"{reason}: {cause.reason}" if cause else reason, self.site.offset)

    def lose(self, reason: str, width: int = WORD_BITS) -> Term:
        if self.state.is_general and self.site.offset not in self.trace.losing:
            raise TripError  # a single trip may fare better
        self.trace.losing.add(self.site.offset)
        return lost(f"it {reason}", self.site.offset, width)

    def cells_of(self, register: Register, threads: Threads) -> Array:
        return threads.ids + register * self.block_threads

    def values(self, register: Register, threads: Threads) -> list[Value]:
        values: list[Value] = self._read(self.cells_of(register, threads)).tolist()
        return values

    def give(self, register: Register, threads: Threads, values: Sequence[Value]) -> None:
        self.state.words.write(self.cells_of(register, threads), boxed(values), self.site.offset)

    def integer(self, value: Value, purpose: str = "an address, a lane or a path") -> Integer:
        if not isinstance(value, Term):
            return value
        if value.expr.width > 1 or (holds := verdict_on(value)) is None:
            self.refuse(f"{purpose} depends on data", value)
        return int(holds)

    def compose(self, formula: Composition, operands: Sequence[Value]) -> Value:
        """Of operands among which there is data."""
        if Form in map(type, operands):
            operands = [self._plain(each) if isinstance(each, Form) else each for each in operands]
        try:
            rule, atoms = formula.rule(operands)  # type: ignore[arg-type]
            result = rule.build(atoms, self.state.keys, self.cohort)
        except UnexplainedError as error:
            return self.lose(str(error), formula.width)
        if rule.step:
            self.trace.steps[self.site.offset].add(rule.step)
            self.trace.takes_a_finite_mask |= rule.takes_a_finite_mask
        return result

    def load(self, threads: Threads, cells: Cells) -> Array:
        """The whole words in which the cells lie."""
        values = self._read(self._indices(cells))
        if cells.memory is self.shared:
            is_early = self.state.ordering.read(cells.offsets // WORD, _warps(threads, cells))
            if is_early.any():
                values[is_early] = boxed([self.lose("reads shared memory that may not be written yet")])
        return values

    def store(self, threads: Threads, cells: Cells, values: Array, is_copy: bool = False) -> None:
        """Of whole words."""
        indices, words = self._indices(cells), self.state.words
        before = words.values[indices]
        words.write(indices, values, self.site.offset)
        if cells.memory is self.shared:
            changes, warps = before != values, _warps(threads, cells)
            is_ordered = self.state.ordering.write(cells.offsets // WORD, warps, changes, is_copy)
            if not is_ordered or (words.values[indices] != values).any():
                self.refuse(_UNORDERED)

    def fill(self, threads: Threads, cells: Cells, values: Array | int) -> None:
        self.store(
            threads, cells, np.broadcast_to(values, cells.offsets.shape).astype(np.uint32).astype(object)
        )

    def combine(self, threads: Threads, sources: Cells, results: Mapping[Register, Array]) -> None:
        for register, result in results.items():
            self.assign(register, threads, result)

    def move(self, threads: Threads, source: Cells, destination: Cells, signed: bool = False) -> None:
        values, bytes_in = self.load(threads, source), source.offsets % WORD
        if source.size == WORD:
            self.store(threads, destination, values)
        elif destination.size == WORD:
            self.store(threads, destination, self.widened(values, bytes_in, source.size, signed))
        elif destination.offsets.shape[-1] == 2:  # the halves of a transposed tile
            self._move_halves(threads, values, bytes_in, destination)
        else:
            self._insert(threads, values, bytes_in, destination)

    def widened(self, values: Array, bytes_in: Array, size: int, signed: bool) -> Array:
        both = zip(values.flat, bytes_in.ravel().tolist(), strict=True)
        parts = [self.compose(moving(8 * size, 8 * byte, 0, signed), (value,)) for value, byte in both]
        return boxed(parts).reshape(values.shape)

    def multiply(self, threads: Threads, product: Product) -> None:
        assert isinstance(product.arithmetic, FloatDot)
        format, multiplier = product.arithmetic.a.format, self._multiplier
        rows, columns = (self._lines(threads, cells, format) for cells in (product.a, product.b))
        addends, sums = self.load(threads, product.c)[..., 0].tolist(), []
        for warp_rows, warp_columns, warp_addends in zip(rows, columns, addends, strict=True):
            try:
                multiplier.prepare(warp_rows, warp_columns)
            except UnexplainedError as error:
                self.refuse(
                    f"an instruction is unexplained: it {error}",
                    *(r for r in warp_rows if isinstance(r, Term)),
                )
            for row, row_addends in zip(warp_rows, warp_addends, strict=True):
                for column, addend in zip(warp_columns, row_addends, strict=True):
                    try:
                        sums.append(multiplier.dot(row, column, addend, format))
                    except UnexplainedError as error:
                        sums.append(self.lose(str(error)))
        self.trace.steps[self.site.offset] |= multiplier.steps
        multiplier.steps.clear()
        self.store(threads, product.d, boxed(sums).reshape(product.d.offsets.shape))

    def signal(self, threads: Threads, signal: Signal, *barrier: Hashable) -> None:
        if signal is Signal.PASS and barrier[0] == "named":
            if threads != self.scheduler.live:
                self.refuse("a barrier opens for only a part of the block")
            self.state.ordering.pass_barrier()

    def _indices(self, cells: Cells) -> Array:
        indices: Array = cells.offsets // WORD + self._starts[cells.memory.space]
        return indices

    def _read(self, indices: Array) -> Array:
        return self.state.words.read(indices, self.trace.sources[self.site.offset])

    def _numbers(self, register: Register, threads: Threads) -> Array:
        values = self.values(register, threads)
        if set(map(type, values)) != {int}:
            try:
                values = [self.cohort.settle(self.integer(value)) for value in values]
            except OpaqueError as error:
                self.refuse(f"an address in shared memory, a lane or a path is {error}")
        return np.array(values, np.int64).astype(np.uint32)

    def _plain(self, form: Form) -> int | Term:
        """A position may choose between two numbers, as a mask does, but not enter into data."""
        if not form.drift.symbols and self.cohort.count_values(form) <= 2:
            return self.cohort.settle(form) % (1 << WORD_BITS)
        return self.lose("mixes positions and data")

    def _lines(self, threads: Threads, cells: Cells, format: Format) -> list[list[Line | Term | str]]:
        """By warp."""
        words = self.load(threads, cells.at((..., slice(None, None, 2))))  # type: ignore[arg-type]
        by_warp = words.reshape(len(words), -1, words.shape[-1]).tolist()
        return [[self._multiplier.line(tuple(line), format) for line in lines] for lines in by_warp]

    def _move_halves(self, threads: Threads, values: Array, bytes_in: Array, destination: Cells) -> None:
        """Both halves of each word are written, so what it held does not count."""
        order = np.argsort(destination.offsets, axis=None)
        halves, places = values.ravel()[order].reshape(-1, 2), bytes_in.ravel()[order].reshape(-1, 2)
        offsets = destination.offsets.ravel()[order]
        if (np.diff(offsets) == 0).any():
            self.refuse(_UNORDERED)
        both = zip(halves.tolist(), places.tolist(), strict=True)
        words = np.empty(values.size, object)
        paired = [self.compose(_PAIRINGS[low, high], pair) for pair, (low, high) in both]
        words[order] = boxed(paired).repeat(2)
        self.store(threads, destination, words.reshape(values.shape))

    def _insert(self, threads: Threads, values: Array, bytes_in: Array, destination: Cells) -> None:
        indices, written = self._indices(destination), dict[int, tuple[Value, int]]()
        words = dict(zip(indices.flat, self._read(indices).flat, strict=True))
        places = zip(values.flat, bytes_in.flat, indices.flat, destination.offsets.flat, strict=True)
        for value, byte, index, offset in places:
            if written.setdefault(offset, (value, byte)) != (value, byte):
                self.refuse(_UNORDERED)
            insertion = moving(8 * destination.size, 8 * int(byte), 8 * int(offset % WORD), None)
            words[index] = self.compose(insertion, (value, words[index]))
        self.store(
            threads, destination, boxed([words[index] for index in indices.flat]).reshape(values.shape)
        )


def _warps(threads: Threads, cells: Cells) -> Array:
    """For each cell, the bit of the warp that accesses it."""
    bits = (1 << threads.ids // WARP).reshape(-1, *[1] * (cells.offsets.ndim - 1))
    return np.broadcast_to(bits, cells.offsets.shape)
