"""One kernel's profile, from its code and from whatever counts there are."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from sass2mlir.binary.attributes import Id, entries
from sass2mlir.binary.cubin import Cubin
from sass2mlir.binary.function import Function
from sass2mlir.binary.resources import kernel_resources
from sass2mlir.isa.operation import WORD_BYTES, register
from sass2mlir.isa.registers import PT
from sass2mlir.isa.render import render_all
from sass2mlir.kernel.load import decode_kernel, words_of
from sass2mlir.kernel.model import Kernel
from sass2mlir.machine.instructions.transfers import size_of
from sass2mlir.machine.threads import WARP
from sass2mlir.pipeline.names import counted
from sass2mlir.pipeline.spills import spills_of
from sass2mlir.profile.costs import bank_delays, enabled_warps, pipe_cycles
from sass2mlir.profile.counting import Execution
from sass2mlir.profile.layout import Layout, layout_of, source_lines
from sass2mlir.profile.matching import Recording
from sass2mlir.profile.model import (
    Basis,
    Block,
    Counts,
    Instruction,
    KernelProfile,
    Line,
    Loop,
    Measured,
    SourceLine,
    Spills,
)
from sass2mlir.profile.totals import totals_of

_ONCE, _SKIPPED, _NEVER = Counts(1, WARP, WARP), Counts(1, WARP, 0), Counts()
_FALSE = register(PT, "!")
_SPILLING = ("STL", "LDL")


class _Section(NamedTuple):
    """The kernel's own code, or that of a function that it has called."""

    kernel: Kernel
    layout: Layout
    instructions: list[Instruction]


class Builder:
    """For the kernels of one cubin."""

    def __init__(self, cubin: Cubin, member: str | None = None) -> None:
        self._data, self._member = cubin.data, member
        resources = kernel_resources(cubin.data)
        self._stacks = {each.name: each.stack for each in resources}
        self._spills = spills_of(cubin.data, resources)

    def profile(
        self, function: Function, execution: Execution | None = None, recording: Recording | None = None
    ) -> KernelProfile:
        measures = recording.measures if recording else {}
        measured = {offset: each.counts for offset, each in measures.items() if each.counts}
        counts = execution.counts if execution else {function: measured}
        sections = [
            self._section(each, own, measures if each is function else {}) for each, own in counts.items()
        ]
        instructions = [each for section in sections for each in section.instructions]
        blocks, loops = _structure(sections)
        basis = _basis(execution, bool(measured))
        return KernelProfile(
            function.name,
            self._member,
            basis,
            execution.run if execution else None,
            recording.launches if recording else 0,
            function.register_count,
            self._stacks.get(function.name, 0),
            self._spilled(function, sections, basis),
            totals_of(instructions),
            tuple(blocks),
            tuple(loops),
            _lines(instructions),
            tuple(instructions),
            tuple(_notes(sections, recording)),
        )

    def _section(
        self, function: Function, counts: Mapping[int, Counts], measures: Mapping[int, Measured]
    ) -> _Section:
        """With no counts, each instruction that control can reach runs once."""
        kernel, texts = decode_kernel(function), render_all(words_of(function))
        layout, marked = layout_of(kernel), {offset for _, offset in entries(function, Id.ANNOTATIONS)}
        counts = counts or _once(kernel, layout)
        sources, delays = source_lines(self._data, function), bank_delays(kernel.instructions)
        instructions = []
        for (offset, text), (operation, *_), source, delay in zip(
            texts, kernel.instructions, sources, delays, strict=True
        ):
            own = counts.get(offset, _NEVER)
            lost, is_spill = delay * enabled_warps(own), offset in marked and operation.opcode in _SPILLING
            pipes = pipe_cycles(operation, own, lost)
            instructions.append(
                Instruction(
                    function.name, offset, text, source, own, pipes, lost, is_spill, measures.get(offset)
                )
            )
        return _Section(kernel, layout, instructions)

    def _spilled(self, function: Function, sections: Sequence[_Section], basis: Basis) -> Spills | None:
        static, moved = Counter[str](), Counter[str]()
        if self._spills.get(function.name, ()) is None:
            return None
        for section in sections:
            for (operation, *_), each in zip(section.kernel.instructions, section.instructions, strict=True):
                if each.is_spill:
                    static[operation.opcode] += size_of(operation)[0]
                    moved[operation.opcode] += size_of(operation)[0] * each.counts.enabled
        stored, loaded = (None if basis is Basis.STATIC else moved[opcode] for opcode in _SPILLING)
        return Spills(static["STL"], static["LDL"], stored, loaded)


def _once(kernel: Kernel, layout: Layout) -> dict[int, Counts]:
    return {
        index * WORD_BYTES: _SKIPPED if kernel.instructions[index].operation.guard == _FALSE else _ONCE
        for start, end, _ in layout.spans
        for index in range(start, end)
    }


def _basis(execution: Execution | None, is_measured: bool) -> Basis:
    if execution:
        return (
            Basis.SAMPLED if execution.run.emulated_blocks < math.prod(execution.run.grid) else Basis.EMULATED
        )
    return Basis.MEASURED if is_measured else Basis.STATIC


def _structure(sections: Sequence[_Section]) -> tuple[list[Block], list[Loop]]:
    blocks: list[Block] = []
    loops, first = [], 0
    for _, (spans, cycles, _), own in sections:
        for header, body, depth in cycles:
            inside = [each for number in body for each in own[spans[number].start : spans[number].end]]
            numbers = tuple(len(blocks) + number for number in body)
            loops.append(Loop(len(blocks) + header, numbers, depth, totals_of(inside)))
        blocks += [
            Block(first + start, first + end, depth, totals_of(own[start:end])) for start, end, depth in spans
        ]
        first += len(own)
    return blocks, loops


def _lines(instructions: Sequence[Instruction]) -> tuple[Line, ...]:
    groups: dict[SourceLine, list[Instruction]] = defaultdict(list)
    for each in instructions:
        if each.source:
            groups[each.source].append(each)
    ordered = sorted(groups, key=lambda source: (source.file, source.line))
    return tuple(Line(source, totals_of(groups[source])) for source in ordered)


def _notes(sections: Sequence[_Section], recording: Recording | None) -> Iterator[str]:
    for kernel, layout, _ in sections:
        if layout.doubt:
            yield f"{kernel.name}: {layout.doubt}"
    if opaque := sum(
        not each.operation.known for section in sections for each in section.kernel.instructions
    ):
        yield f"the pipes of {counted(opaque, 'unknown instruction')} are left out"
    if recording and recording.elsewhere:
        yield f"{recording.elsewhere:,} samples lie outside the kernel's section, and are left out"
