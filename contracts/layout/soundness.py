"""What holds of any function's code positions, with no original to compare with."""

from collections.abc import Callable, Iterator

from sass2mlir.binary import attributes
from sass2mlir.binary.attributes import Id, name_of
from sass2mlir.binary.function import Function
from sass2mlir.contracts.verdict import Verdict, unknown, violated
from sass2mlir.isa.operation import WORD_BYTES, Operation
from sass2mlir.isa.traits import Trait, traits_of
from sass2mlir.kernel.model import Kernel
from sass2mlir.kernel.references import references
from sass2mlir.kernel.transfers import ANCHORED_WAYS, TRANSFER_OPCODES, Transfer, Way, transfer_of

LINE_BYTES = 128
_ABSOLUTE_WAYS = (Way.OUTSIDE, Way.ABSOLUTE_RETURN, Way.UNMODELLED)


def _opcode_in(*opcodes: str) -> Callable[[Operation], bool]:
    return lambda operation: operation.opcode in opcodes


def _has(traits: Trait, *or_opcodes: str) -> Callable[[Operation], bool]:
    return lambda operation: bool(traits_of(operation) & traits) or operation.opcode in or_opcodes


_ACROSS_LANES = _has(Trait.COLLECTIVE | Trait.SYNCHRONIZES, "NOP")
# What each attribute may name. The first three hold by definition, and the rest in all of ptxas's output.
_KINDS: dict[int, tuple[str, Callable[[Operation], bool]]] = {
    Id.EXIT_INSTR_OFFSETS: ("an EXIT", _opcode_in("EXIT")),
    Id.INDIRECT_BRANCH_TARGETS: ("an indirect branch", _opcode_in("BRX", "BRXU", "JMX", "JMXU")),
    Id.SYSCALL_OFFSETS: ("a CALL", _opcode_in("CALL")),
    Id.ANNOTATIONS: ("a spill or a refill", _has(Trait.LOADS | Trait.STORES, "MOV", "R2UR")),
    Id.UNUSED_LOAD_BYTE_OFFSET: ("a load", _has(Trait.LOADS, "LDC", "ULDC")),
    Id.ATOM16_EMUL_INSTR_REG_MAP: ("a memory access", _has(Trait.LOADS | Trait.STORES)),
    Id.MBARRIER_INSTR_OFFSETS: ("an mbarrier operation", _has(Trait.SYNCHRONIZES, "NOP")),
    Id.COOP_GROUP_INSTR_OFFSETS: ("a collective operation", _ACROSS_LANES),
    Id.INT_WARP_WIDE_INSTR_OFFSETS: ("a warp-wide operation", _ACROSS_LANES),
}
# ptxas expands some collective operations into sequences, so another instruction there proves no fault.
_LOOSELY_KNOWN = (Id.COOP_GROUP_INSTR_OFFSETS, Id.INT_WARP_WIDE_INSTR_OFFSETS)


def findings(kernel: Kernel) -> Iterator[Verdict]:
    function = kernel.function
    if len(function.text) % LINE_BYTES:
        yield violated(f"the text is not padded to {LINE_BYTES} bytes", len(kernel.instructions) - 1)
    yield from _fields(kernel)
    yield from _ranges(function)
    yield from _marks(kernel)
    yield from _unlisted_exits(kernel)
    yield from _tables(function)
    yield from doubts(kernel)
    kernel.analysis(references)  # traces return addresses to their calls, and loads to their tables


def doubts(kernel: Kernel) -> Iterator[Verdict]:
    """What may hold a code position that cannot be seen."""
    for attribute in kernel.function.attributes:
        if not attributes.is_understood(attribute):
            yield unknown(f"{name_of(attribute.id)} is not understood, and may hold code positions")
    for index, instruction in enumerate(kernel.instructions):
        if not instruction.operation.opcode:
            yield unknown("an instruction that is not understood may name a code position", index)
            return


def positional_fields(kernel: Kernel) -> Iterator[tuple[int, Transfer, int]]:
    """Each instruction whose own field is a code position, and the offset at which that field aims."""
    for index, (operation, _, _) in enumerate(kernel.instructions):
        transfer = transfer_of(operation) if operation.opcode in TRANSFER_OPCODES else None
        if transfer and transfer.distance is not None and transfer.way not in _ABSOLUTE_WAYS:
            yield index, transfer, (index + 1) * WORD_BYTES + transfer.distance


def _is_instruction(function: Function, offset: int) -> bool:
    return offset % WORD_BYTES == 0 and 0 <= offset < len(function.text)


def _fields(kernel: Kernel) -> Iterator[Verdict]:
    patched = {relocation.offset // WORD_BYTES for relocation in kernel.function.relocations}
    for index, transfer, aim in positional_fields(kernel):
        opcode = kernel.instructions[index].operation.opcode
        if index in patched:
            continue
        if transfer.way in ANCHORED_WAYS and aim:
            yield violated(f"this {opcode} counts from {aim:#x}, not from the function's start", index)
        elif not _is_instruction(kernel.function, aim):
            yield violated(f"this {opcode} names {aim:#x}, where no instruction begins", index)


def _ranges(function: Function) -> Iterator[Verdict]:
    for carrier, offset, size in _spans(function):
        if offset % WORD_BYTES or size % WORD_BYTES or not 0 <= offset <= offset + size <= len(function.text):
            yield violated(f"{carrier} names {offset:#x} to {offset + size:#x}, which are not instructions")


def _spans(function: Function) -> Iterator[tuple[str, int, int]]:
    for symbol in function.symbols:
        yield f"the symbol {symbol.name}", symbol.offset, symbol.size
    for frame in function.frames:
        yield "an entry of .debug_frame", frame.offset, frame.size
    for sequence in function.lines:
        yield sequence.section, sequence.offset, 0
    for pointer in function.pointers:
        yield f"a relocation of {pointer.section}", pointer.offset, 0 if pointer.is_debug else WORD_BYTES
    for relocation in function.relocations:
        if (base := function.origin_of(relocation.symbol)) is not None:
            yield f"the relocation at {relocation.offset:#x}", base + relocation.addend, WORD_BYTES


def _marks(kernel: Kernel) -> Iterator[Verdict]:
    function = kernel.function
    for id, offset in attributes.marks(function):
        if not _is_instruction(function, offset):
            yield violated(f"{name_of(id)} names {offset:#x}, where no instruction begins")
            continue
        index = offset // WORD_BYTES
        operation = kernel.instructions[index].operation
        if id in _KINDS and operation.known and not _KINDS[id][1](operation):
            judge = unknown if id in _LOOSELY_KNOWN else violated
            yield judge(f"{name_of(id)} names this {operation.opcode}, which is not {_KINDS[id][0]}", index)
    masks = attributes.group_masks(function)
    if masks and len(masks) != len(attributes.entries(function, Id.COOP_GROUP_INSTR_OFFSETS)):
        yield violated(
            f"{name_of(Id.COOP_GROUP_MASK_REGIDS)} does not have one mask for each group operation"
        )


def _unlisted_exits(kernel: Kernel) -> Iterator[Verdict]:
    listed = set(attributes.exits(kernel.function))
    for index, instruction in enumerate(kernel.instructions if listed else ()):
        if instruction.operation.opcode == "EXIT" and index * WORD_BYTES not in listed:
            yield violated(f"{name_of(Id.EXIT_INSTR_OFFSETS)} does not list this EXIT", index)


def _tables(function: Function) -> Iterator[Verdict]:
    bank = set(attributes.words_of(function.constants))
    for branch, targets in attributes.indirect_branches(function).items():
        for target in targets if all(targets) else ():  # ptxas 11.8 writes zeros for most or all
            if not _is_instruction(function, target):
                fault = "where no instruction begins"
            elif bank and target not in bank:
                fault = "which its jump table does not hold"
            else:
                continue
            name = name_of(Id.INDIRECT_BRANCH_TARGETS)
            yield violated(f"{name} gives this branch the target {target:#x}, {fault}", branch // WORD_BYTES)
