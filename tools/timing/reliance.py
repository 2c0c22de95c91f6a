"""Which queues ptxas relies on, for the instructions that are not raced: `python -m tools.timing.reliance`.

Each pair stands in a loop that then overwrites their sources and reads their results. ptxas relies on an
order if `completion` finds a conflict in that loop without it, and none with it. Nothing is run.
"""

import itertools
from collections.abc import Iterator, Mapping

from sass2mlir.binary.cubin import read_cubin
from sass2mlir.contracts.completion.code import Code, code_of
from sass2mlir.contracts.completion.holds import conflicts
from sass2mlir.kernel.load import decode_kernel
from tools.toolchain import compile_cubin

# %0 is the result, %1 a word and %2 a pointer; %3 and %4 are the same, but uniform.
_BYTES = "mbarrier::complete_tx::bytes"
_MEMORY = {
    "STG": "st.volatile.global.b32 [%2], %1",
    "STAS": f"st.async.weak.shared::cluster.{_BYTES}.u32 [%1], %1, [%1+8]",
    "REDAS": f"red.async.relaxed.cluster.shared::cluster.{_BYTES}.add.u32 [%1], %1, [%1+8]",
    "LDGMC": "multimem.ld_reduce.relaxed.sys.global.add.u32 %0, [%2]",
    "ARRIVES": "cp.async.mbarrier.arrive.noinc.shared.b64 [%3]",
    "CCTL": "prefetch.global.L2 [%2]",
    "CCTLL": "prefetch.local.L1 [%1]",
    "MEMBAR": "fence.acq_rel.cta",
}
_TEXTURES = {
    "TEX": "tex.1d.v4.s32.f32 {%0, i, j, k}, [%4, {f}]",
    "TLD": "tex.1d.v4.s32.s32 {%0, i, j, k}, [%4, {%1}]",
    "TLD4": "tld4.r.2d.v4.s32.f32 {%0, i, j, k}, [%4, {f, f}]",
    "TXD": "tex.grad.1d.v4.s32.f32 {%0, i, j, k}, [%4, {f}], {f}, {f}",
    "TXQ": "txq.level.width.b32 %0, [%4], %1",
    "SULD": "suld.b.1d.b32.trap {%0}, [%4, {%1}]",
    "SUST": "sust.b.1d.b32.trap [%4, {%1}], {%1}",
    "SURED": "sured.b.add.1d.u32.trap [%4, {%1}], %1",
}
_BULK = {
    "UBLKCP": "cp.async.bulk.global.shared::cta.bulk_group [%4], [%3], %3",
    "UBLKPF": "cp.async.bulk.prefetch.L2.global [%4], %3",
    "UBLKRED": "cp.reduce.async.bulk.global.shared::cta.bulk_group.add.u32 [%4], [%3], %3",
    "UTMACCTL": "prefetch.tensormap [%4]",
    "UTMACMDFLUSH": "cp.async.bulk.commit_group",
    "UTMALDG": f"cp.async.bulk.tensor.1d.shared::cluster.global.{_BYTES} [%3], [%4, {{%3}}], [%3+8]",
    "UTMAPF": "cp.async.bulk.prefetch.tensor.1d.L2.global [%4, {%3}]",
    "UTMAREDG": "cp.reduce.async.bulk.tensor.1d.global.shared::cta.add.bulk_group [%4, {%3}], [%3]",
    "UTMASTG": "cp.async.bulk.tensor.1d.global.shared::cta.bulk_group [%4, {%3}], [%3]",
}
_FAMILIES = (
    _MEMORY,
    _TEXTURES,
    _BULK,
    {"SYNCS": "mbarrier.arrive.shared.b64 _, [%1]"},
    {"B2R": "setp.ne.u32 p, %1, 0; bar.red.popc.u32 %0, 0, p"},
)
# With one thread elected, ptxas needs no loop around a bulk copy.
_KERNEL = """
extern "C" __global__ void NAME(unsigned *out, char *base, unsigned u, unsigned n) {
  unsigned x = out[threadIdx.x], sum = 0, a = 3, b = 5, elected;
  asm volatile("{.reg .pred p; elect.sync _|p, -1; selp.b32 %0, 1, 0, p;}" : "=r"(elected));
  if (!elected) return;
#pragma unroll 1
  do {
    STEP(FIRST, a);
    STEP(SECOND, b);
    x = x * x + n, u += n, sum = sum * a + b;
  } while (--n);
  out[threadIdx.x] = sum;
}"""
_STEP = r"""
#define STEP(text, result) asm volatile( \
  "{.reg .b32 i, j, k; .reg .f32 f; .reg .pred p; mov.b32 f, %1; " text ";}" \
  : "+r"(result) : "r"(x), "l"(base + 4ull * x), "r"(u), "l"(base + u) : "memory")
"""


def reliances() -> Iterator[tuple[str, str, str]]:
    """Two opcodes, and the field of `Unit` that has to be the same for both."""
    source = _STEP + "".join(
        _KERNEL.replace("NAME", f"k_{first}_{second}")
        .replace("FIRST", f'"{family[first]}"')
        .replace("SECOND", f'"{family[second]}"')
        for family in _FAMILIES
        for first, second in itertools.product(family, family)
    )
    for function in read_cubin(compile_cubin(source)).functions:
        _, first, second = function.name.split("_")
        code = code_of(decode_kernel(function))
        joined = {side: dict.fromkeys((first, second), "one") for side in ("read_queue", "write_queue")}
        if _conflicts(code, joined):
            raise ValueError(f"ptxas relies on more than the order of {first} and {second}")
        for side in joined:
            apart = {first: first, second: second} if first != second else {first: None}
            if _conflicts(code, {**joined, side: apart}):
                yield first, second, side


def _conflicts(code: Code, queues: Mapping[str, Mapping[str, str | None]]) -> bool:
    """With these opcodes in these queues."""
    profiles = code.profiles.copy()
    for index, operation in enumerate(code.operations):
        if operation.opcode in queues["read_queue"]:
            reads, writes = (queues[side][operation.opcode] for side in ("read_queue", "write_queue"))
            unit = profiles[index].unit._replace(read_queue=reads, write_queue=writes)
            profiles[index] = profiles[index]._replace(unit=unit)
    return any(conflicts(code._replace(profiles=profiles)))


if __name__ == "__main__":
    for reliance in sorted(reliances()):
        print(*reliance)
