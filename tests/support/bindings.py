"""A source, a replacement written by hand, and the sidecar between them. No kernel can hang."""

import json
from dataclasses import replace
from typing import NamedTuple

from sass2mlir.binary.cubin import Cubin
from sass2mlir.launch.fit import kernels_of
from sass2mlir.launch.sidecar import model as m
from sass2mlir.launch.sidecar.publishing import publish
from sass2mlir.launch.tensor_map import TensorElement, TensorMap
from tools.toolchain import compile_cubin

_COMMON = """
typedef unsigned u32;
#define KERNEL extern "C" __global__ void
KERNEL twice(u32 *y, const u32 *x) { y[threadIdx.x] = 2 * x[threadIdx.x]; }
"""
SOURCE = (
    _COMMON
    + """
KERNEL total(u32 *out, const u32 *x, int n) {
  u32 sum = 0;
  for (int i = 0; i < n; ++i) sum += x[i];
  *out = sum;
}
KERNEL tile(u32 *out, const u32 *x) { out[threadIdx.x] = x[(threadIdx.x / 16 + 2) * 64 + threadIdx.x % 16]; }
KERNEL plus_one(u32 *z, const u32 *y) { z[threadIdx.x] = y[threadIdx.x] + 1; }
"""
)
OUTPUT = (
    _COMMON
    + r"""
struct Range { const u32 *x; int n, step; };
// The block that draws the last ticket writes the sum. Both counters must start at zero.
KERNEL total_split(u32 *out, Range range, u32 *sum, u32 *tickets) {
  for (int i = blockIdx.x * 32 + threadIdx.x; i < range.n; i += range.step) atomicAdd(sum, range.x[i]);
  __threadfence();
  __syncthreads();
  if (threadIdx.x == 0 && atomicAdd(tickets, 1) == gridDim.x - 1) {
    __threadfence();
    *out = atomicAdd(sum, 0);
  }
}
KERNEL total_atomic(u32 *out, const u32 *x) { atomicAdd(out, x[threadIdx.x]); }
struct alignas(64) TensorMap { unsigned long long words[16]; };
KERNEL tile_tma(u32 *out, const __grid_constant__ TensorMap map) {
  __shared__ __align__(128) u32 box[130];
  u32 target = __cvta_generic_to_shared(box), bar = target + 512, done = 0;
  if (threadIdx.x == 0)
    asm volatile("mbarrier.init.shared.b64 [%2], 1; fence.proxy.async;"
                 "mbarrier.arrive.expect_tx.shared.b64 _, [%2], 512;"
                 "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
                 " [%0], [%1, {0, 0}], [%2];" ::"r"(target), "l"(&map), "r"(bar) : "memory");
  __syncthreads();
#pragma unroll 1
  for (int tries = 0; !done; ++tries) {
    if (tries == 1000) __trap();
    asm volatile("{.reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], 0; selp.u32 %0, 1, 0, p;}"
                 : "=r"(done) : "r"(bar) : "memory");
  }
  out[threadIdx.x] = box[threadIdx.x];
}
KERNEL fused(u32 *z, u32 *y, const u32 *x) { z[threadIdx.x] = (y[threadIdx.x] = 2 * x[threadIdx.x]) + 1; }
"""
)

SUM, TICKETS = m.Area("sum", 4), m.Area("tickets", 4)
ROWS = TensorMap(TensorElement.U32, (64, 8), (256,), (16, 8), (1, 1))
ONE = (1, 1, 1)


def copy(parameter, size=8, launch=0):
    return m.Copy(m.Place(parameter, launch=launch), size)


class Pair(NamedTuple):
    source: bytes
    output: bytes
    sidecar: m.Sidecar

    def binding(self, kernel):
        return next(each for each in self.sidecar.bindings if kernel in each.kernels)

    def changed(self, launched, /, **fields):
        """With other fields in the binding that launches this kernel, or in that launch."""
        old = self.binding(launched)
        own = {key: fields.pop(key) for key in ("sources", "domain", "workspace") if key in fields}
        new = replace(old, **own, launches=old.launches and (replace(old.launches[0], **fields),))
        bindings = tuple(new if each is old else each for each in self.sidecar.bindings)
        return self._replace(sidecar=replace(self.sidecar, bindings=bindings))

    def write(self, folder):
        (folder / "in.cubin").write_bytes(self.source)
        publish(folder / "out.cubin", self.output, self.sidecar)
        return folder / "in.cubin", folder / "out.cubin"


def pair():
    source, output = (compile_cubin(text).read_bytes() for text in (SOURCE, OUTPUT))
    old, new = (kernels_of(Cubin.parse(image)) for image in (source, output))

    def sources(*names):
        return tuple(m.Source(name, old[name].parameters) for name in names)

    def launch(kernel, grid, block, *values, **more):
        pieces = (value if isinstance(value, tuple) else (value,) for value in values)
        parameters = tuple(
            m.NewParameter(p.offset, v) for p, v in zip(new[kernel].parameters, pieces, strict=True)
        )
        return (m.NewLaunch(kernel, grid, block, parameters, **more),)

    first, second = m.Place(0), m.Place(1)
    range_ = (copy(1), copy(2, 4), (8 * 32).to_bytes(4, "little"))
    counters = tuple(m.Reset(m.Region(area, 4)) for area in (SUM, TICKETS))
    bindings = (
        m.Binding(
            sources("total"),
            (
                m.Holds(m.Place(2), (64).to_bytes(4, "little")),
                m.Disjoint(m.Region(first, 4), m.Region(second, 256)),
            ),
            launch("total_atomic", ONE, (64, 1, 1), copy(0), copy(1), resets=(m.Reset(m.Region(first, 4)),)),
        ),
        m.Binding(
            sources("total"),
            (m.OneOf(m.Measure.GRID, (ONE,)), m.OneOf(m.Measure.DYNAMIC_SHARED, (0,))),
            launch("total_split", (8, 1, 1), (32, 1, 1), copy(0), range_, SUM, TICKETS, resets=counters),
            (SUM, TICKETS),
        ),
        m.Binding(
            sources("tile"),
            (
                m.OneOf(m.Measure.BLOCK, ((128, 1, 1),)),
                m.OneOf(m.Measure.CLUSTER, (ONE,)),
                m.NotNull(second),
                m.Aligned(second, 16),
            ),
            launch("tile_tma", m.Same(), m.Same(), copy(0), m.Descriptor(second, ROWS, start=512)),
        ),
        m.Binding(
            sources("twice", "plus_one"),
            (
                m.Equal(first, m.Place(1, launch=1)),
                *(m.OneOf(m.Measure.BLOCK, ((32, 1, 1),), n) for n in (0, 1)),
            ),
            launch("fused", ONE, m.Same(1), copy(0, launch=1), copy(0), copy(1)),
        ),
        m.Binding(sources("twice")),
    )
    return Pair(source, output, m.Sidecar(m.digest(source), m.digest(output), ("reassociate",), bindings))


def buffer(name, count=1024, **more):
    return {
        "name": name,
        "buffer": "u32",
        "count": count,
        "fill": "uniform" if name == "x" else "poison",
    } | more


def launch(kernel, threads, *arguments, **more):
    return {"kernel": kernel, "grid": [1, 1, 1], "block": [threads, 1, 1], "args": list(arguments)} | more


def total(out, n):
    return launch("total", 1, buffer(out, 1), buffer("x"), {"name": "n", "scalar": "i32", "value": n})


# Every binding, and the one with a workspace twice.
LAUNCHES = (
    total("a", 300),
    total("b", 64),
    total("c", 100),
    launch("tile", 128, buffer("t", 128), buffer("x", start=16)),
    launch("twice", 32, buffer("y", 32), buffer("x")),
    launch("plus_one", 32, buffer("z", 32), buffer("y", 32)),
    launch("twice", 32, buffer("w", 32), buffer("z", 32)),
)


def write_launches(folder, *launches):
    path = folder / "launches.json"
    path.write_text(json.dumps({"version": 1, "launches": launches or LAUNCHES}))
    return path


def flipped(image, index):
    return image[:index] + bytes([image[index] ^ 1]) + image[index + 1 :]
