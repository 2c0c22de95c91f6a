"""Code positions in instructions and jump tables, read from the new bytes and held to the intent."""

from collections.abc import Iterator

from sass2mlir.binary.attributes import words_of
from sass2mlir.contracts.layout.origins import Origins
from sass2mlir.contracts.layout.soundness import positional_fields
from sass2mlir.contracts.verdict import Verdict, violated
from sass2mlir.isa.operation import WORD_BYTES, Kind
from sass2mlir.kernel.flow import control_flow
from sass2mlir.kernel.references import references
from sass2mlir.kernel.transfers import ANCHORED_WAYS

# What names the instruction after a call or a reconvergence point must go on doing so.
_RESUMED_AFTER = {"BSSY": "BSYNC", "WARPSYNC": "ENDCOLLECTIVE"}
_PLAIN_JUMPS = ("BRA", "CALL")
_ENTRY_BYTES = 4


def findings(origins: Origins) -> Iterator[Verdict]:
    yield from _fields(origins)
    if not origins.by_hand:
        yield from _same_targets(origins)
    yield from _adjacency(origins)
    yield from _tables(origins)


def flow_findings(origins: Origins) -> Iterator[Verdict]:
    """The graph of the new bytes, found afresh, is the intent's."""
    new, intent = origins.new, origins.intent
    for index, target in new.analysis(references).targets.items():
        if intent.steps[index].target != target:
            yield violated("this instruction holds a code position that the edit treats as a number", index)
    flow = new.analysis(control_flow)
    reachable = set(flow.order)
    for block in intent.blocks:
        if block.start == block.end or flow.block_of[block.end - 1] not in reachable:
            continue
        found = flow.blocks[flow.block_of[block.end - 1]]
        actual = {flow.blocks[to].start for to in found.successors} if found.end == block.end else {block.end}
        if actual != {intent.blocks[edge.block].start for edge in block.edges}:
            yield violated("control goes on from here to other places than its block's edges", block.end - 1)


def _fields(origins: Origins) -> Iterator[Verdict]:
    new, steps = origins.new, origins.intent.steps
    named: dict[int, int | None] = {}
    for index, transfer, aim in positional_fields(new):
        if transfer.way not in ANCHORED_WAYS:
            named[index] = aim
        elif aim:
            yield violated(f"this instruction counts from {aim:#x}, not from the function's start", index)
    for index, step in enumerate(steps):
        if step.target is None:
            if index in named:
                yield violated("this instruction names a code position that the edit does not give", index)
            continue
        operands = new.instructions[index].operation.operands
        integer = next((operand.value for operand in operands if operand.kind is Kind.INTEGER), None)
        if named.get(index, integer) != step.target * WORD_BYTES:
            yield violated(f"this instruction does not name its target {step.target * WORD_BYTES:#x}", index)


def _same_targets(origins: Origins) -> Iterator[Verdict]:
    old, starts = origins.old.analysis(references), origins.intent.block_starts
    for origin, target in old.targets.items():
        for offset in origins.now_at(origin * WORD_BYTES):
            index = offset // WORD_BYTES
            if target not in starts or origins.intent.steps[index].target != starts[target]:
                yield violated(
                    f"this no longer names the block that began at {target * WORD_BYTES:#x}", index
                )
    for origin, table in old.tables.items():
        for offset in origins.now_at(origin * WORD_BYTES):
            index = offset // WORD_BYTES
            if origins.intent.tables.get(index) != tuple(starts.get(target) for target in table):
                yield violated("the jump table of this branch no longer names the same blocks", index)


def _adjacency(origins: Origins) -> Iterator[Verdict]:
    old, new = origins.old.instructions, origins.new.instructions
    named = origins.old.analysis(references)
    for origin, target in (*named.targets.items(), *named.relocated.items()):
        opcode = old[origin].operation.opcode
        before = _RESUMED_AFTER.get(opcode, "CALL")
        if opcode in _PLAIN_JUMPS or not target or old[target - 1].operation.opcode != before:
            continue
        for offset in origins.now_at(origin * WORD_BYTES):
            index = offset // WORD_BYTES
            now = origins.intent.steps[index].target or origins.intent.block_starts.get(target, 0)
            if not 0 < now <= len(new) or new[now - 1].operation.opcode != before:
                yield violated(f"this {opcode} no longer names the instruction after its {before}", index)


def _tables(origins: Origins) -> Iterator[Verdict]:
    before, after = origins.old.function.constants, origins.new.function.constants
    old = origins.old.analysis(references)
    expected, found = list(words_of(before)), words_of(after)
    for index, targets in origins.intent.tables.items():
        origin = origins.of[index]
        if origin is None or len(targets) != len(old.tables.get(origin, ())):
            yield violated("the constant bank has no room for this branch's jump table", index)
            continue
        first = old.table_offsets[origin] // _ENTRY_BYTES
        span = slice(first, first + len(targets))
        expected[span] = (target * WORD_BYTES for target in targets)
        if list(found[span]) != expected[span]:
            yield violated("the jump table in the constant bank is not this branch's", index)
    rest = _ENTRY_BYTES * len(expected)
    if list(found) != expected or before[rest:] != after[rest:]:
        yield violated("the constant bank has changed outside its jump tables")
