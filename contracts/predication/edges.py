"""Every way that control can go in the emitted code is a way that the SSA has an edge for."""

from collections.abc import Iterator

from sass2mlir.contracts.verdict import Verdict, violated
from sass2mlir.kernel.flow import control_flow
from sass2mlir.kernel.intent import Intent
from sass2mlir.kernel.model import Kernel


def edge_fault(kernel: Kernel, intent: Intent) -> Verdict | None:
    """The two may cut blocks differently, so they are compared instruction by instruction."""
    flow = kernel.analysis(control_flow)
    ending = {block.end - 1: number for number, block in enumerate(intent.blocks) if block.start < block.end}
    entered = set(_next_instructions(intent, 0))
    for entry in flow.entries:
        if flow.blocks[entry].start not in entered:
            return violated(
                "execution can begin here, but the SSA has no entry edge", flow.blocks[entry].start
            )
    for number in flow.order:
        block = flow.blocks[number]
        if block.end > len(intent.steps):
            return violated("control reaches an instruction that the SSA does not have", block.end - 1)
        ways = [(index, [index + 1]) for index in range(block.start, block.end - 1) if index in ending]
        ways.append((block.end - 1, [flow.blocks[successor].start for successor in block.successors]))
        for source, targets in ways:
            known = set(_next_instructions(intent, ending[source])) if source in ending else {source + 1}
            for target in targets:
                if target not in known:
                    return violated(
                        "control goes between these, but the SSA has no such edge", source, target
                    )
    return None


def _next_instructions(intent: Intent, number: int) -> Iterator[int]:
    """Where a block's edges lead, passing through blocks that hold no code."""
    seen, pending = set(), [number]
    while pending:
        for edge in intent.blocks[pending.pop()].edges:
            target = intent.blocks[edge.block]
            if target.start < target.end:
                yield target.start
            elif edge.block not in seen:
                seen.add(edge.block)
                pending.append(edge.block)
