"""Run mutants, and compare their output with the original's."""

import tempfile
from pathlib import Path
from zipfile import ZipFile

import numpy as np

from sass2mlir.binary.cubin import Cubin
from sass2mlir.launch.arrays import Array
from sass2mlir.launch.file import read_launches
from sass2mlir.runtime.driver import DriverError, Gpu
from sass2mlir.runtime.memory import Memory
from sass2mlir.runtime.module import load
from sass2mlir.runtime.program import Program
from tools.patching import with_word
from tools.timing.folder import Json
from tools.timing.subjects import OCCUPANCIES


class _Bench:
    """One launch of one kernel, with the original's output."""

    def __init__(self, gpu: Gpu, original: bytes, launch_file: Path) -> None:
        self._gpu, self._launches = gpu, read_launches(launch_file)
        self._memory = Memory(gpu, self._launches)
        self._expected = self._output(original)
        if self.is_wrong(original):
            raise DriverError("two runs of the original differ")

    def is_wrong(self, image: bytes) -> bool:
        return not np.array_equal(self._output(image), self._expected)

    def _output(self, image: bytes) -> Array:
        (stage,) = load(self._gpu, Program("mutant", image, self._launches), self._memory)
        # The first run fetches the code, and a fetch can make up for the cycles that a mutant lacks.
        stage.run()
        self._memory.reset()
        stage.run()
        (output,) = (buffer for buffer in self._memory.buffers if buffer.name == "out")
        return self._memory.read(output).view(np.uint32)


class Trials:
    def __init__(self, gpu: Gpu, archive: ZipFile) -> None:
        self._gpu, self._archive = gpu, archive
        self._subjects: dict[str, tuple[Cubin, dict[str, _Bench]]] = {}

    def mutant(self, job: Json) -> Json:
        """For each occupancy, whether the output was wrong."""
        if job["subject"] not in self._subjects:
            self._subjects[job["subject"]] = self._prepare(job["subject"])
        cubin, benches = self._subjects[job["subject"]]
        (function,) = (function for function in cubin.functions if function.name == job["kernel"])
        image = cubin.assemble([with_word(function, job["offset"], job["word"])])
        return {occupancy: bench.is_wrong(image) for occupancy, bench in benches.items()}

    def _prepare(self, name: str) -> tuple[Cubin, dict[str, _Bench]]:
        cubin = Cubin.parse(self._archive.read(f"{name}.cubin"))
        with tempfile.TemporaryDirectory() as folder:
            files = {o: Path(self._archive.extract(f"{name}.{o}.json", folder)) for o in OCCUPANCIES}
            return cubin, {
                occupancy: _Bench(self._gpu, cubin.data, file) for occupancy, file in files.items()
            }
