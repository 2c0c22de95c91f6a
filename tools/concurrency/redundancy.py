"""Why a kernel can do without an instruction. A trace must show it, since the checker is what is tested."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator
from enum import StrEnum

from sass2mlir.contracts.concurrency.slices.roles import ASYNC_PROXY, PRODUCTS, is_init, is_test
from sass2mlir.graphs import reach
from sass2mlir.kernel.flow import control_flow
from sass2mlir.machine.hopper.wgmma import WARPGROUP
from sass2mlir.machine.threads import WARP, Threads
from tools.concurrency.trace import Access, Divider, Trace

_WAITS_AND_COMMITS = ("DEPBAR", "LDGDEPBAR", "UTMACMDFLUSH", "UTMACCTL")


class Fate(StrEnum):
    CAUGHT = "caught"
    UNKNOWN = "unknown"
    REDUNDANT = "redundant"
    GLOBAL = "for global memory at most"  # which the contracts do not judge
    ASSUMED = "redundant by a rule of the model"
    UNEXPLAINED = "unexplained"


def explained(trace: Trace, index: int, trace_without: Callable[[], Trace]) -> tuple[Fate, str]:
    """Of a removal that is still proved."""
    operation = trace.kernel.instructions[index].operation
    if index not in trace.runs:
        if is_test(operation) and _only_retries(trace, index):
            return Fate.REDUNDANT, "it only repeats a test that cannot fail"
        if _is_for_split_warps(trace, index):
            return Fate.ASSUMED, "only a warp that arrives in parts comes here (split-warps-do-the-same)"
        return Fate.UNEXPLAINED, "the first block never executes it: choose another launch"
    if is_test(operation):
        if index in trace.news.bringers:
            return Fate.UNEXPLAINED, "nothing else tells its threads of an arrival"
        reason = "named barriers have already told its threads of every arrival"
    elif trace.dividers.get(index) is Divider.BARRIER and _count(trace, index) != trace.takers(index).count:
        if not _is_a_farewell(trace, index):
            return Fate.UNEXPLAINED, "it counts other threads than those that wait at it"
        reason = "only its own threads wait at this barrier, and they neither touch nor signal anything later"
    elif index in trace.dividers:
        if pairs := list(_kept_apart(trace, index)):
            return _assumed(trace, index, pairs)
        reason = "no conflicting shared accesses have only this between them"
    elif operation.opcode not in _WAITS_AND_COMMITS:
        return Fate.UNEXPLAINED, "no argument is known for this kind"
    elif trace_without().landings == trace.landings:
        reason = "without it, all asynchronous work ends at the same waits"
    else:
        return Fate.UNEXPLAINED, "without it, some asynchronous work ends later"
    return Fate.GLOBAL if index in trace.after_global_writes else Fate.REDUNDANT, reason


def _turnings(trace: Trace, index: int) -> set[int]:
    """The blocks at which the ways to an instruction leave the trace."""
    flow = trace.kernel.analysis(control_flow)
    visited = {flow.block_of[each] for each in trace.runs}
    ways = reach([flow.block_of[index]], lambda at: () if at in visited else flow.blocks[at].predecessors)
    return ways & visited


def _is_for_split_warps(trace: Trace, index: int) -> bool:
    flow, instructions = trace.kernel.analysis(control_flow), trace.kernel.instructions
    turnings = _turnings(trace, index)
    if not turnings or flow.block_of[index] in turnings:  # no way leads there, or only its guard is false
        return False
    ends = (flow.blocks[number].end for number in turnings)
    return all("DIV" in instructions[end - 1].operation.modifiers and end in trace.runs for end in ends)


def _only_retries(trace: Trace, index: int) -> bool:
    """Whether every way to it leaves the trace at a branch on a test that brings no news."""
    flow, instructions = trace.kernel.analysis(control_flow), trace.kernel.instructions

    def is_sure(number: int) -> bool:
        block = flow.blocks[number]
        guard = set(instructions[block.end - 1].operation.guard.registers)
        writers = [
            i for i in range(block.start, block.end) if guard & {*instructions[i].operation.effects.writes}
        ]
        return any(is_test(instructions[i].operation) and i not in trace.news.bringers for i in writers[-1:])

    return all(map(is_sure, _turnings(trace, index)))


def _is_a_farewell(trace: Trace, index: int) -> bool:
    operations = {each: trace.kernel.instructions[each].operation for each in trace.runs}
    barriers = {each: operation for each, operation in operations.items() if operation.opcode == "BAR"}
    others_wait = any(
        "ARV" not in operation.modifiers
        and operation.operands[0] == barriers[index].operands[0]
        and trace.takers(each) - trace.takers(index)
        for each, operation in barriers.items()
    )
    deeds = [(each.threads, each.begun) for each in trace.accesses]
    deeds += (run for each in barriers for run in trace.runs[each])
    return not others_wait and not any(
        passes[trace.rows[index], threads.index].any() for threads, passes in deeds
    )


def _assumed(trace: Trace, index: int, pairs: list[tuple[Access, Access]]) -> tuple[Fate, str]:
    divider = trace.dividers[index]
    if divider is Divider.MEMORY_FENCE and trace.dividers.get(index + 1) is Divider.PROXY_FENCE:
        return Fate.ASSUMED, "ptxas makes one proxy fence of it and the FENCE, which is taken to do it all"
    for first, second in pairs:
        groups = list((first.threads | second.threads).split(WARPGROUP * WARP))
        if first.site.operation.opcode not in PRODUCTS or len(groups) > 1:
            return Fate.UNEXPLAINED, f"only this stands between {first.site} and {second.site}"
    return Fate.ASSUMED, "it follows only wgmma that the warpgroup has waited for (warpgroup-acts-as-one)"


def _kept_apart(trace: Trace, index: int) -> Iterator[tuple[Access, Access]]:
    """The conflicts between the stretches on its two sides. Its twins see to all others."""
    divider, takers = trace.dividers[index], trace.takers(index)
    is_fence = divider in (Divider.PROXY_FENCE, Divider.MEMORY_FENCE)
    for group in [takers] if divider is Divider.BARRIER else (lanes for _, lanes in takers.split(WARP)):
        rows = [row for other, row in trace.rows.items() if _is_twin(trace, other, divider, group)]
        ending, beginning = defaultdict(list), defaultdict(list)
        for access in trace.accesses:
            if lanes := access.threads & group:
                ending[access.ended[rows, lanes.first].sum()].append(access)
            if lanes or is_fence:  # any thread may start the work that a fence is for
                beginning[access.begun[rows, (lanes or group).first].sum()].append(access)
        runs = ((threads & group, passes) for threads, passes in trace.runs[index])
        for stretch in sorted({passes[rows, lanes.first].sum() for lanes, passes in runs if lanes}):
            for first, second in itertools.product(ending[stretch], beginning[stretch + 1]):
                if first.words & second.words and (first.writes or second.writes):
                    is_alone = ((first.threads | second.threads) & group).count == 1
                    has_waited = divider is Divider.WARP_BARRIER and not second.threads - first.waiters
                    if _changes_proxy(first, second) if is_fence else not (is_alone or has_waited):
                        yield first, second


def _is_twin(trace: Trace, index: int, divider: Divider, group: Threads) -> bool:
    """Whether it does for the whole group what a divider of this kind does."""
    if group - trace.takers(index):
        return False
    if trace.dividers[index] is Divider.BARRIER:
        is_one_meeting = _count(trace, index) >= trace.takers(index).count
        return divider is Divider.WARP_BARRIER or (divider is Divider.BARRIER and is_one_meeting)
    return trace.dividers[index] is divider


def _count(trace: Trace, barrier: int) -> int:
    return trace.kernel.instructions[barrier].operation.operands[1].value or trace.takers(barrier).count


def _changes_proxy(first: Access, second: Access) -> bool:
    """A cp.async needs no fence once it has landed."""
    old, new = first.site.operation, second.site.operation
    is_async = new.opcode in ASYNC_PROXY or is_init(new)
    return is_async and old.opcode not in (*ASYNC_PROXY, "SYNCS", "LDGSTS")
