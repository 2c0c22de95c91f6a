"""The compiler output that is rewritten, with its launches."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from sass2mlir.binary.cubin import read_cubin
from tools.hardware import attention, triton_subjects
from tools.launch_files import launch_file_of
from tools.toolchain import KERNELS, compile_cubin

# Each launch file, and its source. The last three sources also hold faulty kernels, which nothing launches.
_CONSTRUCTS = {
    "runnable": "runnable",
    "printf_table": "printf_table",
    "handoff_ok": "named_barriers",
    "mbar_pipeline_ok": "mbar_pipeline",
    "wgmma_regs_ok": "wgmma_inflight",
}
_PADDED_TRITON = ("layer_norm", "matmul")


@dataclass(frozen=True)
class Subject:
    check: str
    name: str
    cubin: bytes
    launch_file: str  # its text
    recompiled: bytes | None = None  # for `fma` and `contract`: the compiler's own contraction


def bundled() -> Iterator[Subject]:
    small, large = _launches("workloads_small"), _launches("workloads")
    for abi in (7, 8):
        workloads = _compiled("workloads", abi=abi)
        yield Subject("pad", f"workloads-abi{abi}", workloads, small)
        yield Subject("variants", f"variants-workloads-abi{abi}", workloads, small)
    for name, source in _CONSTRUCTS.items():
        for abi in (7, 8):
            yield Subject("pad", f"{name}-abi{abi}", _compiled(source, abi=abi), _launches(name))
        yield Subject("constructs", f"constructs-{name}", _compiled(source), _launches(name))
    yield Subject("pad", "runnable-lineinfo", _compiled("runnable", "-lineinfo"), _launches("runnable"))
    yield Subject("speed", "speed", _compiled("workloads"), large)
    for check in ("fma", "contract"):
        yield Subject(check, check, _compiled("workloads", "-fmad=false"), large, _compiled("workloads"))
    yield Subject("tune", "tune", _compiled("workloads"), large)


def mutants() -> Subject:
    """tools.timing brings the kernels and their launches."""
    return Subject("mutants", "mutants", b"", "")


def flash_attention(folder: Path) -> Iterator[Subject]:
    for head_size in attention.ELEMENTS:
        for causal in (False, True):
            name = attention.stem_of(head_size, causal)
            cubin = read_cubin(folder / f"{name}.cubin").data
            # The small launch has 320 blocks, of which an H100 holds 264.
            small, large = (
                launch_file_of(attention.launch(head_size, causal, *x)) for x in ((5, 1024), (4, 4096))
            )
            yield Subject("pad", name, cubin, small)
            yield Subject("variants", f"variants-{name}", cubin, small)
            check = "attention" if (head_size, causal) == (64, False) else "attention-others"
            yield Subject(check, f"attention-{name}", cubin, large)


def triton_kernels() -> Iterator[Subject]:
    for name, (cubin, launch) in triton_subjects.compiled().items():
        if name in _PADDED_TRITON:
            yield Subject("pad", f"triton_{name}", cubin, launch_file_of(launch))
        yield Subject("variants", f"variants-triton_{name}", cubin, launch_file_of(launch))


def _compiled(source: str, *options: str, abi: int = 8) -> bytes:
    return compile_cubin(KERNELS / f"{source}.cu", *options, abi=abi).read_bytes()


def _launches(name: str) -> str:
    return (KERNELS / f"{name}.json").read_text()
