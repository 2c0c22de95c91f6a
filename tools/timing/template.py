"""Put probes into the kernels of a compiled cubin, which supplies all that the driver needs around them."""

import functools
from collections.abc import Sequence
from dataclasses import replace

from sass2mlir.binary.attributes import Id, pack_words
from sass2mlir.binary.cubin import Cubin, read_cubin
from sass2mlir.binary.function import Function
from sass2mlir.isa import codec
from sass2mlir.isa.operation import WORD_BYTES
from sass2mlir.isa.registers import File
from sass2mlir.kernel.budget import RESERVED_REGISTERS
from tools.timing.listing import Line, parse
from tools.toolchain import compile_cubin

KERNELS_PER_CUBIN = 64
_WORDS_PER_LINE = 8
_KERNEL = """
extern "C" __global__ void probe%d(unsigned *out, const unsigned *in, unsigned amount) {
  extern __shared__ unsigned shared[];
  volatile unsigned local[16];
  local[threadIdx.x] = shared[threadIdx.x] = in[threadIdx.x];
  __syncthreads();
  out[threadIdx.x] = shared[amount] + local[amount];
}"""


@functools.cache
def _template() -> Cubin:
    return read_cubin(compile_cubin("".join(_KERNEL % number for number in range(KERNELS_PER_CUBIN))))


def cubin_of(probes: Sequence[list[Line]]) -> bytes:
    """Its kernel `probe0` is the first of these, and so on."""
    functions = {function.name: function for function in _template().functions}
    return _template().assemble(holding(functions[f"probe{n}"], code) for n, code in enumerate(probes))


def register_count(code: list[Line]) -> int:
    named = 0
    for line in set(code):
        named |= line.operation.effects.read_mask | line.operation.effects.write_mask
    return (named & File.R.mask).bit_length() + RESERVED_REGISTERS


def holding(function: Function, code: list[Line]) -> Function:
    """The code ends with its only EXIT."""
    exits = pack_words([(len(code) - 1) * WORD_BYTES])
    padding = [parse("NOP /0y")] * (_WORDS_PER_LINE + -(len(code) + 1) % _WORDS_PER_LINE)
    text = b"".join(map(_bytes, [*code, parse("BRA -0x10 /0y"), *padding]))
    return replace(
        function,
        text=text,
        register_count=register_count(code),
        attributes=tuple(
            attribute._replace(payload=exits) if attribute.id == Id.EXIT_INSTR_OFFSETS else attribute
            for attribute in function.attributes
        ),
        symbols=tuple(symbol._replace(size=len(text)) for symbol in function.symbols),
        frames=tuple(frame._replace(size=len(text)) for frame in function.frames),
    )


@functools.cache
def _bytes(line: Line) -> bytes:
    return codec.encode(*line).to_bytes(WORD_BYTES, "little")
