"""Rewriting every case through the public API. It needs no GPU."""

import functools
import shutil
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import sass2mlir
from sass2mlir.garbage import collect_seldom
from sass2mlir.ir.tiles.lower import lower_programs
from sass2mlir.tiles.generation.gemm import Tiling, splits_of
from sass2mlir.tiles.program import Gemm
from tools.gemm.cases import Case, Rewrite, cubin_of, write_rewrites
from tools.gemm.sources import Shape, Source
from tools.launch_files import launch_file_of
from tools.retile.cases import GRANTS


def build(folder: Path, cases: Sequence[Case], more: Sequence[str], jobs: int) -> bool:
    """Each is also rewritten with the passes in `more`."""
    for name, source, shape, _ in cases:
        shutil.rmtree(folder / name, ignore_errors=True)
        (folder / name).mkdir(parents=True)
        shutil.copy(source.cubin(), folder / name / "source.cubin")
        (folder / name / "launch.json").write_text(launch_file_of(source.launch(shape)))
    with ProcessPoolExecutor(jobs, max_tasks_per_child=1) as pool:
        return all([*pool.map(functools.partial(_rewrite, folder, more), cases)])


def to_mutate() -> dict[str, tuple[Path, dict[str, object]]]:
    small = Shape(64, 64, 32)
    sources = {
        "plain": (Source("plain"), Shape(128, 256, 1024)),
        "masked": (
            Source(element="bf16", layout="mn", is_masked=True, epilogue="residual", tile=small),
            Shape(64, 80, 528),
        ),
        "cuda": (Source("cuda", layout="kn", epilogue="relu", warps=2), Shape(40, 72, 520)),
    }
    return {name: (source.cubin(), source.launch(shape)) for name, (source, shape) in sources.items()}


def _rewrite(root: Path, more: Sequence[str], case: Case) -> bool:
    collect_seldom()
    folder, rewrites, is_whole = root / case.name, list[Rewrite](), True
    for passes in (*case.passes, *more):
        start, output = time.monotonic(), cubin_of(folder, len(rewrites))
        result = sass2mlir.rewrite(
            folder / "source.cubin", output, passes=passes, numerics=GRANTS, launch=folder / "launch.json"
        )
        ((step,),) = (kernel["passes"] for kernel in result.report["kernels"])
        if step["status"] == "rewritten":
            rewrites.append(_described(passes, step))
        is_whole &= step["status"] == "rewritten"
        outcome = step.get("reason") or rewrites[-1].tiling
        print(f"{case.name} {passes}: {outcome}, in {time.monotonic() - start:.0f} s", flush=True)
    write_rewrites(folder, rewrites)
    return is_whole


def _described(passes: str, step: dict[str, Any]) -> Rewrite:
    ((_, program, _),) = lower_programs(step["recovery"]["program"])
    tiling = Tiling(**step["replacement"]["tiling"])
    assert isinstance(program, Gemm)
    splits = splits_of(program, tiling)
    sampled = max(splits, key=lambda each: len(each.cuts)), splits[len(splits) // 2], splits[-1]
    tiles = [([s.rows.start, s.rows.stop], [s.columns.start, s.columns.stop], list(s.cuts)) for s in sampled]
    return Rewrite(passes, str(tiling), tiles)
