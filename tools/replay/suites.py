"""The cases, by suite. Each is built only when asked for, since that takes a compiler."""

from collections.abc import Callable, Iterable, Iterator

from sass2mlir.binary.cubin import Cubin
from sass2mlir.machine.emulate import emulate
from tools.corpus import CORPUS
from tools.hardware import attention
from tools.launch_files import launch_file_of
from tools.replay.case import Case
from tools.replay.hopper import products as wgmma
from tools.replay.hopper import synchronization, tensors, triton_cases
from tools.replay.probes import atomics, memory, products, warps
from tools.replay.recording import Entry, Finding, compare
from tools.toolchain import KERNELS, compile_cubin

FLASH_ATTENTION = CORPUS / "fa2"
# These outputs pass through MUFU, whose last bits are the hardware's own.
_APPROXIMATE = {"nbody_accel": 2.0**-20, "softmax_out": 2.0**-20}
_LAST_PLACES = {"f16": 2.0**-10, "bf16": 2.0**-7}


def _bundled(source: str, launches: str, *options: str, abi: int = 8, **tolerances: float) -> Case:
    cubin = compile_cubin(KERNELS / f"{source}.cu", *options, abi=abi).read_bytes()
    name = "".join((launches, *options, f"-abi{abi}"))
    return Case(name, cubin, (KERNELS / f"{launches}.json").read_text(), tolerances=tolerances)


def _workloads() -> Iterator[Case]:
    for abi in (7, 8):
        yield _bundled("workloads", "workloads_tiny", abi=abi, **_APPROXIMATE)


def _constructs() -> Iterator[Case]:
    for source in ("runnable", "divergence"):
        yield from (_bundled(source, source, abi=abi) for abi in (7, 8))
    yield _bundled("divergence", "divergence", "-G")
    yield _bundled("printf_table", "printf_table")
    yield _bundled("named_barriers", "handoff_ok")


def _flash_attention() -> Iterator[Case]:
    """None, unless PyTorch's four cubins have been put in the corpus."""
    for head_size, element in attention.ELEMENTS.items():
        for causal in (False, True):
            cubin = FLASH_ATTENTION / f"{attention.stem_of(head_size, causal)}.cubin"
            if cubin.exists():
                launch = launch_file_of(attention.launch(head_size, causal, batch=1, length=256, heads=1))
                tolerances = {"o": _LAST_PLACES[element], "lse": 2.0**-20}
                yield Case(cubin.stem, cubin.read_bytes(), launch, tolerances=tolerances)


SUITES: dict[str, Callable[[], Iterable[Case]]] = {
    "workloads": _workloads,
    "constructs": _constructs,
    "flash_attention": _flash_attention,
    "warps": warps.cases,
    "memory": memory.cases,
    "atomics": atomics.cases,
    "products": products.cases,
    "synchronization": synchronization.cases,
    "tensors": tensors.cases,
    "wgmma": wgmma.cases,
    "triton": triton_cases.cases,
}


def replay(case: Case, entry: Entry) -> list[Finding]:
    outcome = emulate(Cubin.parse(case.cubin), case.launches, case.contents)
    return list(compare(case, entry, outcome.buffers, outcome.printed))
