"""A cubin with its launches and inputs, and the folder in which it travels to the GPU."""

import hashlib
import json
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from sass2mlir.binary.cubin import Cubin
from sass2mlir.launch.arrays import Array
from sass2mlir.launch.file import read_launches
from sass2mlir.launch.model import Launch

CUBIN, LAUNCHES = "kernels.cubin", "launches.json"


@dataclass(frozen=True)
class Case:
    name: str
    cubin: bytes = field(repr=False)
    launch_file: str = field(repr=False)  # its text
    # What replaces a buffer's fill, by name.
    contents: Mapping[str, Array] = field(default_factory=dict, repr=False)
    # For buffers that need not be identical: the largest difference, as a share of the largest magnitude.
    tolerances: Mapping[str, float] = field(default_factory=dict)

    @property
    def launches(self) -> tuple[Launch, ...]:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, LAUNCHES).write_text(self.launch_file)
            return read_launches(Path(folder, LAUNCHES))

    @property
    def digest(self) -> str:
        """Of what decides the outputs. Debug information, which holds paths, is left out."""
        code = (function.text for function in Cubin.parse(self.cubin).functions)
        inputs = (self.contents[name].tobytes() for name in sorted(self.contents))
        return digest_of(b"".join((*code, json.dumps(json.loads(self.launch_file)).encode(), *inputs)))

    def write(self, folder: Path) -> None:
        folder.mkdir(parents=True)
        (folder / CUBIN).write_bytes(self.cubin)
        (folder / LAUNCHES).write_text(self.launch_file)
        for name, array in self.contents.items():
            np.save(folder / f"{name}.npy", array)
        (folder / "digest").write_text(self.digest)


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]
