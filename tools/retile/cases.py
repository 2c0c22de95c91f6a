"""A built folder: for each case a source, its rewrite, and what its launches should compute."""

import json
from pathlib import Path
from typing import NamedTuple

from sass2mlir.launch.file import read_launches
from sass2mlir.launch.model import Launch

GRANTS = "reassociate,contract,ftz"


class Shape(NamedTuple):
    """Its tensors are [batch, length, heads, depth], and its log-sum-exp is [batch, heads, length]."""

    batch: int
    length: int
    heads: int
    kernel: str = ""  # that is launched in the source's place, if one is

    def __str__(self) -> str:
        return f"{self.batch} x {self.length} x {self.heads}"


class Case(NamedTuple):
    folder: Path
    depth: int
    element: str
    is_causal: bool
    shapes: tuple[Shape, ...]
    cap: float = 0.0
    log_base: float | None = None  # of the log-sum-exp, unless it is e
    passes: str = "retile"

    @property
    def source(self) -> Path:
        return self.folder / "source.cubin"

    @property
    def output(self) -> Path:
        return self.folder / "retiled.cubin"

    def launch_file(self, shape: Shape) -> Path:
        return self.folder / f"{shape.batch}x{shape.length}x{shape.heads}.json"

    def launch(self, shape: Shape) -> Launch:
        return read_launches(self.launch_file(shape))[0]

    def write(self) -> None:
        (self.folder / "case.json").write_text(json.dumps(self[1:]))


def read_cases(folder: Path, glob: str) -> list[Case]:
    cases = (Case(path.parent, *json.loads(path.read_text())) for path in folder.glob(f"{glob}/case.json"))
    return sorted(case._replace(shapes=tuple(Shape(*each) for each in case.shapes)) for case in cases)
