"""`encoding`: the words say what the intent says, and each control code is legal for its form.

The model. A word is an operation and a control code. An untouched instruction keeps its word bit for bit,
but for a code position, which `layout` judges. An edited one has lost its raw word, and its new word
decodes to the edit. The bits that no field owns and the performance-monitor field stay with their
instruction.

The limit of the claim. Legal means that nvdisasm accepts the code on that form. Whether a legal control
code waits long enough is for `completion` to show.
"""

from collections.abc import Iterator

from sass2mlir.contracts.verdict import Edit, Subject, Verdict, conclude, proved, unknown, violated
from sass2mlir.isa import codec
from sass2mlir.isa.control import CONTROL_MASK
from sass2mlir.isa.text import spell
from sass2mlir.kernel.intent import Step
from sass2mlir.kernel.model import Instruction, Kernel
from sass2mlir.kernel.transfers import placeless


def check(subject: Subject) -> Verdict:
    kernel, edit = subject.kernel, subject.edit
    if edit is None:
        claim = proved("every word is understood and has a legal control code")
        return conclude(claim, _illegal_controls(kernel), _opaque_words(kernel))
    claim = proved("untouched words are kept, edited ones decode to their edits, and all controls are legal")
    return conclude(claim, _differences(kernel, edit), _illegal_controls(kernel))


def _illegal_controls(kernel: Kernel) -> Iterator[Verdict]:
    legal = set()
    for index, (operation, control, _) in enumerate(kernel.instructions):
        if (operation.form, control) not in legal:
            if fault := codec.control_fault(operation, control):
                yield violated(f"illegal control code: {fault}", index)
            legal.add((operation.form, control))


def _opaque_words(kernel: Kernel) -> Iterator[Verdict]:
    for index, (operation, _, word) in enumerate(kernel.instructions):
        if not operation.known:
            yield unknown(f"the word {word:#034x} is not understood", index)


def _differences(kernel: Kernel, edit: Edit) -> Iterator[Verdict]:
    steps, originals = edit.intent.steps, edit.original.instructions
    if len(kernel.instructions) < len(steps):
        yield violated(f"the text has {len(kernel.instructions)} instructions, and the intent {len(steps)}")
    for index, (step, emitted) in enumerate(zip(steps, kernel.instructions, strict=False)):
        origin = step.origin
        original = originals[origin] if origin is not None and 0 <= origin < len(originals) else None
        if emitted == original and step[:2] == emitted[:2]:
            continue
        if fault := _mismatch(step, emitted) or (original and _loss(step, emitted, original, edit.by_hand)):
            yield violated(fault, index)
        form = emitted.operation.form
        if (form is None or not form.attested) and not (original and _keeps_form(emitted, original)):
            yield unknown(f"no compiler was seen to write the form of `{spell(emitted.operation)}`", index)


def _mismatch(step: Step, emitted: Instruction) -> str | None:
    holds_position = step.target is not None
    meant, found = (placeless(operation, holds_position) for operation in (step.operation, emitted.operation))
    if meant != found:
        cause = "an edited instruction kept its raw word" if step.word is not None else "the word is wrong"
        return f"{cause}: it decodes to `{spell(emitted.operation)}`, not `{spell(step.operation)}`"
    if step.control != emitted.control:
        return "the word's control code is not the one that was assigned"
    return None


def _loss(step: Step, emitted: Instruction, original: Instruction, by_hand: bool) -> str | None:
    if by_hand:
        return None  # a person sees these bits in the text, so a change to them is meant
    if step.word is not None and (step.word ^ original.word) & ~CONTROL_MASK:
        return "an instruction carries a raw word that is not its origin's"
    if emitted.control.monitor != original.control.monitor:
        return (
            f"the performance-monitor field was {original.control.monitor} and is {emitted.control.monitor}"
        )
    spare = original.operation.spare
    if emitted.operation.spare != spare or (spare and not _keeps_form(emitted, original)):
        return f"bits that no field owns ({spare:#x}) did not survive the edit"
    return None


def _keeps_form(emitted: Instruction, original: Instruction) -> bool:
    if original.operation.form is None:
        return emitted.operation == original.operation
    return emitted.operation.form is original.operation.form
