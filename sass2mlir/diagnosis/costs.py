"""What the variants of one input cost: by their code, on the emulator, or on the GPU."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from sass2mlir.binary.cubin import Cubin
from sass2mlir.binary.function import Function
from sass2mlir.errors import BadInputError
from sass2mlir.isa.codec import decode
from sass2mlir.isa.control import SCOREBOARDS, control_of
from sass2mlir.isa.operation import WORD_BYTES
from sass2mlir.isa.timing.distances import cycles_of
from sass2mlir.isa.timing.measured import typical_latency
from sass2mlir.kernel.load import words_of
from sass2mlir.machine.errors import EmulationError
from sass2mlir.pipeline.outcomes import TIME_LIMIT, difference_in
from sass2mlir.pipeline.programs import programs_in
from sass2mlir.pipeline.selection import choose
from sass2mlir.profile.model import KernelProfile
from sass2mlir.profile.profiling import profile_code, profile_launches

_SAMPLED_BLOCKS, _ROUNDS = 8, 21


class Cost(NamedTuple):
    instructions: int  # that can be reached
    registers: int  # of the kernel that has most
    cycles: int  # an estimate, summed over the warps
    executed: int | None = None  # warp instructions
    milliseconds: float | None = None
    spread: float | None = None
    difference: str | None = None  # of its outputs from the first variant's

    @property
    def figure(self) -> float:
        return self.cycles if self.milliseconds is None else self.milliseconds


def has_a_gpu() -> bool:
    from sass2mlir.runtime.driver import Gpu

    try:
        with Gpu(TIME_LIMIT):
            return True
    except BadInputError:
        return False


def static_cost(path: Path, glob: str | None) -> Cost:
    """Each instruction counts once."""
    selection = choose(path, glob)
    costs = [
        _cost(profile_code(replace(selection, parts=(part,))), part.functions()) for part in selection.parts
    ]
    instructions, registers, cycles, *_ = zip(*costs, strict=True)
    return Cost(sum(instructions), max(registers), sum(cycles))


def emulated_cost(path: Path, launch: Path, glob: str) -> Cost:
    (program,) = programs_in([path], launch, glob)
    try:
        return _cost(profile_launches(program, _SAMPLED_BLOCKS, None), Cubin.parse(program.image).functions)
    except EmulationError as error:
        raise BadInputError(f"on the emulator: {error}") from None


def timed_costs(paths: Sequence[Path], launch: Path, glob: str, tolerance: float | None) -> list[Cost]:
    """All in one run, as `bench` times them."""
    from sass2mlir.runtime.bench import benchmark

    programs = programs_in(paths, launch, glob)
    result, costs = benchmark(programs, _ROUNDS, False, TIME_LIMIT, lambda _: None), []
    for number, program in enumerate(programs):
        cubin, samples = Cubin.parse(program.image), [each.samples[number] for each in result.timings]
        launched = choose(cubin).only({step.launch.kernel for step in program.steps})
        time = sum(each.median for each in samples)
        costs.append(
            _cost(profile_code(launched), cubin.functions)._replace(
                executed=None,
                milliseconds=time,
                spread=sum(each.spread * each.median for each in samples) / time,
                difference=difference_in(result.comparisons[number - 1], tolerance) if number else None,
            )
        )
    return costs


def _cost(profiles: Iterable[KernelProfile], functions: Iterable[Function]) -> Cost:
    profiles, named = list(profiles), {each.name: each for each in functions}
    sizes = {each.name: sum(block.end - block.start for block in each.blocks) for each in profiles}
    registers = max((each.registers for each in profiles), default=0)
    cycles = sum(_cycles(each, named) for each in profiles)
    return Cost(sum(sizes.values()), registers, cycles, sum(each.totals.counts.warps for each in profiles))


def _cycles(profile: KernelProfile, functions: Mapping[str, Function]) -> int:
    """Of each warp as if it ran alone. An instruction takes what it would in one pass through the code."""
    words = {name: words_of(functions[name]) for name in {each.function for each in profile.instructions}}
    total, clock, ready = 0, 0, [0] * SCOREBOARDS
    for each in (each for each in profile.instructions if each.counts.warps):
        word = words[each.function][each.offset // WORD_BYTES]
        control, latency = control_of(word), typical_latency(decode(word))
        issue = max([clock, *(time for board, time in enumerate(ready) if control.wait >> board & 1)])
        for board, cycles in (
            (control.read_scoreboard, latency.read),
            (control.write_scoreboard, latency.write),
        ):
            if board is not None:
                ready[board] = max(ready[board], issue + cycles)
        total += each.counts.warps * (issue + cycles_of(control) - clock) + each.bank_cycles
        clock = issue + cycles_of(control)
    return total
