"""The cases: each a source at one shape, with the variants that it is rewritten to."""

import itertools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from tools.gemm.sources import Shape, Source

SIX_SHAPES = tuple(
    Shape(*each)
    for each in (
        (4096, 4096, 4096),
        (3840, 4096, 2048),
        (1536, 1536, 8192),
        (128, 4096, 16384),
        (512, 512, 32768),
        (128, 128, 65536),
    )
)
DISPATCHED, DATA_PARALLEL, STREAM_K = (
    "retile",
    "retile{scheduler=data-parallel}",
    "retile{scheduler=stream-k}",
)
# Both schedules in the source's own tile, so that only the schedule differs.
WHOLE_TILES, SHARED_TILES = (
    f"retile{{rows=128 columns=128 scheduler={each}}}" for each in ("data-parallel", "stream-k")
)
_REDUCTIONS = tuple(f"retile{{reduction={each}}}" for each in ("atomic", "linear", "tree"))
_SQUARE, _SMALL_M, _RAGGED = Shape(1536, 1536, 1536), Shape(128, 4096, 16384), Shape(1008, 1136, 2000)
_FACTORS = (*itertools.product(("f16", "bf16"), ("kk", "kn", "mk", "mn")), ("e4m3", "kk"), ("e5m2", "kk"))


class Case(NamedTuple):
    name: str
    source: Source
    shape: Shape
    passes: tuple[str, ...]


class Rewrite(NamedTuple):
    passes: str
    tiling: str
    tiles: list[tuple[list[int], list[int], list[int]]]  # a few, each with its rows, its columns and its cuts

    @property
    def is_atomic(self) -> bool:
        return "atomic" in self.tiling


def all_cases() -> Iterator[Case]:
    for shape in SIX_SHAPES:
        yield Case(
            f"speed-{shape}",
            Source("plain"),
            shape,
            (DISPATCHED, DATA_PARALLEL, STREAM_K, WHOLE_TILES, SHARED_TILES),
        )
    for (element, layout), shape in itertools.product(_FACTORS, (_SQUARE, _SMALL_M, _RAGGED)):
        source = Source(element=element, layout=layout, is_masked=shape is _RAGGED)
        yield Case(f"right-{element}-{layout}-{shape}", source, shape, _REDUCTIONS)
    for epilogue, element in (("gelu", "bf16"), ("silu", "f16"), ("residual", "f16")):
        source = Source(element=element, layout="kn", is_masked=True, epilogue=epilogue)
        yield Case(f"epilogue-{epilogue}", source, _RAGGED, (DISPATCHED, STREAM_K))
    yield Case("epilogue-f32", Source(epilogue="scale", output="f32"), _SQUARE, _REDUCTIONS)
    yield Case("cuda-relu", Source("cuda", layout="kn", epilogue="relu"), _RAGGED, (DISPATCHED, STREAM_K))
    yield Case("cuda-plain", Source("cuda", "bf16", "mk"), _SMALL_M, _REDUCTIONS)
    for shape in (Shape(128, 128, 64), Shape(128, 128, 256), Shape(8192, 8192, 64)):
        yield Case(f"short-{shape}", Source("plain"), shape, (DISPATCHED,))
    # Where the source stays, a variant that is asked for shows what a new kernel would have done.
    yield Case(
        "short-32", Source("plain", tile=Shape(128, 128, 32)), Shape(8192, 8192, 32), ("retile{rows=128}",)
    )


def write_rewrites(folder: Path, rewrites: list[Rewrite]) -> None:
    (folder / "rewrites.json").write_text(json.dumps(rewrites))


def read_rewrites(folder: Path) -> dict[Path, Rewrite]:
    """By their cubins."""
    found = json.loads((folder / "rewrites.json").read_text())
    return {cubin_of(folder, number): Rewrite(*each) for number, each in enumerate(found)}


def cubin_of(folder: Path, number: int) -> Path:
    return folder / f"retiled{number}.cubin"
