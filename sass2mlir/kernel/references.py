"""Every instruction that names a code position, and whether those positions may change."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from sass2mlir.isa.operation import Kind, Operand
from sass2mlir.kernel.model import Kernel
from sass2mlir.kernel.outline import Outline
from sass2mlir.kernel.returns import return_addresses, use_as_data
from sass2mlir.kernel.tables import TABLE_BANK, find_table, function_pointers, read_table, require_disjoint
from sass2mlir.kernel.tracing import Tracer
from sass2mlir.kernel.transfers import ANCHORED_WAYS, Pin, Way, refusal

# Separately compiled code adds this to a table's index, and the linker takes it off the load's offset.
_LINKER_BIAS = 0x8000


class References(NamedTuple):
    """The instructions that name a code position inside their own function."""

    # Branches, BSSY, calls, LEPC, WARPSYNC.COLLECTIVE and the MOVs of return addresses, to what they name.
    targets: Mapping[int, int]
    # Indirect branches, to the entries of their jump table in the table's own order.
    tables: Mapping[int, tuple[int, ...]]
    # RET.REL, BRX and indirect CALL.REL: their field aims at offset 0, wherever they stand.
    anchored: frozenset[int]
    # Indirect branches, to the byte offset of their table in `Function.constants`. Two may share one.
    table_offsets: Mapping[int, int]
    # Instructions whose relocation names a position in this function. They are not among `targets`.
    relocated: Mapping[int, int]
    # Where a position is named in a way that cannot be fixed up. The graph is known all the same.
    pins: tuple[Pin, ...]


def references(kernel: Kernel) -> References:
    """Use as `kernel.analysis(references)`. Raises RefusalError where control flow is not understood."""
    outline = kernel.analysis(Outline)
    tracer = Tracer(outline)
    addresses = return_addresses(tracer)
    tables, offsets = {}, {}
    for branch in outline.declared:
        offsets[branch], tables[branch] = _jump_table(tracer, branch)
    require_disjoint(tables, offsets)
    for call in outline.indices(Way.INDIRECT_CALL):
        if not _bank_loads(tracer, call) or not outline.callees[outline.block_of[call]]:
            raise refusal("this indirect call does not go through the function's own pointer table", call)
    pins = (*_pins(outline), *filter(None, [use_as_data(tracer, addresses)]))
    anchored = frozenset(outline.indices(*ANCHORED_WAYS))
    return References(outline.targets | addresses, tables, anchored, offsets, outline.relocated, pins)


def require_movable(kernel: Kernel) -> None:
    """Raises RefusalError unless every code position that an instruction or a table holds can be fixed up."""
    for reason, indices in kernel.analysis(references).pins:
        raise refusal(reason, *indices)


def _bank_loads(tracer: Tracer, index: int) -> dict[int, Operand]:
    """The loads from the table bank that give an indirect transfer its destination, if nothing else does."""
    outline = tracer.outline
    pointer = outline.transfers[index].register
    loads = {}
    for routine in outline.routines:
        if pointer is None or outline.block_of[index] not in outline.body(routine):
            continue
        found = tracer.sources(routine, [(index, pointer)])
        if found.arguments:
            return {}
        for load in sorted(found.definitions):
            operation = outline.operations[load]
            word = next((operand for operand in operation.operands if operand.kind is Kind.CONSTANT), None)
            if word is None or operation.opcode not in ("LDC", "ULDC", "MOV"):
                return {}
            if word.bank != TABLE_BANK and load not in outline.patched:
                return {}
            loads[load] = word
    return loads


def _jump_table(tracer: Tracer, branch: int) -> tuple[int, tuple[int, ...]]:
    outline = tracer.outline
    declared = outline.declared[branch]
    offsets = {
        find_table(outline.function, declared) if load in outline.patched else word.value % _LINKER_BIAS
        for load, word in _bank_loads(tracer, branch).items()
    }
    if len(offsets) != 1 or (offset := offsets.pop()) is None:
        raise refusal("the destination of this indirect branch cannot be traced to one jump table", branch)
    table = read_table(outline.function, offset, declared)
    if table is None:
        raise refusal("the jump table of this branch disagrees with EIATTR_INDIRECT_BRANCH_TARGETS", branch)
    return offset, table


def _pins(outline: Outline) -> Iterator[Pin]:
    calls = outline.indices(Way.INDIRECT_CALL)
    if calls or function_pointers(outline.function):
        yield Pin("a function-pointer table holds code positions that nothing marks", tuple(calls[:1]))
    operations = outline.operations
    for index in outline.indices(Way.OUTSIDE):
        if not operations[index].known:
            yield Pin("an instruction that is not understood may name a code position", (index,))
    for index, target in outline.targets.items():
        if operations[index].opcode in ("LEPC", "ULEPC") and operations[target - 1].opcode != "CALL":
            yield Pin("the program counter is read for something other than a return address", (index,))
