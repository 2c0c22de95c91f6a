"""The SSA that a pass reasoned about is the data flow of the bytes that were emitted.

The model: a register holds one SSA value at a time. An instruction needs its operands in their registers
and leaves its results in theirs. A possible write needs the old value too, since it may leave that. An edge
renames values to the arguments of its target. Effects and control flow come from the decoded bytes alone.

The claim is about one thread, and about where values are, not what they are. Without an edit there is no
SSA to hold to account, and the claim is that all effects are known and that every guard has been written.
"""

from sass2mlir.contracts.predication.edges import edge_fault
from sass2mlir.contracts.predication.guards import changed_guard, unwritten_guard
from sass2mlir.contracts.predication.holdings import value_fault
from sass2mlir.contracts.verdict import Edit, Subject, Verdict, proved, unknown
from sass2mlir.kernel.model import Kernel


def check(subject: Subject) -> Verdict:
    return _check_alone(subject.kernel) if subject.edit is None else _check_edit(subject.kernel, subject.edit)


def _check_alone(kernel: Kernel) -> Verdict:
    return (
        _opaque(kernel)
        or unwritten_guard(kernel)
        or proved("all effects are known and every guard is written")
    )


def _check_edit(kernel: Kernel, edit: Edit) -> Verdict:
    unchanged = kernel.function.text == edit.original.function.text
    return (
        (unwritten_guard(kernel) if edit.by_hand and not unchanged else changed_guard(kernel, edit))
        or value_fault(kernel, edit.intent)
        or edge_fault(kernel, edit.intent)
        or (None if unchanged else _opaque(kernel))
        or proved("each register holds the value that is read from it")
    )


def _opaque(kernel: Kernel) -> Verdict | None:
    indices = [
        index for index, instruction in enumerate(kernel.instructions) if not instruction.operation.opcode
    ]
    return (
        unknown("a word is not understood, so it may read and write anything", *indices) if indices else None
    )
