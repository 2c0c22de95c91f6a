"""Rewrites that remove memory traffic, held to their sources on the emulator."""

import functools
import tempfile
from pathlib import Path
from typing import NamedTuple

import sass2mlir as api
from sass2mlir.binary.cubin import Cubin, read_cubin
from sass2mlir.isa.text import spell
from sass2mlir.kernel.load import decode_kernel
from sass2mlir.launch.sidecar.mapping import map_launches
from sass2mlir.launch.sidecar.model import Sidecar
from sass2mlir.launch.sidecar.reading import parse_sidecar
from sass2mlir.launch.writing import write_launches
from sass2mlir.machine.emulate import emulate
from tools.toolchain import KERNELS, compile_cubin


class Rewrite(NamedTuple):
    source: Cubin
    output: Cubin
    sidecar: Sidecar | None
    report: dict

    def steps(self, kernel):
        return next(each for each in self.report["kernels"] if each["name"] == kernel)["passes"]

    def declined(self, kernel):
        return {each["reason"] for step in self.steps(kernel) for each in step["declined"]}

    def differing(self, launches):
        return differing(self.source, self.output, launches, self.sidecar)


@functools.cache
def rewritten(source, passes, kernel=None, launches=(), options=(), **keywords):
    """`source` is a file of tests/kernels, CUDA C++, or a cubin."""
    if isinstance(source, str):
        source = read_cubin(
            compile_cubin(KERNELS / source if source.endswith(".cu") else source, *options)
        ).data
    with tempfile.TemporaryDirectory() as folder:
        if launch := Path(folder, "launch.json") if launches else None:
            write_launches(launch, launches)
        result = api.rewrite(source, passes=passes, kernel=kernel, launch=launch, **keywords)
    sidecar = result.sidecar and parse_sidecar(result.sidecar)
    return Rewrite(Cubin.parse(source), Cubin.parse(result.image), sidecar, result.report)


def differing(source, output, launches, sidecar=None):
    """The buffers that end otherwise."""
    mapped = (
        [step.launch for each in map_launches(sidecar, launches) for step in each.steps]
        if sidecar
        else launches
    )
    expected, found = emulate(source, launches), emulate(output, mapped)
    return {
        each.name for each, array in expected.buffers.items() if array.tobytes() != found[each.name].tobytes()
    }


def kernel_in(cubin, name):
    return decode_kernel(next(each for each in cubin.functions if each.name.startswith(name)))


def listing(cubin, name):
    return [spell(each.operation) for each in kernel_in(cubin, name).instructions]


def count(cubin, name, *opcodes):
    return sum(each.operation.opcode in opcodes for each in kernel_in(cubin, name).instructions)
