"""Which instructions serve which step of the program."""

from collections.abc import Mapping

from sass2mlir.graphs import reach
from sass2mlir.tiles.program import Gemm, Program, View
from sass2mlir.tiles.recovery.result import Step
from sass2mlir.tiles.recovery.running.state import Trace
from sass2mlir.tiles.recovery.running.storage import NO_WRITER


def effective(trace: Trace) -> set[int]:
    """The instructions on which a store, or the way to one, depends."""
    return reach(trace.roots, lambda offset: trace.sources.get(offset, ())) - {NO_WRITER}


def witnesses(trace: Trace, program: Program) -> Mapping[Step, tuple[int, ...]]:
    """An instruction that is no step by itself serves those that read its result."""
    operands = _operands(program)
    offsets, own = effective(trace), {}
    for offset in offsets:
        loads = {step for step, view in operands if view.pointer in trace.pointers.get(offset, ())}
        if steps := trace.steps.get(offset) or loads or (offset in trace.roots and {Step.ITERATION}):
            own[offset] = steps

    def helpers(offset: int) -> list[int]:
        return [each for each in trace.sources[offset] if each in offsets and each not in own]

    served = {step: reach((each for each in own if step in own[each]), helpers) for step in Step}
    return {step: tuple(sorted(each)) for step, each in served.items() if each}


def _operands(program: Program) -> list[tuple[Step, View]]:
    if isinstance(program, Gemm):
        return [
            (Step.A, program.a.view),
            (Step.B, program.b.view),
            *((Step.INPUTS, each) for each in program.inputs),
        ]
    return [(Step.QUERIES, program.q), (Step.KEYS, program.k), (Step.VALUES, program.v)]
