"""A random legal order, with every register as it is."""

import random
from collections.abc import Sequence

from sass2mlir.codegen.blocks import frequencies, steps_by_block, with_steps
from sass2mlir.codegen.scheduling.graph import Graph
from sass2mlir.kernel.intent import Intent, Step
from sass2mlir.kernel.model import Kernel


def shuffled(source: Kernel, intent: Intent, chance: random.Random) -> Intent:
    listings = [
        _shuffled(Graph(source, steps, intent.registers), chance) if runs else steps
        for steps, runs in zip(steps_by_block(intent), source.analysis(frequencies), strict=True)
    ]
    return with_steps(intent, listings)


def _shuffled(graph: Graph, chance: random.Random) -> Sequence[Step]:
    """Of two ready instructions, the one that stood later is the likelier to go first."""
    missing = list(map(len, graph.before))
    ready, order = [node for node, count in enumerate(missing) if not count], []
    while ready:
        place = max(chance.choices(range(len(ready)), k=2), key=ready.__getitem__)
        ready[place], ready[-1] = ready[-1], ready[place]
        order.append(graph.steps[node := ready.pop()])
        for later in graph.after[node]:
            missing[later] -= 1
            if not missing[later]:
                ready.append(later)
    return order
