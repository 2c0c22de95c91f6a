"""Real kernels, each with a launch."""

import functools
import json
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
from tools.hardware import attention
from tools.replay.case import launch_file_of
from tools.replay.hopper import triton_cases
from tools.toolchain import CACHE, KERNELS, compile_cubin

CONTRACTS = ("barriers", "races", "footprint")
_FOLDER = CACHE / "concurrency"
_TRIPS = 4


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

    def verdicts(self, kernel: Kernel, contracts: tuple[str, ...] = CONTRACTS) -> dict[str, Verdict]:
        """Of this kernel, or of one that takes its place."""
        launches = [each for each in read_launches(self.launch_file) if each.kernel == self.name]
        premises = Premises(data=read_module_data(self.cubin.read_bytes()))
        return judge(Subject(kernel, premises=premises), contracts, launches)


def workloads() -> Iterator[Launched]:
    """At the sizes of tests/kernels/workloads_small.json, but for the loops that hold a barrier."""
    sizes = {"nbody": {"n": _TRIPS * 256}, "sgemm": {"k": _TRIPS * 16}}
    for launch in json.loads((KERNELS / "workloads_small.json").read_text())["launches"]:
        for argument in launch["args"]:
            if value := sizes.get(launch["kernel"], {}).get(argument["name"]):
                argument["value"] = value
        yield _written(launch["kernel"], compile_cubin(KERNELS / "workloads.cu"), launch_file_of(launch))


def triton() -> Iterator[Launched]:
    """None, unless Triton is installed."""
    for case in triton_cases.cases():
        _folder().joinpath(f"{case.name}.cubin").write_bytes(case.cubin)
        yield _written(f"triton_{case.name}", _folder() / f"{case.name}.cubin", case.launch_file)


def flash_attention(folder: Path) -> Iterator[Launched]:
    """From PyTorch's four cubins."""
    cubins = {each.name: cubin for cubin in folder.glob("*.cubin") for each in read_cubin(cubin).functions}
    for head_size, tile in attention.KEY_TILES.items():
        for causal in (False, True):
            launch = attention.launch(head_size, causal, batch=2, length=_TRIPS * tile)
            label = f"fa2_d{head_size}{'_causal' * causal}"
            yield _written(label, cubins[str(launch["kernel"])], launch_file_of(launch))


def captured(folder: Path) -> Iterator[Launched]:
    """What `python -m tools.live.vendor` has saved."""
    for cubin in sorted(folder.glob("*/*.cubin")):
        launch_file = cubin.with_suffix(".json")
        yield Launched(cubin.parent.name, cubin, launch_file, read_launches(launch_file)[0].kernel)


def _written(label: str, cubin: Path, text: str) -> Launched:
    (launch_file := _folder() / f"{label}.json").write_text(text)
    return Launched(label, cubin, launch_file, read_launches(launch_file)[0].kernel)


@functools.cache
def _folder() -> Path:
    _FOLDER.mkdir(parents=True, exist_ok=True)
    return _FOLDER
