"""A mutant of a source must be refused, or be replaced by a kernel that computes what the mutant does."""

import itertools
import random
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np

import sass2mlir
from sass2mlir.binary.cubin import Cubin, read_cubin
from sass2mlir.equiv.findings import Build
from sass2mlir.garbage import collect_seldom
from sass2mlir.ir.tiles.lower import lower_programs
from sass2mlir.kernel.load import decode_kernel
from sass2mlir.launch.arrays import Array, bits
from sass2mlir.launch.contents import initial_contents
from sass2mlir.launch.file import read_launches
from sass2mlir.launch.model import Buffer, Launch
from sass2mlir.launch.sidecar.mapping import map_launches
from sass2mlir.launch.sidecar.reading import parse_sidecar
from sass2mlir.launch.sidecar.values import address_at
from sass2mlir.machine.steps import emulate_steps
from sass2mlir.tiles.program import Gemm, Program, View
from sass2mlir.tiles.recovery import recover
from sass2mlir.tiles.reference import attention, gemm
from sass2mlir.tiles.reference.memory import decoded, matrices
from tools.launch_files import launch_file_of
from tools.mutation import FAULTS, Mutation, Subject
from tools.retile.cases import GRANTS

Subjects: TypeAlias = Mapping[str, tuple[Path, dict[str, object]]]  # each cubin with its launch


class Fate(StrEnum):
    REFUSED = "refused"
    FOLLOWED = "followed"
    WRONG = "WRONG"


class Result(NamedTuple):
    fate: Fate
    is_visible: bool  # whether it is beyond the error bound of the source's own program
    text: str


def campaign(subjects: Subjects, count: int, seed: int, jobs: int) -> bool:
    with ProcessPoolExecutor(jobs, max_tasks_per_child=1) as pool:
        tallies = {name: pool.submit(_tally, *each, count, seed) for name, each in subjects.items()}
        total = sum((each.result() for each in tallies.values()), Counter[tuple[Fate, bool]]())
    for name, tally in (*((name, each.result()) for name, each in tallies.items()), ("all", total)):
        fates = (f"{tally[f, True] + tally[f, False]} {f} ({tally[f, True]} visible)" for f in Fate)
        print(f"{name}: {', '.join(fates)}")
    return not total[Fate.WRONG, True] + total[Fate.WRONG, False]


def _tally(cubin: Path, launch: dict[str, object], count: int, seed: int) -> Counter[tuple[Fate, bool]]:
    collect_seldom()
    tally = Counter[tuple[Fate, bool]]()
    with tempfile.TemporaryDirectory() as folder:
        (launch_file := Path(folder, "launch.json")).write_text(launch_file_of(launch))
        for fate, is_visible, text in itertools.islice(results(cubin, launch_file, seed), count):
            print(f"{fate:8} {'visible' if is_visible else 'slight ':7} {text}", flush=True)
            tally[fate, is_visible] += 1
    return tally


def results(source: Path, launch_file: Path, seed: int) -> Iterator[Result]:
    """Endless."""
    cubin, (launch,), rng = read_cubin(source), read_launches(launch_file), random.Random(seed)
    function = next(each for each in cubin.functions if each.name == launch.kernel)
    subject, program = (
        Subject(Build(cubin, function), launch),
        recover(decode_kernel(function), launch).program,
    )
    for fault in itertools.cycle(FAULTS):
        if mutation := subject.mutation(fault, rng):
            fate, reason = _fate(cubin, mutation, launch, launch_file)
            is_visible = not computes(program, launch, mutation.outputs)
            yield Result(fate, is_visible, f"{mutation.edit}: {reason}")


def _fate(source: Cubin, mutation: Mutation, launch: Launch, launch_file: Path) -> tuple[Fate, str]:
    image = source.assemble([mutation.build.function])
    # With an option given, a mutant that has become too small to gain is rewritten all the same.
    result = sass2mlir.rewrite(image, passes="retile{rows=64}", numerics=GRANTS, launch=launch_file)
    if not (result.sidecar and result.image):
        return Fate.REFUSED, next(line for kernel in result.kernels for line in kernel.refusals)
    steps = (step for kernel in result.report["kernels"] for step in kernel["passes"])
    recovery = next(step["recovery"] for step in steps if "recovery" in step)
    ((_, program, _),) = lower_programs(recovery["program"])
    (mapped,) = map_launches(parse_sidecar(result.sidecar), [launch])
    outputs = emulate_steps(Cubin.parse(result.image), [launch], mapped.steps)
    is_right = all(computes(program, launch, each) for each in (mutation.outputs, outputs))
    rests = (_without_outputs(program, launch, each) for each in (mutation.outputs, outputs))
    is_right = is_right and all(map(np.array_equal, *rests))
    return Fate.FOLLOWED if is_right else Fate.WRONG, recovery["summary"]


def _stored(view: View, program: Program, launch: Launch, buffers: Mapping[Buffer, Array]) -> Array:
    buffer, start = address_at([launch], view.pointer)
    return matrices(view, program.batch, buffers[buffer].view(np.uint8)[start:])


def computes(program: Program, launch: Launch, buffers: Mapping[Buffer, Array]) -> bool:
    def read(view: View, memory: Mapping[Buffer, Array]) -> Array:
        return decoded(view.element, _stored(view, program, launch, memory))

    before = {buffer: initial_contents(buffer) for buffer in launch.buffers}
    operands = [read(view, before) for view in program.operands]
    with np.errstate(all="ignore"):
        expected = (
            gemm.reference(program, operands)
            if isinstance(program, Gemm)
            else attention.reference(program, *operands)
        )
        pairs = zip((read(each.view, buffers) for each in program.outputs), expected, strict=True)
        return all(
            ((found == value) | (abs(found - value) <= error)).all() for found, (value, error, _) in pairs
        )


def _without_outputs(program: Program, launch: Launch, buffers: Mapping[Buffer, Array]) -> list[Array]:
    copies = {buffer: buffers[buffer].copy() for buffer in launch.buffers}
    for output in program.outputs:
        _stored(output.view, program, launch, copies)[...] = 0
    return [*map(bits, copies.values())]
