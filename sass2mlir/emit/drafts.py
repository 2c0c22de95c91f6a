"""A draft's lines, as the emitter takes them."""

from collections.abc import Mapping, Sequence

from sass2mlir.kernel.draft import Line, registers_needed
from sass2mlir.kernel.intent import Intent, Step


def intent_of(lines: Sequence[Line], starts: Mapping[int, int]) -> Intent:
    """It has no SSA: that comes from lifting what is emitted."""
    steps = tuple(
        Step(operation, control, None, source if is_copy else None, target, (), (), ())
        for operation, control, source, is_copy, target in lines
    )
    return Intent(steps, (), (), {}, starts, registers_needed([line.operation for line in lines]))
