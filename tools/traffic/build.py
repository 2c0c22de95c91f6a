"""Rewrites each case into a folder of its own, with the launches that check it and those that time it."""

import itertools
import re
from collections.abc import Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import sass2mlir
from sass2mlir.launch.file import read_launches
from sass2mlir.launch.model import Launch, select
from sass2mlir.launch.writing import write_launches
from tools.hardware.triton_subjects import Spec, by_rows, compiled
from tools.launch_files import launch_file_of, with_own_buffers
from tools.toolchain import CACHE, KERNELS, compile_cubin
from tools.traffic.launches import CHAINS, MASKED, chain, masked_launch, masked_launches, reload_launch

_LONG = 1 << 25  # elements: far more than the L2 cache holds
_TILE, _VECTOR = 4096, 16  # of masked_add, in bytes


class Case(NamedTuple):
    name: str
    source: bytes
    passes: str
    checked: tuple[Launch, ...]
    timed: tuple[Launch, ...] = ()


def build(folder: Path, jobs: int) -> bool:
    cases = list(_cases())
    with ProcessPoolExecutor(jobs) as pool:
        return all(list(pool.map(_build, cases, itertools.repeat(folder))))


def _build(case: Case, folder: Path) -> bool:
    (folder := folder / case.name).mkdir(parents=True, exist_ok=True)
    (folder / "source.cubin").write_bytes(case.source)
    for name, launches in (("checked", case.checked), ("timed", case.timed)):
        if launches:
            write_launches(folder / f"{name}.json", launches)
    kernels = {launch.kernel for launch in case.checked}
    result = sass2mlir.rewrite(
        folder / "source.cubin",
        folder / "output.cubin",
        passes=case.passes,
        kernel=min(kernels) if len(kernels) == 1 else None,
        launch=folder / "checked.json",
        assume_noalias=True,
    )
    statuses = {each.status for each in result.kernels if each.name in kernels}
    print(case.name, *statuses, *{why for each in result.kernels for why in each.refusals}, flush=True)
    return statuses == {"rewritten"}


def _cases() -> Iterator[Case]:
    workloads, masked, reloads, chains = (
        compile_cubin(KERNELS / f"{name}.cu").read_bytes()
        for name in ("workloads", "masked", "reloads", "chains")
    )
    given = read_launches(KERNELS / "workloads.json")
    yield Case(
        "masked_add", workloads, "full-tile", with_own_buffers(_every_edge()), select(given, "masked_add")
    )
    for name in (name for name in MASKED if name != "masked_add"):
        long = masked_launch(name, _LONG + 5, block=256)
        yield Case(name, masked, "full-tile", with_own_buffers(masked_launches(name)), (long,))
    specs = {"triton_swiglu": swiglu(2 * _LONG - 3), "triton_swiglu_by_16": swiglu(2 * _LONG - 16)}
    yield from triton_cases(specs | {"triton_softmax": by_rows("softmax", "f32", 512, 512, {"columns": 512})})
    for name in re.findall(r"^KERNEL\((?!kept_)(\w+)\)", (KERNELS / "reloads.cu").read_text(), re.MULTILINE):
        yield Case(name, reloads, "forward-loads", (reload_launch(name),))
    pair = select(given, "scale_shift") + select(given, "relu")
    yield Case("scale_shift+relu", workloads, "fuse", pair, pair)
    yield Case("scale_shift+relu,dead", workloads, "fuse{dead=y}", pair, pair)
    for text, (length, _, _) in CHAINS.items():
        yield Case(re.sub(r":\w+", "", text).replace(" ", "+"), chains, "fuse{dead=y}", chain(text, length))


def _every_edge() -> Iterator[Launch]:
    for blocks, beyond in itertools.product(range(3), range(-2 * _VECTOR - 1, 2 * _VECTOR + 2)):
        if (length := blocks * _TILE + beyond) >= 0:
            yield masked_launch("masked_add", length, block=_TILE // _VECTOR)
    for starts in itertools.product(range(_VECTOR), repeat=3):
        yield masked_launch("masked_add", 2 * _TILE + 5, starts, block=_TILE // _VECTOR)


def swiglu(count: int) -> Spec:
    """Triton merges its masked accesses itself only if the count is a multiple of 16."""
    buffers = dict.fromkeys(("x", "gate", "y"), ("bf16", count))
    return Spec("swiglu", (-(-count // 1024), 1), buffers, {"count": count}, {"WIDTH": 1024})


def triton_cases(specs: Mapping[str, Spec]) -> Iterator[Case]:
    for name, (cubin, launch) in compiled(specs).items():
        (path := CACHE / f"{name}.json").write_text(launch_file_of(launch))
        yield Case(name, cubin, "full-tile", read_launches(path), read_launches(path))
