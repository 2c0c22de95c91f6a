"""Run built cases on the GPU, and save their whole outputs. It needs no compiler."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from sass2mlir.errors import BadInputError
from sass2mlir.launch.arrays import Array
from sass2mlir.launch.model import POISON, Launch
from sass2mlir.runtime.driver import Gpu
from sass2mlir.runtime.execute import execute
from sass2mlir.runtime.isolation import in_children
from sass2mlir.runtime.memory import Memory
from sass2mlir.runtime.module import load
from sass2mlir.runtime.program import read_programs
from tools.replay.case import CUBIN, LAUNCHES
from tools.replay.recording import DIGEST, GPU, PRINTED

_TIME_LIMIT = 5.0


@dataclass
class _Result:
    arrays: dict[str, Array] = field(default_factory=dict)
    failure: str = ""

    @property
    def has_lost_the_gpu(self) -> bool:
        return bool(self.failure)


class _Inputs(Memory):
    """A case's own arrays take the place of fills."""

    def __init__(self, gpu: Gpu, launches: Sequence[Launch], folder: Path) -> None:
        super().__init__(gpu, launches)
        self._files = {buffer: folder / f"{buffer.name}.npy" for buffer in self.buffers}

    def reset(self, poison: int | None = POISON) -> None:
        super().reset(poison)
        for buffer, file in self._files.items():
            if file.exists():
                self.write(self.address(buffer), np.ascontiguousarray(np.load(file)))


def record(built: Path, outputs: Path) -> bool:
    """One archive for each suite, whose arrays are named `case/buffer`."""
    outputs.mkdir(parents=True, exist_ok=True)
    folders = sorted(cubin.parent for cubin in built.glob(f"*/*/{CUBIN}"))
    suites: dict[str, dict[str, Array]] = {}
    failures = 0
    for folder, result in zip(folders, in_children(_run_all, folders), strict=True):
        named = {f"{folder.name}/{name}": array for name, array in result.arrays.items()}
        suites.setdefault(folder.parent.name, {}).update(named)
        if result.failure:
            print(f"{folder.parent.name}/{folder.name}: {result.failure}")
            failures += 1
    for suite, arrays in suites.items():
        np.savez(outputs / f"{suite}.npz", allow_pickle=False, **arrays)
    print(f"{len(folders) - failures} of {len(folders)} cases ran")
    return not failures


def _run_all(folders: Sequence[Path]) -> Iterator[_Result]:
    with Gpu(_TIME_LIMIT) as gpu:
        for folder in folders:
            try:
                yield _Result(_run(gpu, folder))
            except BadInputError as error:
                yield _Result(failure=str(error))


def _run(gpu: Gpu, folder: Path) -> dict[str, Array]:
    (program,) = read_programs([folder / CUBIN], folder / LAUNCHES)
    memory = _Inputs(gpu, program.launches, folder)
    outcome = execute(load(gpu, program, memory), memory)
    texts = {PRINTED: outcome.printed, DIGEST: (folder / "digest").read_bytes(), GPU: gpu.name.encode()}
    notes = {name: np.frombuffer(text, np.uint8) for name, text in texts.items()}
    return {buffer.name: array for buffer, array in outcome.buffers.items()} | notes
