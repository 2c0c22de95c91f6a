"""The kernels' code, end to end. ptxas makes the cubin around it, of an empty kernel with its signature."""

from dataclasses import replace

from sass2mlir.binary import attributes
from sass2mlir.binary.attributes import SIZED, Id, pack_words
from sass2mlir.binary.cubin import Cubin
from sass2mlir.binary.function import PARAMETERS, Attribute, Function
from sass2mlir.emit.drafts import intent_of
from sass2mlir.emit.emitter import emit
from sass2mlir.isa import codec
from sass2mlir.isa.control import MAX_STALL, Control
from sass2mlir.isa.operation import WORD_BYTES, Kind, Operation
from sass2mlir.isa.registers import STACK_POINTER
from sass2mlir.kernel.draft import Listing
from sass2mlir.kernel.flow import control_flow
from sass2mlir.kernel.load import decode_kernel
from sass2mlir.kernel.references import references
from sass2mlir.passes.carrying import instruction
from sass2mlir.passes.fuse.binding import static_shared
from sass2mlir.passes.fuse.candidate import Candidate
from sass2mlir.tiles.generation.assembler import assemble
from sass2mlir.traffic.accesses import Role
from sass2mlir.traffic.chain import PARAMETER_ALIGNMENT, Chain, Stage
from sass2mlir.traffic.seams import is_straight

_SEAM = "seam"
_SETTLING = Control(MAX_STALL)  # the back end keeps the stall of a barrier, and none needs more


def joined(candidate: Candidate, name: str) -> tuple[Cubin, Function]:
    """A cubin, and the function that belongs in the place of its only one. It has yet to be scheduled."""
    chain, listing = candidate.chain, Listing()
    behind_a_barrier = {later for _, later in candidate.needs.barriers}
    for stage in chain.stages:
        listing.label((_SEAM, stage.number))
        if stage.number and not is_straight(chain.stages[stage.number - 1]):
            listing.add(instruction("WARPSYNC.ALL"), control=_SETTLING)
        if stage.number in behind_a_barrier:
            listing.add(instruction("BAR.SYNC.DEFER_BLOCKING 0x0"), control=_SETTLING)
        _append(listing, chain, stage)
    cubin = Cubin.parse(assemble(_empty_kernel(candidate, name)))
    function = emit(decode_kernel(cubin.functions[0]), intent_of(listing.lines(), {}))
    kept = [
        each
        for each in function.attributes
        if each.id not in (Id.COOP_GROUP_INSTR_OFFSETS, Id.COOP_GROUP_MASK_REGIDS)
    ]
    return cubin, replace(function, attributes=(*kept, *_marks(chain, listing)))


def _append(listing: Listing, chain: Chain, stage: Stage) -> None:
    kernel, is_last = stage.kernel, stage is chain.stages[-1]
    flow, targets = kernel.analysis(control_flow), kernel.analysis(references).targets
    reached = set(flow.order) | {
        flow.block_of[to] for at, to in targets.items() if flow.block_of[at] in flow.order
    }
    for index, (operation, control, _) in enumerate(kernel.instructions):
        listing.label((stage.number, index))
        is_needless = stage.number and STACK_POINTER in operation.effects.writes  # and nothing could pass it
        if is_needless or (not is_last and flow.block_of[index] not in reached):
            continue
        if is_last or operation.opcode != "EXIT":
            target = (stage.number, targets[index]) if index in targets else None
            listing.add(
                _moved(operation, stage, chain.must_be_coherent(stage, index)), target, control=control
            )
        elif not is_straight(stage):
            branch = instruction("BRA 0x0", guard=operation.guard)
            branch = codec.rebuild(branch, operands=(*operation.operands, *branch.operands[1:]))
            listing.add(branch, (_SEAM, stage.number + 1), control=control)


def _moved(operation: Operation, stage: Stage, is_coherent: bool) -> Operation:
    operands = tuple(
        each._replace(value=each.value + stage.shift)
        if each.kind is Kind.CONSTANT and each.value >= PARAMETERS
        else each
        for each in operation.operands
    )
    modifiers = tuple(each for each in operation.modifiers if each != "CONSTANT" or not is_coherent)
    if (modifiers, operands) == (operation.modifiers, operation.operands):
        return operation
    return codec.rebuild(operation, modifiers=modifiers, operands=operands)


def _marks(chain: Chain, listing: Listing) -> list[Attribute]:
    """Those that make a NOP a `__syncwarp`, and tell tools of collectives."""
    words: dict[int, list[int]] = {}
    for stage in chain.stages:
        function = stage.kernel.function
        for id in (Id.COOP_GROUP_INSTR_OFFSETS, Id.INT_WARP_WIDE_INSTR_OFFSETS):
            places = (
                listing.labels[stage.number, offset // WORD_BYTES]
                for (offset,) in attributes.entries(function, id)
            )
            words.setdefault(id, []).extend(place * WORD_BYTES for place in places)
        words.setdefault(Id.COOP_GROUP_MASK_REGIDS, []).extend(attributes.group_masks(function))
    return [Attribute(SIZED, int(id), pack_words(own)) for id, own in words.items() if own]


def _empty_kernel(candidate: Candidate, name: str) -> str:
    stages, shared = candidate.chain.stages, static_shared(candidate)
    parameters = ", ".join(
        f".param .align {PARAMETER_ALIGNMENT} .b8 stage{e.number}[{e.size}]" for e in stages
    )
    barriers = [0] * bool(candidate.needs.barriers) + [
        stage.trace.operations[index].operands[0].value
        for stage in stages
        for index, role in stage.trace.roles.items()
        if role is Role.BARRIER
    ]
    body = [f"bar.sync {max(barriers)};"] if barriers else []
    body += [f".shared .align 16 .b8 tile[{shared}];", "st.volatile.shared.u8 [tile], 0;"] if shared else []
    header = ".version 8.0", ".target sm_90a", ".address_size 64", f".visible .entry {name}({parameters})"
    return "\n".join(
        (*header, f".reqntid {', '.join(map(str, stages[0].shape.block))}", "{", *body, "ret;", "}")
    )
