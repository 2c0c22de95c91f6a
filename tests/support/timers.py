"""Kernels with timers, rewritten to files and run on the emulator."""

from pathlib import Path
from typing import NamedTuple

import sass2mlir as api
from sass2mlir.binary.cubin import Cubin, read_cubin
from sass2mlir.launch.file import read_launches
from sass2mlir.launch.model import Argument, Buffer, Element, Fill, Launch, Pointer
from sass2mlir.launch.writing import write_launches
from sass2mlir.machine.emulate import emulate
from sass2mlir.machine.steps import emulate_steps
from sass2mlir.runtime.program import read_program
from sass2mlir.runtime.readings import recorded
from tests.support.traffic import kernel_in
from tools.toolchain import KERNELS, compile_cubin

CYCLES, PASSES = 0, 1


def offsets_of(name, opcode):
    kernel = kernel_in(read_cubin(compile_cubin(KERNELS / "timed.cu")), name)
    return [16 * index for index, each in enumerate(kernel.instructions) if each.operation.opcode == opcode]


def buffer(name, count=256, element=Element.F32):
    return Argument(name, bytes(8), (Pointer(0, Buffer(name, element, count, Fill.UNIFORM)),))


def integer(value):
    return Argument(f"n{value}", value.to_bytes(4, "little"), scalar=Element.I32)


def launch(kernel, *arguments, grid=(1, 1, 1), block=(32, 1, 1)):
    return Launch(kernel, grid, block, 0, arguments)


def chain(trips, **sizes):
    half = Argument("a", bytes.fromhex("0000003f"), scalar=Element.F32)
    return launch("chain", buffer("y"), half, integer(trips), **sizes)


NESTED = launch("nested", buffer("y"), integer(3), integer(40), grid=(2, 1, 1), block=(96, 1, 1))


class Timed(NamedTuple):
    source: Path
    output: Path
    launches: Path
    report: dict

    def step(self, kernel):
        return next(each for each in self.report["kernels"] if each["name"] == kernel)["passes"][-1]

    def readings(self):
        """By launch, thread and region: the cycles and the passes. The outputs must be the source's."""
        launches = read_launches(self.launches)
        program, recordings = recorded(read_program(self.output, launches))
        cubin = Cubin.parse(program.image)
        found = emulate_steps(cubin, launches, program.steps, readings=program.readings)
        for each, expected in emulate(read_cubin(self.source), launches).buffers.items():
            assert found[each].tobytes() == expected.tobytes(), each.name
        return [found[each.buffer].reshape(-1, len(each.regions), 2) for each in recordings]


def timed(folder, launches, passes="timers", source="timed.cu", options=(), abi=8, **keywords):
    if isinstance(source, str):
        source = compile_cubin(KERNELS / source if source.endswith(".cu") else source, *options, abi=abi)
    output, file = folder / "timed.cubin", folder / "launches.json"
    if isinstance(launches, Path):
        file = launches
    else:
        write_launches(file, launches)
    return Timed(
        source, output, file, api.rewrite(source, output, passes=passes, launch=file, **keywords).report
    )
