"""One wgmma of each type, major, swizzle and sign, on ordinary and on extreme operands."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sass2mlir.launch.arrays import Array
from tools.replay.case import Case
from tools.replay.hopper.arguments import Json, case, given, launch, output, seeded
from tools.replay.hopper.operands import FLOATS, edges, floats, mixed
from tools.toolchain import compile_cubin

_IMAGE_BYTES = 1 << 14  # of shared memory, in which the operands may overlap
_DEPTHS = {"f16": 16, "bf16": 16, "tf32": 8, "b1": 256}  # the others are bytes
_KINDS = ("plain", "wide", "tiny", "huge", "edges", "zeros")  # of operands, a block each

_KERNEL = """
extern "C" __global__ void __launch_bounds__(128) {name}(
    unsigned *out, const uint4 *images, const unsigned *totals, const ulonglong4 *jobs) {{
  __shared__ __align__(1024) uint4 image[{chunks}];
  unsigned t = threadIdx.x, own = {count} * 128 * blockIdx.x + t, d[{count}];
  for (int i = 0; i < {chunks}; i += 128) image[i + t] = images[{chunks} * blockIdx.x + i + t];
  for (int i = 0; i < {count}; ++i) d[i] = totals[own + 128 * i];
  uint4 a = image[t];
  ulonglong4 job = jobs[blockIdx.x];
  unsigned long long start = __cvta_generic_to_shared(image) >> 4 & 0x3FFF;
  asm volatile("fence.proxy.async.shared::cta; bar.sync 0;" ::: "memory");
  asm volatile("{{.reg .pred adds; setp.ne.u64 adds, %{adds}, 0; wgmma.fence.sync.aligned; {product};"
               "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;}}"
               : {outputs}
               : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "l"(job.x + start), "l"(job.y + start), "l"(job.z)
               : "memory");
  for (int i = 0; i < {count}; ++i) out[own + 128 * i] = d[i];
}}
"""


class Form(NamedTuple):
    types: str  # of D, A and B
    columns: int
    # A in `registers`; `minus_a`, `minus_b`; `turn_a`, `turn_b`; `saturate`; `odd` descriptors.
    options: str = ""

    @property
    def name(self) -> str:
        return "_".join(("wgmma", *self.types.split("."), f"n{self.columns}", *self.options.split()))

    @property
    def accumulators(self) -> int:
        return self.columns // (4 if self.types.startswith("f16") else 2)


FORMS = (
    Form("f32.f16.f16", 8),
    Form("f32.f16.f16", 24, "turn_a minus_a"),
    Form("f32.f16.f16", 256, "turn_b"),
    Form("f32.f16.f16", 16, "registers minus_a"),
    Form("f32.f16.f16", 16, "odd"),
    Form("f32.f16.f16", 72, "odd turn_a turn_b"),
    Form("f16.f16.f16", 32),
    Form("f16.f16.f16", 8, "registers turn_b minus_b"),
    Form("f32.bf16.bf16", 40, "minus_a minus_b"),
    Form("f32.bf16.bf16", 96, "registers turn_b"),
    Form("f32.bf16.bf16", 16, "turn_a turn_b"),
    Form("f32.tf32.tf32", 32, "minus_b"),
    Form("f32.tf32.tf32", 8, "registers"),
    Form("f32.e4m3.e4m3", 32),
    Form("f32.e5m2.e5m2", 16, "minus_a"),
    Form("f32.e4m3.e5m2", 8, "registers minus_b"),
    Form("f16.e5m2.e4m3", 16),
    Form("f16.e4m3.e4m3", 16, "registers"),
    Form("s32.s8.s8", 96),
    Form("s32.u8.s8", 8, "registers saturate"),
    Form("s32.s8.u8", 24, "saturate"),
    Form("s32.u8.u8", 16, "registers"),
    Form("s32.b1.b1", 16),
    Form("s32.b1.b1", 8, "registers"),
)


def cases() -> Iterator[Case]:
    cubin = compile_cubin("".join(map(_source, FORMS)))
    return (case(form.name, cubin, _launch(form)) for form in FORMS)


def _source(form: Form) -> str:
    count, (_, element, _), options = form.accumulators, form.types.split("."), form.options.split()
    in_registers = "registers" in options

    def group(numbers: range) -> str:
        return "{" + ", ".join(f"%{number}" for number in numbers) + "}"

    operands = [group(range(count)), group(range(count, count + 4)) if in_registers else f"%{count + 4}"]
    operands += [f"%{count + 5}", "adds"]
    if not form.types.startswith("s32"):
        operands += ["-1" if f"minus_{side}" in options else "1" for side in "ab"]
    if element.endswith("f16"):
        operands += [str(int(f"turn_{side}" in options)) for side in ("b" if in_registers else "ab")]
    shape = f"m64n{form.columns}k{_DEPTHS.get(element, 32)}" + ".satfinite" * ("saturate" in options)
    opcode = f"wgmma.mma_async.sync.aligned.{shape}.{form.types}" + ".and.popc" * (element == "b1")
    return _KERNEL.format(
        name=form.name,
        chunks=_IMAGE_BYTES // 16,
        count=count,
        adds=count + 6,
        product=f"{opcode} {', '.join(operands)}",
        outputs=", ".join(f'"+r"(d[{index}])' for index in range(count)),
    )


def _launch(form: Form) -> Json:
    random, (total, element, _) = seeded(form.name), form.types.split(".")
    kinds, words = (*_KINDS, "plain"), 128 * form.accumulators  # the last block ignores its accumulators
    images = [_operands(random, element, kind, _IMAGE_BYTES, total) for kind in kinds]
    totals = [_operands(random, total, kind, 4 * words, None) for kind in kinds]
    jobs = [
        (*(_descriptor(random, form, block + turn) for turn in (0, 1 + block // 4)), block < len(_KINDS), 0)
        for block in range(len(kinds))
    ]
    arguments = given("images", np.hstack(images)), given("totals", np.hstack(totals))
    out, table = output("out", len(kinds) * words), given("jobs", np.array(jobs, np.uint64))
    return launch(form.name, 128, out, *arguments, table, blocks=len(kinds))


def _descriptor(random: np.random.Generator, form: Form, turn: int) -> int:
    """Its fields count in 16 bytes. Even the widest operand stays within the image."""
    mode = turn % 4
    span = (1, 8, 4, 2)[mode]
    start, first_line = 64 * int(random.integers(4)) + 2 * int(random.integers(max(span // 2, 1))), 0
    leading, stride = (16 * span, 8 * span) if span > 1 else (8, 16)
    if "odd" in form.options:
        start, leading, stride, first_line = (int(random.integers(most)) for most in (128, 48, 48, 8))
    return start | leading << 16 | stride << 32 | first_line << 49 | mode << 62


def _operands(random: np.random.Generator, element: str, kind: str, size: int, total: str | None) -> Array:
    """Factors for a `total` of that type, or else the accumulators themselves."""
    name = "f32" if element == "tf32" else element
    if name not in FLOATS:
        noise = np.frombuffer(random.bytes(size), np.uint32)
        return (
            noise >> 16 ^ noise & 0x8000_0000 ^ 0x7FFF_FFFF if element == "s32" and kind == "huge" else noise
        )
    count, degree = 8 * size // (1 + sum(FLOATS[name])), 1 if total else 2
    # Half the largest exponent of the total, or the factors' own if that is less.
    reach = min(8 if (total or name) == "f16" else 64, 1 << FLOATS[name][0] - 1)
    ranges = {
        "wide": (-min(reach, 12), min(reach, 12) - 4),
        "tiny": (-reach - 9, 1 - reach),
        "huge": (reach - 4, reach - 1),
    }
    lowest, highest = ranges.get(kind, (-2, 1))
    numbers = floats(random, name, count, degree * lowest, degree * highest)
    if kind == "edges":
        numbers = mixed(random, numbers, edges(random, name, count), 0.03 if total else 0.3)
    elif kind != "plain":
        zeros = numbers & 1 << sum(FLOATS[name])
        numbers = mixed(random, numbers, zeros, 0.85 if kind == "zeros" else 0.15)
    return numbers.view(np.uint32)
