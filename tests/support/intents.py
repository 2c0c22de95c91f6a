"""Intents made straight from a kernel, without MLIR. Their SSA fields are empty."""

import dataclasses
import random

from sass2mlir.contracts import layout
from sass2mlir.contracts.verdict import Edit, Subject
from sass2mlir.emit.emitter import admit, emit
from sass2mlir.errors import RefusalError
from sass2mlir.isa import codec
from sass2mlir.isa.control import Control
from sass2mlir.kernel.flow import control_flow
from sass2mlir.kernel.intent import Edge, Intent, IntentBlock, Step
from sass2mlir.kernel.load import decode_kernel
from sass2mlir.kernel.references import references

NOP = codec.build("NOP", (), ())
_INSERTED = Control(stall=13)  # no NOP of ptxas has it


def rearranged(kernel, arrange=list):
    """`arrange` is given each block's indices, and returns indices and new operations in their new order."""
    flow, named = kernel.analysis(control_flow), kernel.analysis(references)
    items, blocks, starts = [], [], {}
    for block in flow.blocks:
        starts[block.start] = len(items)
        items += arrange(list(range(block.start, block.end)))
        edges = tuple(Edge(successor, ()) for successor in block.successors)
        blocks.append(IntentBlock(starts[block.start], len(items), (), edges))
    steps, tables = [], {}
    for item in items:
        if not isinstance(item, int):
            steps.append(Step(item, _INSERTED, None, None, None, (), (), ()))
            continue
        if item in named.tables:
            tables[len(steps)] = tuple(starts[target] for target in named.tables[item])
        steps.append(Step(*kernel.instructions[item], item, starts.get(named.targets.get(item)), (), (), ()))
    return Intent(tuple(steps), tuple(blocks), (), tables, starts)


def padded(kernel, seed=0, share=0.3):
    """NOPs ahead of a share of the instructions, the first of a block among them."""
    chance = random.Random(seed).random
    return rearranged(kernel, lambda block: [x for i in block for x in [NOP] * (chance() < share) + [i]])


def replacing(kernel, index, *items):
    """One instruction gives way to these: none deletes it, and its own index twice clones it."""
    return rearranged(kernel, lambda block: [x for i in block for x in (items if i == index else [i])])


def index_of(kernel, opcode, number=0):
    return [i for i, (op, _, _) in enumerate(kernel.instructions) if op.opcode == opcode][number]


def movable(cubin):
    """The decoded functions whose code may move."""
    for kernel in map(decode_kernel, cubin.functions):
        try:
            admit(kernel)
        except RefusalError:
            continue
        yield kernel


def judged(kernel, intent, **broken):
    """The verdict of `layout` on what the emitter makes, with some fields of the function replaced."""
    function = dataclasses.replace(emit(kernel, intent), **broken)
    return layout.check(Subject(decode_kernel(function), Edit(kernel, intent)))
