"""Compile the subjects and rewrite them. A case is built again only if its inputs or our sources changed."""

import hashlib
import importlib.util
import itertools
import shutil
import time
from collections.abc import Iterator
from concurrent.futures import as_completed
from pathlib import Path
from typing import NamedTuple

from sass2mlir.binary.cubin import read_cubin
from sass2mlir.errors import BadInputError
from sass2mlir.garbage import collect_seldom
from sass2mlir.ir.passes import Pass
from sass2mlir.isa.operation import WORD_BYTES
from sass2mlir.launch.file import read_launches
from sass2mlir.pipeline.candidates import Search, pursue
from sass2mlir.pipeline.registry import parse_passes
from sass2mlir.pipeline.workers import worker_pool
from sass2mlir.runtime.program import read_programs
from sass2mlir.tuning.catalogue import Catalogue
from sass2mlir.tuning.folder import read_catalogue, write_catalogue
from tools.command import sass2mlir
from tools.hardware import mutants, subjects
from tools.hardware.manifest import (
    CHECKS,
    ORIGINAL,
    RECOMPILED,
    REWRITES,
    Case,
    choose,
    read_manifest,
    sources_hash,
    write_manifest,
)
from tools.hardware.vacuity import refusals
from tools.timing.build import build as build_stages

# Every kernel gets the first recipes. The others follow with one seed after another.
_FIRST = (
    "resched",
    "shuffle",
    "rename",
    "rename,shuffle",
    "serialize",
    "schedule",
    "regalloc",
    "regalloc,schedule",
)
_SEEDED = (
    "shuffle{@}",
    "rename{@}",
    "shuffle{@},rename{@}",
    "rename{@},schedule",
    "rename{@},shuffle{@},resched",
)
_SMALL = 160  # instructions; a kernel that is larger gets fewer variants in proportion


class Effort(NamedTuple):
    variants: int
    candidates: int


def build(folder: Path, globs: str, attention: Path | None, effort: Effort, jobs: int) -> bool:
    found = {Case(subject.check, folder / subject.name): subject for subject in _gather(attention)}
    chosen = choose(list(found), globs)
    stamps = {case: _stamp(found[case], effort) for case in chosen}
    due = [case for case in chosen if not (case.stamp.is_file() and case.stamp.read_text() == stamps[case])]
    _list_cases(folder, chosen)
    due.sort(key=lambda case: (case.check == "tune", CHECKS.index(case.check), len(found[case].cubin)))
    with worker_pool(max(jobs, 1)) as pool:  # the longest first
        started = [pool.submit(build_case, case, found[case], effort, stamps[case]) for case in reversed(due)]
        for job in as_completed(started):
            print(*job.result(), sep="\n", flush=True)
    built = sum(case.stamp.is_file() for case in chosen)
    size = sum(path.stat().st_size for path in folder.rglob("*")) / 2**20
    print(f"{built} of {len(chosen)} cases are built ({len(due)} were due); {folder} takes {size:.0f} MiB")
    return built == len(chosen)


def _gather(attention: Path | None) -> Iterator[subjects.Subject]:
    yield from subjects.bundled()
    yield subjects.mutants()
    if attention:
        yield from subjects.flash_attention(attention)
    if importlib.util.find_spec("triton"):
        yield from subjects.triton_kernels()


def _list_cases(folder: Path, chosen: list[Case]) -> None:
    """Those of earlier builds stay."""
    folder.mkdir(parents=True, exist_ok=True)
    cases = [*(read_manifest(folder)[0] if (folder / "manifest.json").exists() else ()), *chosen]
    needs = {
        "fa2": "FlashAttention-2, left out by --only or for want of --attention",
        "triton": "Triton's kernels, left out by --only or for want of triton",
    }
    write_manifest(
        folder, cases, (what for key, what in needs.items() if all(key not in c.name for c in cases))
    )


def _stamp(subject: subjects.Subject, effort: Effort) -> str:
    amount = {"variants": effort.variants, "tune": effort.candidates}.get(subject.check)
    inputs = repr((subject, amount, REWRITES.get(subject.check), _FIRST, _SEEDED, _SMALL))
    return f"{sources_hash()} {hashlib.sha256(inputs.encode()).hexdigest()}"


def build_case(case: Case, subject: subjects.Subject, effort: Effort, stamp: str) -> list[str]:
    """Returns lines to print. Nothing of an earlier build survives to be tested in a failed one's place."""
    collect_seldom()
    start = time.monotonic()
    shutil.rmtree(case.folder, ignore_errors=True)
    case.folder.mkdir(parents=True)
    try:
        notes = _fill(case, subject, effort)
    except BadInputError as error:
        return [f"{case.name}: FAILED: {error}"]
    case.stamp.write_text(stamp)
    return [f"{case.name}: {time.monotonic() - start:.1f} s", *(f"    {note}" for note in notes)]


def _fill(case: Case, subject: subjects.Subject, effort: Effort) -> list[str]:
    if case.check == "mutants":
        build_stages(case.folder, [mutants.STAGE])
        return []
    case.launch_file.write_text(subject.launch_file)
    case.cubin(ORIGINAL).write_bytes(subject.cubin)
    if subject.recompiled:
        case.cubin(RECOMPILED).write_bytes(subject.recompiled)
    return _rewrite(case) if case.check in REWRITES else _make_catalogue(case, effort)


def _rewrite(case: Case) -> list[str]:
    first, *others = read_launches(case.launch_file)
    for name, options in REWRITES[case.check].items():
        files = (case.cubin(ORIGINAL), "-o", case.cubin(name), "--report", case.report(name))
        sass2mlir("rewrite", *files, *options, "--kernel", "*" if others else first.kernel)
    return [refusal for name in REWRITES[case.check] for refusal in refusals(case, name)]


def _make_catalogue(case: Case, effort: Effort) -> list[str]:
    if case.check == "tune":
        options = ("--build-only", case.catalogue, "--candidates", effort.candidates)
        sass2mlir("tune", case.cubin(ORIGINAL), "--launch", case.launch_file, *options)
    else:
        _make_variants(case, effort.variants if case.check == "variants" else 0)
    entries = read_catalogue(case.catalogue, case.cubin(ORIGINAL).read_bytes()).entries
    made, refused = (
        sum(len(getattr(entry, what)) for entry in entries) for what in ("candidates", "refusals")
    )
    firsts = (f"{e.kernel[:32]}, {passes}: {why}" for e in entries for passes, why in e.refusals[:1])
    return [f"{made} made, {refused} refused", *firsts]


def _make_variants(case: Case, most: int) -> None:
    (program,) = read_programs([case.cubin(ORIGINAL)], case.launch_file)
    functions = {function.name: function for function in read_cubin(case.cubin(ORIGINAL)).functions}
    streams = {}
    for kernel, blocks in program.blocks.items():
        count = min(most, most * _SMALL * WORD_BYTES // len(functions[kernel].text))
        streams[Search(functions[kernel], blocks, max(count, len(_FIRST)))] = map(_edits, _recipes())
    for _ in pursue(streams):
        pass
    write_catalogue(case.catalogue, Catalogue((), tuple(search.entry() for search in streams)), program.image)


def _edits(recipe: str) -> tuple[Pass, ...]:
    return tuple(step for step in parse_passes(recipe) if isinstance(step, Pass))


def _recipes() -> Iterator[str]:
    yield from _FIRST
    for seed, recipe in enumerate(itertools.cycle(_SEEDED), 1):
        yield recipe.replace("@", f"seed={seed}")
