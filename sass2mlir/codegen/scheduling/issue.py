"""List scheduling of one block, for one warp: backwards for each instruction's deadline, then forwards."""

import heapq
from bisect import insort
from collections import defaultdict
from collections.abc import Callable, Sequence

from sass2mlir.codegen.blocks import frequencies, steps_by_block
from sass2mlir.codegen.scheduling.graph import Graph
from sass2mlir.codegen.scheduling.pressure import Gate
from sass2mlir.kernel.intent import Intent
from sass2mlir.kernel.model import Kernel

_LOOKAHEAD = 12  # the ready instructions of one pipe that are tried against the limit on registers


def times_in_order(graph: Graph, order: Sequence[int], release: Sequence[int]) -> list[int]:
    """When each node would issue. `release` holds the earliest that its inputs from other blocks allow."""
    times, free, clock = [0] * len(graph), defaultdict[str, int](int), 0
    for node in order:
        pipe = graph.pipes[node]
        ready = max([times[first] + cycles for first, cycles in graph.before[node].items()], default=0)
        times[node] = max(clock, ready, release[node], free[pipe.name])
        clock, free[pipe.name] = times[node] + pipe.hold, times[node] + pipe.interval
    return times


def estimated_cycles(source: Kernel, intent: Intent, names: Sequence[int]) -> int:
    """How long one warp would take alone, by guessed frequencies. It serves to compare two orders."""
    total = 0
    for steps, frequency in zip(steps_by_block(intent), source.analysis(frequencies), strict=True):
        if steps and frequency:
            times = times_in_order(Graph(source, steps, names), range(len(steps)), [0] * len(steps))
            total += frequency * (times[-1] + 1)
    return total


def deadlines_of(graph: Graph, rank: Sequence[float], lead: Sequence[int]) -> list[int]:
    """The latest that each node can issue, in cycles before the end, which is 0.

    Of two that could, the one of higher rank goes later. `lead` holds how early other blocks need each.
    """
    times = _list(graph, graph.after, graph.before, [-number for number in rank], lead, None, lambda _: True)
    return [-time for time in times]


def issue_times(
    graph: Graph, deadlines: Sequence[float], release: Sequence[int], gate: Gate, reach: int
) -> list[int]:
    """Earliest deadline first. Nothing takes a register more than `reach` cycles before it has to."""
    by_deadline = sorted(range(len(graph)), key=deadlines.__getitem__, reverse=True)

    def is_wanted(node: int) -> bool:
        while gate.has_issued(by_deadline[-1]):
            by_deadline.pop()
        is_near = deadlines[node] <= deadlines[by_deadline[-1]] + reach
        return node == gate.next or gate.growth(node) <= 0 or (is_near and gate.admits(node))

    return _list(graph, graph.before, graph.after, deadlines, release, gate, is_wanted)


def _list(
    graph: Graph,
    needs: Sequence[dict[int, int]],
    enables: Sequence[dict[int, int]],
    priority: Sequence[float],
    release: Sequence[int],
    gate: Gate | None,
    is_wanted: Callable[[int], bool],
) -> list[int]:
    missing, earliest, times = list(map(len, needs)), list(release), [0] * len(graph)
    waiting = sorted((earliest[node], node) for node, count in enumerate(missing) if not count)
    ready: dict[str, list[tuple[float, int]]] = defaultdict(list)  # by pipe
    free, clock, left = defaultdict[str, int](int), 0, len(graph)
    while left:
        while waiting and waiting[0][0] <= clock:
            node = heapq.heappop(waiting)[1]
            insort(ready[graph.pipes[node].name], (priority[node], node))
        queues = [queue for name, queue in ready.items() if queue and free[name] <= clock]
        best = (next((e for e in queue[:_LOOKAHEAD] if is_wanted(e[1])), None) for queue in queues)
        choice = min(filter(None, best), default=None)
        if choice is None and gate and any((priority[gate.next], gate.next) in queue for queue in queues):
            choice = priority[gate.next], gate.next
        if choice is None:
            clock = min([time for time in free.values() if time > clock] + [time for time, _ in waiting[:1]])
            continue
        node, pipe = choice[1], graph.pipes[choice[1]]
        ready[pipe.name].remove(choice)
        times[node], free[pipe.name], left = clock, clock + pipe.interval, left - 1
        if gate:
            gate.issue(node)
        for other, cycles in enables[node].items():
            earliest[other], missing[other] = max(earliest[other], clock + cycles), missing[other] - 1
            if not missing[other]:
                heapq.heappush(waiting, (earliest[other], other))
        clock += pipe.hold
    return times
