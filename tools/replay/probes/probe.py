"""A few lines of PTX, wrapped in a kernel that feeds them and stores what they leave.

The lines name a thread's inputs x0, x1... and its results y0, y1... GLOBAL and SHARED are the generic and the
shared address of the thread's inputs in those two spaces, and what is left there is recorded too.
"""

import re
import zlib
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from sass2mlir.isa.meaning.formula import Format
from sass2mlir.launch.arrays import Array
from tools.launch_files import launch_file_of
from tools.replay.case import Case
from tools.toolchain import compile_cubin

BLOCK = 128
_EDGE_WORDS = np.array([0, 1, 2, 31, 32, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFE, 0xFFFFFFFF], np.uint32)
_KERNEL = """extern "C" __global__ void {name}(unsigned *in, unsigned *out) {{
  unsigned id = blockIdx.x * blockDim.x + threadIdx.x, x[{inputs}], y[{results}] = {{}};
  in += id * {inputs}, out += id * {stored};
  for (int i = 0; i < {inputs}; i++) x[i] = in[i];
  {before}
  asm volatile("{{ .reg .pred p, q; .reg .b32 r<4>; .reg .b64 w<20>; .reg .b128 v<3>; {lines} }}"
               : {outputs} : {operands}, "l"(in), "r"({shared}), "r"(threadIdx.x) : "memory");
  for (int i = 0; i < {results}; i++) out[i] = y[i];
  {after}
}}
"""
_FILL_SHARED = """__shared__ __align__(16) unsigned tile[{block}][{inputs}];
  for (int i = 0; i < {inputs}; i++) tile[threadIdx.x][i] = x[i];
  __syncthreads();"""
_STORE_SHARED = """__syncthreads();
  for (int i = 0; i < {inputs}; i++) out[{results} + i] = tile[threadIdx.x][i];"""


class Probe(NamedTuple):
    name: str
    lines: str
    inputs: Array  # uint32, by thread and then by word

    @property
    def results(self) -> int:
        return 1 + max(map(int, re.findall(r"\by(\d+)", self.lines)), default=0)

    @property
    def stored(self) -> int:
        return self.results + len(self.inputs[0]) * ("SHARED" in self.lines)

    def source(self) -> str:
        inputs, results, uses_shared = self.inputs.shape[1], self.results, "SHARED" in self.lines
        names = [
            *(f"y{i}" for i in range(results)),
            *(f"x{i}" for i in range(inputs)),
            "GLOBAL",
            "SHARED",
            "TID",
        ]
        sizes = {"block": BLOCK, "inputs": inputs, "results": results}
        return _KERNEL.format(
            name=self.name,
            lines=re.sub(
                r"\b([xy]\d+|GLOBAL|SHARED|TID)\b(?<!\.x\d)",
                lambda m: f"%{names.index(m[1])}",
                " ".join(self.lines.split()),
            ),
            outputs=", ".join(f'"+r"(y[{i}])' for i in range(results)),
            operands=", ".join(f'"r"(x[{i}])' for i in range(inputs)),
            shared="(unsigned)__cvta_generic_to_shared(tile[threadIdx.x])" if uses_shared else "0",
            before=_FILL_SHARED.format(**sizes) * uses_shared,
            after=_STORE_SHARED.format(**sizes) * uses_shared,
            stored=self.stored,
            **sizes,
        )

    def launch(self) -> dict[str, object]:
        threads = len(self.inputs)
        buffers = {f"{self.name}_in": self.inputs.size, self.name: threads * self.stored}
        return {
            "kernel": self.name,
            "grid": [threads // BLOCK, 1, 1],
            "block": [BLOCK, 1, 1],
            "args": [
                {"name": name, "buffer": "u32", "count": n, "fill": "poison"} for name, n in buffers.items()
            ],
        }


def case_of(name: str, probes: Iterable[Probe]) -> Case:
    probes = [probe._replace(name=re.sub(r"\W+", "_", probe.name)) for probe in probes]
    cubin = compile_cubin("".join(probe.source() for probe in probes)).read_bytes()
    contents = {f"{probe.name}_in": probe.inputs.astype(np.uint32).ravel() for probe in probes}
    return Case(name, cubin, launch_file_of(*(probe.launch() for probe in probes)), contents)


def seeded(name: str) -> np.random.RandomState:
    """NumPy promises that this generator's streams never change."""
    return np.random.RandomState(zlib.crc32(name.encode()))


def words(chance: np.random.RandomState, *shape: int) -> Array:
    """Half of them are edges."""
    random = chance.randint(0, 1 << 32, shape, np.uint32)
    return np.where(chance.rand(*shape) < 0.5, chance.choice(_EDGE_WORDS, shape), random)


REGIMES = 11


def floats(chance: np.random.RandomState, format: Format, regimes: Array, count: int) -> Array:
    """So many numbers for each row, packed into words. A row's regime says where its exponents lie."""
    top, shape = (1 << format.exponent) - 1, (len(regimes), count)
    one = top // 2
    # The lowest and highest exponent field, and the shares of zeros and of infinities or NaNs.
    low, high, zeros, specials = np.array(
        [
            (one - 1, one + 1, 0, 0),
            (one - 12, one + 6, 0, 0),
            (0, top - 1, 0, 0),
            (0, 2, 0.1, 0),
            (top - 3, top - 1, 0, 0),
            (one - 8, one + 8, 0.7, 0),
            (one - 2, one + 2, 0.1, 0.03),
            (0, 0, 0.97, 0),
            (max(one // 2 - 12, 0), one // 2, 0.3, 0),  # their products are subnormal
            (one + one // 2 - 2, one + one // 2 + 1, 0.3, 0),  # and these overflow
            (one - 13, one + 1, 0.5, 0),  # with short fractions, which make ties
        ]
    )[regimes].T[..., None]
    fields = (low + chance.rand(*shape) * (high - low + 1)).astype(np.uint64)
    fractions = chance.randint(0, 1 << format.fraction, shape, np.uint64)
    fractions[regimes == REGIMES - 1] &= np.uint64(1 << format.fraction - 1)
    special = chance.rand(*shape) < specials
    fields[special] = top
    fractions[special & (chance.rand(*shape) < 0.7)] = 0
    magnitudes = (fields << format.fraction | fractions) * (chance.rand(*shape) >= zeros)
    signed = magnitudes | chance.randint(0, 2, shape, np.uint64) << format.width - 1
    packed: Array = signed.astype(f"u{format.width // 8}").view(np.uint32)
    return packed


def listed(letter: str, first: int, count: int) -> str:
    """Such as `{x2, x3}`."""
    return "{" + ", ".join(f"{letter}{first + index}" for index in range(count)) + "}"
