"""Real kernels, each with a launch."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from sass2mlir.binary.cubin import read_cubin
from sass2mlir.binary.data import read_module_data
from sass2mlir.contracts.registry import judge
from sass2mlir.contracts.verdict import Premises, Subject, Verdict
from sass2mlir.kernel.load import decode_kernel
from sass2mlir.kernel.model import Kernel
from sass2mlir.launch.file import read_launches
from sass2mlir.launch.model import Launch
from tools.hardware import attention
from tools.launch_files import launch_file_of
from tools.replay.hopper import triton_cases
from tools.replay.hopper.arguments import Json
from tools.toolchain import CACHE, KERNELS, compile_cubin

CONTRACTS = ("barriers", "races", "footprint")
_FOLDER = CACHE / "concurrency"
TRIPS = 4  # of the main loop, at least
_PEELED = 2  # at most: the masked tiles that FlashAttention-2 takes before its loop
_TRITON_TILE = 64  # rows and columns, in attention


class Launched(NamedTuple):
    label: str
    cubin: Path
    launch_file: Path
    name: str

    @property
    def kernel(self) -> Kernel:
        return decode_kernel(
            next(each for each in read_cubin(self.cubin).functions if each.name == self.name)
        )

    @property
    def launches(self) -> list[Launch]:
        return [each for each in read_launches(self.launch_file) if each.kernel == self.name]

    def verdicts(self, kernel: Kernel, contracts: tuple[str, ...] = CONTRACTS) -> dict[str, Verdict]:
        """Of this kernel, or of one that takes its place."""
        premises = Premises(data=read_module_data(self.cubin.read_bytes()))
        return judge(Subject(kernel, premises=premises), contracts, self.launches)


def workloads() -> Iterator[Launched]:
    """At the sizes of tests/kernels/workloads_small.json, but for the loops that hold a barrier."""
    sizes = {"nbody": {"n": TRIPS * 256}, "sgemm": {"k": TRIPS * 8}}
    for launch in json.loads((KERNELS / "workloads_small.json").read_text())["launches"]:
        for argument in launch["args"]:
            if value := sizes.get(launch["kernel"], {}).get(argument["name"]):
                argument["value"] = value
        yield written(launch["kernel"], compile_cubin(KERNELS / "workloads.cu"), launch)


def triton() -> Iterator[Launched]:
    """None, unless Triton is installed."""
    for case in triton_cases.cases():
        (launch,) = json.loads(case.launch_file)["launches"]
        for argument in launch["args"] if "attention" in case.name else ():
            _lengthen(argument, (TRIPS + 1) * _TRITON_TILE)
        yield written(f"triton_{case.name}", _stored(f"{case.name}.cubin", case.cubin), launch)


def _lengthen(argument: Json, length: int) -> None:
    """With just four tiles, the last prefetch would miss the stage that the epilogue reuses."""
    if argument["name"] in ("length", "rows"):
        argument["value"] = length
    elif argument.get("buffer") == "f16":
        argument["count"] = length * _TRITON_TILE
        if "tensor_map" in argument:
            argument["tensor_map"]["dimensions"][1] = length


def flash_attention(folder: Path) -> Iterator[Launched]:
    """From PyTorch's four cubins."""
    cubins = {each.name: cubin for cubin in folder.glob("*.cubin") for each in read_cubin(cubin).functions}
    for head_size, tile in attention.KEY_TILES.items():
        for causal in (False, True):
            launch = attention.launch(head_size, causal, batch=2, length=(TRIPS + _PEELED) * tile)
            label = f"fa2_d{head_size}{'_causal' * causal}"
            yield written(label, cubins[str(launch["kernel"])], launch)


def captured(folder: Path) -> Iterator[Launched]:
    """What `python -m tools.live.vendor` has saved."""
    for cubin in sorted(folder.glob("*/*.cubin")):
        launch_file = cubin.with_suffix(".json")
        yield Launched(cubin.parent.name, cubin, launch_file, read_launches(launch_file)[0].kernel)


def written(label: str, cubin: Path, launch: Json) -> Launched:
    return Launched(label, cubin, _stored(f"{label}.json", launch_file_of(launch).encode()), launch["kernel"])


def _stored(name: str, data: bytes) -> Path:
    """Whole or not at all, since tests read it side by side."""
    _FOLDER.mkdir(parents=True, exist_ok=True)
    (partial := _FOLDER / f"{name}.{os.getpid()}").write_bytes(data)
    return partial.replace(_FOLDER / name)
