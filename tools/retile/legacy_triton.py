"""Triton's kernels with mma.sync, as a GPU before Hopper gets them. Compiling needs no GPU."""

import hashlib
import importlib.metadata
import multiprocessing
import os
from collections.abc import Collection, Mapping
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

from tools.toolchain import CACHE, KERNELS
from tools.triton_compiler import compile_for_hopper, triton_function

POINTERS = {"f16": "*fp16", "bf16": "*bf16", "f32": "*fp32", "e4m3": "*fp8e4nv", "e5m2": "*fp8e5"}
SCRATCH = [{"name": f"{name}_scratch", "scalar": "u64", "value": 0} for name in ("global", "profile")]


class Specialization(NamedTuple):
    file: str
    function: str
    signature: Mapping[str, str]
    constants: Mapping[str, object]
    warps: int
    stages: int
    multiples: Collection[str] = ()  # the integers that 16 divides, as it does all pointers

    def cubin(self) -> Path:
        inputs = repr((importlib.metadata.version("triton"), (KERNELS / self.file).read_text(), self))
        digest = hashlib.sha256(inputs.encode()).hexdigest()[:12]
        path = CACHE / "compiled" / f"triton-{self.function}-{digest}.cubin"
        if not path.with_suffix(".shared").exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            # Apart, since Triton and MLIR each bring their own LLVM.
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                pool.submit(self._compile, path).result()
        return path

    def launch(self, grid: list[int], arguments: list[dict[str, object]]) -> dict[str, object]:
        return {
            "kernel": self.function,
            "grid": grid,
            "block": [32 * self.warps, 1, 1],
            "dynamic_shared": int(self.cubin().with_suffix(".shared").read_text()),
            "args": [*arguments, *SCRATCH],
        }

    def _compile(self, path: Path) -> None:
        os.environ["DISABLE_MMA_V3"] = "1"
        function = triton_function(KERNELS / self.file, self.function)
        aligned = [name for name, kind in self.signature.items() if "*" in kind or name in self.multiples]
        kernel = compile_for_hopper(
            function, self.signature, self.constants, aligned, num_warps=self.warps, num_stages=self.stages
        )
        path.write_bytes(kernel.asm["cubin"])
        path.with_suffix(".shared").write_text(str(kernel.metadata.shared))
