"""A profile as plain data. The fields are also the keys of its JSON, so their names are public.

Cycles are those of one warp scheduler, summed over all warps. They are always estimates.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

from sass2mlir.launch.model import Dimensions


class Basis(StrEnum):
    """Where a kernel's counts come from."""

    STATIC = "static"  # each instruction once, by one whole warp
    EMULATED = "emulated"  # the whole grid ran
    SAMPLED = "sampled"  # some blocks ran, and their counts are scaled to the grid
    MEASURED = "measured"  # Nsight Compute's


@dataclass(frozen=True, slots=True)
class Traffic:
    """Wavefronts of shared memory, or sectors of global memory."""

    requests: int  # one for each warp that makes the access
    actual: int
    ideal: int

    @property
    def excess(self) -> int:
        return self.actual - self.ideal


@dataclass(frozen=True, slots=True)
class Counts:
    warps: int = 0  # warp instructions, whether or not a guard holds
    lanes: int = 0  # the threads in those
    enabled: int = 0  # and the ones among them whose guard holds
    wavefronts: Traffic | None = None  # None if there is no such access, or its addresses are not known
    sectors: Traffic | None = None


@dataclass(frozen=True, slots=True)
class Measured:
    """By Nsight Compute. Of several launches, counts are the mean and samples the sum."""

    counts: Counts | None  # None if the export has samples alone
    samples: int
    stalls: Mapping[str, int]  # samples by reason, the most first


@dataclass(frozen=True, slots=True)
class SourceLine:
    file: str
    line: int


@dataclass(frozen=True, slots=True)
class Instruction:
    function: str  # the kernel, or a callee in another section
    offset: int
    text: str
    source: SourceLine | None
    counts: Counts
    pipes: Mapping[str, int]  # the cycles that all its executions keep each pipe busy
    bank_cycles: int  # those of `issue` that are lost at the register banks
    is_spill: bool
    measured: Measured | None


@dataclass(frozen=True, slots=True)
class Totals:
    """Over some instructions."""

    instructions: int
    counts: Counts
    pipes: Mapping[str, int]  # the busiest first
    bound: str | None  # that one
    bank_cycles: int
    spills: int  # warp instructions
    measured: Measured | None


@dataclass(frozen=True, slots=True)
class Block:
    start: int  # `start` and `end` slice the kernel's instructions
    end: int
    depth: int  # in loops
    totals: Totals


@dataclass(frozen=True, slots=True)
class Loop:
    header: int  # `header` and `blocks` index the kernel's blocks
    blocks: tuple[int, ...]  # with those of its inner loops, but not of its callees
    depth: int  # 1 for an outermost one
    totals: Totals


@dataclass(frozen=True, slots=True)
class Line:
    source: SourceLine
    totals: Totals


@dataclass(frozen=True, slots=True)
class Spills:
    """Bytes. The first two are as `ptxas -v` gives them, and the others are over all threads."""

    stores: int
    loads: int
    stored: int | None  # None in a static profile
    loaded: int | None


@dataclass(frozen=True, slots=True)
class Run:
    """One launch on the emulator."""

    grid: Dimensions
    block: Dimensions
    emulated_blocks: int
    # An earlier launch with one of its buffers was sampled, and may have left it unfilled.
    follows_sample: bool


@dataclass(frozen=True, slots=True)
class KernelProfile:
    name: str
    member: str | None  # of a container
    basis: Basis
    run: Run | None
    measured_launches: int  # of the export
    registers: int
    stack: int
    spills: Spills | None  # None if there is a stack, and the compiler may not have marked them
    totals: Totals
    blocks: tuple[Block, ...]  # those that control can reach, in the order of the code
    loops: tuple[Loop, ...]  # each before its inner ones
    lines: tuple[Line, ...]
    instructions: tuple[Instruction, ...]
    notes: tuple[str, ...]  # what could not be worked out
