"""Rewriting every case through the public API. It needs no GPU."""

import itertools
import shutil
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

import sass2mlir
from sass2mlir.garbage import collect_seldom
from sass2mlir.launch.sidecar.mapping import map_launches
from sass2mlir.launch.sidecar.publishing import beside
from sass2mlir.launch.writing import write_launches
from tools.hardware import attention
from tools.launch_files import launch_file_of, with_own_buffers
from tools.retile.cases import GRANTS, Case, Shape
from tools.retile.triton_subjects import FORMS, Form

_GRID = tuple(Shape(batch, 128 << doublings, 8) for batch in (1, 2, 4) for doublings in range(9))
_TRITON_SHAPES = (Shape(8, 1024, 1), Shape(32, 4096, 1))
_RAGGED_SHAPES = (Shape(3, 77, 1), Shape(8, 1000, 1), Shape(32, 4001, 1))
_MUTATED_LENGTH, _RAGGED_LENGTH, _HEADS = 640, 300, 2  # long enough for an induction


class _Subject(NamedTuple):
    case: Case
    cubin: Callable[[], Path]
    launch: Callable[[Shape], dict[str, object]]


def build(folder: Path, glob: str, sources: Path | None, jobs: int) -> bool:
    subjects = [each for each in _subjects(folder, sources) if fnmatchcase(each.case.folder.name, glob)]
    for case, cubin, launch in subjects:
        shutil.rmtree(case.folder, ignore_errors=True)
        case.folder.mkdir(parents=True)
        shutil.copy(cubin(), case.source)
        for shape in case.shapes:
            case.launch_file(shape).write_text(launch_file_of(launch(shape)))
    with ProcessPoolExecutor(jobs, max_tasks_per_child=1) as pool:
        return all([*pool.map(_rewrite, (each.case for each in subjects))])


def to_mutate(sources: Path | None) -> dict[str, tuple[Path, dict[str, object]]]:
    subjects = {}
    for depth, is_causal in itertools.product(attention.ELEMENTS, (True, False)) if sources else ():
        assert sources
        cubin = _flash_cubin(sources, depth, is_causal)
        subjects[cubin.stem] = cubin, attention.launch(depth, is_causal, 1, _MUTATED_LENGTH, _HEADS)
    for name in ("ragged", "soft-cap"):
        length = _RAGGED_LENGTH if FORMS[name].RAGGED else _MUTATED_LENGTH
        subjects[f"triton-{name}"] = FORMS[name].cubin(), FORMS[name].launch(_HEADS, length)
    return subjects


def _flash_cubin(sources: Path, depth: int, is_causal: bool) -> Path:
    return sources / f"{attention.stem_of(depth, is_causal)}.cubin"


def _subjects(folder: Path, sources: Path | None) -> Iterator[_Subject]:
    if sources:
        for is_causal, depth in itertools.product((True, False), attention.ELEMENTS):
            yield _flash(folder, sources, depth, is_causal)
    for name, form in FORMS.items():
        yield _triton(folder / f"triton-{name}", form, _RAGGED_SHAPES if form.RAGGED else _TRITON_SHAPES)
    # Where the source stays, a tiling that is asked for shows what a new kernel would have lost.
    for length in (16, 32, 64):
        form = Form(warps=length // 16, stages=1, ROWS=length, KEYS=length)
        shapes = (Shape(8, length, 1), Shape(8192, length, 1))
        yield _triton(folder / f"short-{length}", form, shapes, "retile{rows=64}")


def _flash(folder: Path, sources: Path, depth: int, is_causal: bool) -> _Subject:
    cubin = _flash_cubin(sources, depth, is_causal)
    case = Case(folder / cubin.stem, depth, attention.ELEMENTS[depth], is_causal, _GRID)
    return _Subject(case, lambda: cubin, lambda shape: attention.launch(depth, is_causal, *shape[:3]))


def _triton(folder: Path, form: Form, shapes: tuple[Shape, ...], passes: str = "retile") -> _Subject:
    base = None if form.NATURAL else 2.0
    case = Case(folder, form.DEPTH, form.element, form.CAUSAL, shapes, form.CAP, base, passes)
    return _Subject(case, form.cubin, lambda shape: form.launch(shape.batch, shape.length))


def _rewrite(case: Case) -> bool:
    collect_seldom()
    start, launches = time.monotonic(), [case.launch(shape) for shape in case.shapes]
    write_launches(launch_file := case.folder / "all.json", with_own_buffers(launches))
    result = sass2mlir.rewrite(
        case.source, case.output, passes=case.passes, numerics=GRANTS, launch=launch_file
    )
    refusals = [line for kernel in result.kernels for line in kernel.refusals]
    print(f"{case.folder.name}: {time.monotonic() - start:.0f} s", *refusals, sep="\n    ", flush=True)
    if sidecar := beside(case.output):
        groups = map_launches(sidecar, launches)
        kernels = ("" if each.is_kept else each.steps[0].launch.kernel for each in groups)
        shapes = (shape._replace(kernel=name) for shape, name in zip(case.shapes, kernels, strict=True))
        case._replace(shapes=tuple(shapes)).write()
    return bool(sidecar) and not refusals
