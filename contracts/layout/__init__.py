"""`layout`: every code position names the instruction that it named before.

The model. A position either names an instruction (an attribute's entry, a relocation's place, a row of
debug information) and goes wherever the origin map takes that instruction, or it names a destination (a
branch's field, a return address, a jump table's entry, a symbol) and goes to the start of its block.
A register that metadata names either follows its operand or keeps its value.
With no original, positions must be aligned, in range and on instructions of the right kind.

The limit of the claim. That a step computes what its origin did is for `encoding` and `equivalence` to
show. With no original, the programs inside DWARF sections are not read.
"""

from sass2mlir.contracts.layout import debug, instructions, metadata, names, soundness
from sass2mlir.contracts.layout.origins import Origins
from sass2mlir.contracts.verdict import Subject, Verdict, conclude, proved


def check(subject: Subject) -> Verdict:
    kernel = subject.kernel
    if subject.edit is None:
        unread = tuple(f"metadata that is not read: {reason}" for reason in kernel.function.obstacles)
        claim = proved("every code position is on an instruction of the right kind", unread)
        return conclude(claim, soundness.findings(kernel))
    origins = Origins(kernel, subject.edit)
    # Each search may rely on those before it, since the first violation ends them all.
    return conclude(
        proved("every code position names what it named before"),
        origins.findings(),
        instructions.findings(origins),
        metadata.findings(origins),
        debug.findings(origins),
        instructions.flow_findings(origins),
        names.findings(origins),
    )
