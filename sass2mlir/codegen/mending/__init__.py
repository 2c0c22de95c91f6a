"""Control codes after a small edit: all that it did not upset stay as the compiler set them."""

import dataclasses

from sass2mlir.codegen.fixtures import require_control_given
from sass2mlir.codegen.mending.hints import assign_hints
from sass2mlir.codegen.mending.scoreboards import assign_scoreboards
from sass2mlir.codegen.mending.stalls import assign_stalls
from sass2mlir.codegen.mending.worksheet import Worksheet
from sass2mlir.isa.control import Control
from sass2mlir.kernel.intent import Intent, Step
from sass2mlir.kernel.model import Kernel

# It does not yield, so that the reuse flags before it still pay.
_PADDING = Control(stall=1, yields=False)


def mend_controls(source: Kernel, intent: Intent) -> Intent:
    """Give every step a control code, and mend those that an insertion, deletion or move has upset.

    A control that differs from its origin's was set on purpose, and stays. Raises RefusalError where an edit
    meets an instruction whose timing is not modelled, or needs more delay than stalls can give.
    """
    steps = intent.steps
    kept = [step for step in steps if not _is_padding(step)]
    untouched = [None if step.control is None else step.origin for step in kept]
    if untouched == list(range(len(source.instructions))):
        # Nothing is new but NOPs, which read nothing and can only lengthen a distance.
        if len(kept) == len(steps):
            return intent
        controls = [step.control or _PADDING for step in steps]
    else:
        sheet = Worksheet(source, intent)
        for step, profile in zip(steps, sheet.profiles, strict=True):
            require_control_given(step, profile)
        assign_scoreboards(sheet)
        assign_stalls(sheet)
        assign_hints(sheet)
        controls = sheet.controls
    return dataclasses.replace(intent, steps=tuple(map(Step.with_control, steps, controls)))


def _is_padding(step: Step) -> bool:
    return step.origin is None and step.control is None and step.operation.opcode == "NOP"
