"""Kernels to lift, and short ways to look at what a routine holds."""

import functools

from sass2mlir.binary.cubin import read_cubin
from sass2mlir.ir.lift import lift
from sass2mlir.ir.lower import lower
from sass2mlir.isa import text
from sass2mlir.kernel.load import decode_kernel
from tests.support.assemble import assemble
from tools.toolchain import KERNELS, compile_cubin


@functools.cache
def compiled(source, *options):
    """The kernels of a bundled source, by name."""
    functions = read_cubin(compile_cubin(KERNELS / source, *options)).functions
    return {function.name: decode_kernel(function) for function in functions}


def varied_kernels():
    """Between them: loops, calls, recursion, jump tables, function pointers, printf, BSSY and wgmma."""
    sources = ("control_flow.cu", "wgmma_inflight.cu")
    return [kernel for source in sources for kernel in compiled(source).values()]


def listing(intent):
    return [text.spell(step.operation) for step in intent.steps]


def after(pass_, source, **fields):
    """What a pass makes of a few lines of assembly, and its result."""
    routine = lift(assemble(source, **fields))
    result = pass_.run(routine)
    routine.handle.verify()
    return listing(lower(routine)), result


def lines(source):
    return listing(lower(lift(assemble(source))))
