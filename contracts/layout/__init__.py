"""`layout`: every code position names the instruction that it named before.

The model. A position either names an instruction (an attribute's entry, a relocation's place, a row of
debug information) and goes wherever the origin map takes that instruction, or it names a destination (a
branch's field, a return address, a jump table's entry, a symbol) and goes to the start of its block.
With no original, positions must be aligned, in range and on instructions of the right kind.

The limit of the claim. That a step computes what its origin did is for `encoding` and `equivalence` to
show. With no original, the programs inside DWARF sections are not read.
"""

from collections.abc import Iterator

from sass2mlir.contracts.layout import debug, instructions, metadata, soundness
from sass2mlir.contracts.layout.origins import Origins
from sass2mlir.contracts.verdict import Edit, Outcome, Subject, Verdict, proved
from sass2mlir.kernel.model import Kernel


def check(subject: Subject) -> Verdict:
    kernel, edit = subject.kernel, subject.edit
    doubt = None
    for finding in soundness.findings(kernel) if edit is None else _findings(kernel, edit):
        if finding.outcome is Outcome.VIOLATED:
            return finding
        doubt = doubt or finding
    if doubt is not None:
        return doubt
    if edit is None:
        unread = tuple(f"metadata that is not read: {reason}" for reason in kernel.function.obstacles)
        return proved("every code position is on an instruction of the right kind", unread)
    return proved("every code position names what it named before")


def _findings(kernel: Kernel, edit: Edit) -> Iterator[Verdict]:
    """Each check may rely on those before it, since the first violation ends the search."""
    origins = Origins(kernel, edit)
    yield from origins.findings()
    yield from instructions.findings(origins)
    yield from metadata.findings(origins)
    yield from debug.findings(origins)
    yield from instructions.flow_findings(origins)
