"""Run a cubin's launches once, from fresh inputs."""

import contextlib
import ctypes
import io
import os
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from sass2mlir.launch.arrays import Array
from sass2mlir.launch.model import POISON, Buffer
from sass2mlir.launch.sidecar.values import Address
from sass2mlir.runtime.driver import Gpu
from sass2mlir.runtime.memory import Memory
from sass2mlir.runtime.module import Stage, load
from sass2mlir.runtime.program import Program

_STDOUT = 1


@dataclass(frozen=True, slots=True)
class Outcome:
    buffers: dict[Buffer, Array]
    printed: bytes
    dead: tuple[tuple[Address, int], ...] = ()  # the bytes that a sidecar lets it leave unwritten


def run_program(program: Program, time_limit: float) -> dict[Buffer, Array]:
    """What the kernels print goes to the process's standard output."""
    with Gpu(time_limit) as gpu:
        memory = Memory(gpu, program.launches, program.readings)
        return _run(load(gpu, program, memory), memory)


def execute(stages: Sequence[Stage], memory: Memory, poison: int = POISON) -> Outcome:
    with capturing_printf() as printed:
        buffers = _run(stages, memory, poison)
    return Outcome(buffers, printed.getvalue(), tuple(each for stage in stages for each in stage.dead))


def _run(stages: Iterable[Stage], memory: Memory, poison: int = POISON) -> dict[Buffer, Array]:
    memory.reset(poison)
    try:
        for stage in stages:
            stage.run()
    finally:
        _flush()
    return {buffer: memory.read(buffer) for buffer in memory.buffers}


@contextlib.contextmanager
def capturing_printf() -> Iterator[io.BytesIO]:
    """The driver prints through C's stdout, which only a swap of the descriptor can catch."""
    printed = io.BytesIO()
    with tempfile.TemporaryFile() as file:
        _flush()
        original = os.dup(_STDOUT)
        os.dup2(file.fileno(), _STDOUT)
        try:
            yield printed
        finally:
            _flush()
            os.dup2(original, _STDOUT)
            os.close(original)
        file.seek(0)
        printed.write(file.read())


def _flush() -> None:
    sys.stdout.flush()
    ctypes.CDLL(None).fflush(None)
