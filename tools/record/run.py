"""Run the cases in a child process. An illegal instruction ends the child, and the next goes on after it."""

import ctypes
import itertools
import time
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from cuda.bindings import driver as cuda

from sass2mlir.isa.operation import Operation
from sass2mlir.machine.lanes import Array
from sass2mlir.runtime.driver import DriverError, Gpu, call
from sass2mlir.runtime.isolation import in_children
from sass2mlir.runtime.memory import allocate
from tools.record.folder import CUBIN, Outcome, read_cases, write_outcomes
from tools.record.operands import FLAVOURS, ROW_WORDS, table_of
from tools.record.probe import CONSTANT_ROWS, SLOT_BYTES, STORED, TRIALS
from tools.record.state import State

_CASE_SECONDS = 2
# Each fault costs a process. So a case is put off to the next sweep if something in it has never yet run, and
# has been in this many faults.
_PATIENCE = (1, 2, 3)
_PUT_OFF = Outcome(None, "it is like others that faulted")


class _Prober:
    def __init__(self, gpu: Gpu, image: bytes) -> None:
        self._gpu = gpu
        self._kernel = call(cuda.cuModuleGetFunction, call(cuda.cuModuleLoadData, image), b"probe")
        self._stored = np.empty((TRIALS, ROW_WORDS), np.uint32)
        self._input, self._output = allocate(self._stored.nbytes), allocate(self._stored.nbytes)

    def stored(self, slot: int, rows: Array) -> Array:
        stream, size = self._gpu.stream, self._stored.nbytes
        numbers = (number.to_bytes(8, "little") for number in (self._output, self._input, slot * SLOT_BYTES))
        values = [ctypes.create_string_buffer(value) for value in (*numbers, rows[:CONSTANT_ROWS].tobytes())]
        pointers = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
        call(cuda.cuMemcpyHtoDAsync, self._input, rows.ctypes.data, size, stream)
        call(
            cuda.cuLaunchKernel, self._kernel, TRIALS, 1, 1, 1, 1, 1, 0, stream, ctypes.addressof(pointers), 0
        )
        self._gpu.wait()
        call(cuda.cuMemcpyDtoHAsync, self._stored.ctypes.data, self._output, size, stream)
        self._gpu.wait()
        return self._stored


def outcome_of(operation: Operation, state: State, stored: Array) -> Outcome:
    found = {
        r: stored[:, word] if bit is None else stored[:, word] >> bit & 1 for r, (word, bit) in STORED.items()
    }
    written = operation.effects.writes
    if any((value != state.held(r)).any() for r, value in found.items() if r not in written):
        return Outcome(None, "it changes a register that is not among its effects")
    return Outcome(np.array([found[r] for r in written], np.uint32).reshape(-1, TRIALS))


def _parts(operation: Operation) -> set[Hashable]:
    """What could make it illegal."""
    opcode, modifiers, operands, *_ = operation
    marks = ((index, mark) for index, operand in enumerate(operands) for mark in operand.marks)
    kinds = ((operand.kind, opcode.endswith("LDC")) for operand in operands)
    pairs = itertools.combinations_with_replacement((opcode, *modifiers, *marks), 2)
    return {operation.form, *kinds, *((opcode, pair) for pair in pairs)}


class _Run:
    """A child inherits it as it stands, and learns what the parent learns from then on."""

    def __init__(self, folder: Path, time_limit: float) -> None:
        self._deadline, self._image = time.monotonic() + time_limit, (folder / CUBIN).read_bytes()
        self._seed, self._cases = read_cases(folder)
        self._faults, self._successes = Counter[Hashable](), set[Hashable]()
        self.outcomes = [_PUT_OFF] * len(self._cases)
        for flavour in FLAVOURS:  # once, for all the children
            table_of(flavour, self._seed)

    def sweep(self, patience: int) -> None:
        slots = [slot for slot, outcome in enumerate(self.outcomes) if outcome.failure == _PUT_OFF.failure]
        for slot, outcome in zip(slots, in_children(partial(self._work, patience), slots), strict=True):
            self._note(slot, outcome)

    def _note(self, slot: int, outcome: Outcome) -> None:
        self.outcomes[slot] = outcome
        if outcome.has_lost_the_gpu:
            self._faults.update(_parts(self._cases[slot].operation))
        elif not outcome.failure:
            self._successes.update(_parts(self._cases[slot].operation))

    def _work(self, patience: int, slots: Sequence[int]) -> Iterator[Outcome]:
        with Gpu(_CASE_SECONDS) as gpu:
            prober = _Prober(gpu, self._image)
            for slot in slots:
                self._note(slot, self._attempt(prober, slot, patience))
                yield self.outcomes[slot]

    def _attempt(self, prober: _Prober, slot: int, patience: int) -> Outcome:
        if time.monotonic() > self._deadline:
            return Outcome(None, "there was no time for it")
        operation, rows = self._cases[slot].operation, self._cases[slot].rows(self._seed)
        if any(self._faults[part] >= patience for part in _parts(operation) - self._successes):
            return _PUT_OFF
        try:
            return outcome_of(operation, State(rows), prober.stored(slot, rows))
        except DriverError as error:
            return Outcome(None, str(error), has_lost_the_gpu=True)


def _gpu_name() -> str:
    return Gpu(time_limit=0).name


def run(folder: Path, time_limit: float) -> bool:
    with ProcessPoolExecutor(1) as pool:
        name, progress = pool.submit(_gpu_name), _Run(folder, time_limit)
    gpu = name.result()
    for patience in _PATIENCE:
        progress.sweep(patience)
    failures = Counter(outcome.failure for outcome in progress.outcomes)
    for failure, count in failures.items():
        print(f"{count} cases: {failure or 'recorded'}")
    write_outcomes(folder, gpu, progress.outcomes)
    return not any(failures)
