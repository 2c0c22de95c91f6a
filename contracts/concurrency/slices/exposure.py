"""Which of a kernel's own stores to global memory a load may see."""

from collections.abc import Iterable

from sass2mlir.contracts.concurrency.slices.roles import GLOBAL_WRITES, Role, Roles
from sass2mlir.graphs import reach


def stores_before(roles: Roles, load: int) -> set[int]:
    """In its own thread, or in another with which it has synchronized. Any other would race with it."""
    flow, operations = roles.flow, roles.operations
    if "CONSTANT" in operations[load].modifiers:
        return set()

    def before(indices: Iterable[int]) -> set[int]:
        ends = {flow.block_of[index]: index for index in sorted(indices)}
        firsts = [each for block in ends for each in flow.blocks[block].predecessors]
        whole = reach(firsts, lambda block: flow.blocks[block].predecessors)
        ends |= {block: flow.blocks[block].end for block in whole}
        return {index for block, end in ends.items() for index in range(flow.blocks[block].start, end)}

    meetings = {index for index, role in enumerate(roles.of) if role in (Role.ORDER, Role.PROTOCOL)}
    if not meetings.isdisjoint(earlier := before([load])):
        earlier |= before(meetings)
    return {index for index in earlier if operations[index].opcode in GLOBAL_WRITES}
