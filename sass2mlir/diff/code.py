"""Instructions with their code positions taken out, so that moving one changes nothing else."""

from collections.abc import Mapping
from typing import NamedTuple

from sass2mlir.binary.function import Function
from sass2mlir.contracts.equivalence.pairing import data_constants
from sass2mlir.errors import RefusalError
from sass2mlir.isa.codec import encode
from sass2mlir.isa.operation import WORD_BYTES, EncodingError
from sass2mlir.kernel.load import decode_kernel
from sass2mlir.kernel.model import Kernel
from sass2mlir.kernel.references import References, references
from sass2mlir.kernel.transfers import ANCHORED_WAYS, TRANSFER_OPCODES, placeless, transfer_of

_PADDING = (0x000FC000 << 96 | 0x7918).to_bytes(WORD_BYTES, "little")  # the NOP that fills up a section


class Code(NamedTuple):
    kernel: Kernel
    words: list[int]  # without positions, and without the padding
    targets: Mapping[int, int]  # by instruction, the offset that it names
    tables: Mapping[int, tuple[int, ...]]  # by indirect branch, the offsets in its jump table
    constants: bytes  # its own bank, with those tables cleared


def length_of(function: Function) -> int:
    """Its instructions, without the padding."""
    end = len(function.text)
    while function.text.endswith(_PADDING, 0, end):
        end -= WORD_BYTES
    return end // WORD_BYTES


def read_both(a: Function, b: Function) -> tuple[Code, Code]:
    """Both are read in one way, or a return address would be a position in one and a number in the other."""
    first, second = decode_kernel(a), decode_kernel(b)
    try:
        return _code(first, first.analysis(references)), _code(second, second.analysis(references))
    except RefusalError:
        return _code(first, _plain_references(first)), _code(second, _plain_references(second))


def _code(kernel: Kernel, named: References) -> Code:
    words = [instruction.word for instruction in kernel.instructions[: length_of(kernel.function)]]
    targets = {}
    for index, target in {**named.targets, **dict.fromkeys(named.anchored, 0)}.items():
        operation, control, _ = kernel.instructions[index]
        try:
            words[index] = encode(placeless(operation, True), control)
        except EncodingError:  # it has no field for a position
            continue
        targets[index] = target * WORD_BYTES
    constants = data_constants(kernel) if named.table_offsets else kernel.function.constants
    tables = {at: tuple(index * WORD_BYTES for index in table) for at, table in named.tables.items()}
    return Code(kernel, words, targets, tables, constants)


def _plain_references(kernel: Kernel) -> References:
    """What single instructions say, where the control flow as a whole is not understood."""
    targets = {}
    for index, (operation, _, _) in enumerate(kernel.instructions):
        transfer = transfer_of(operation) if operation.opcode in TRANSFER_OPCODES else None
        if transfer and transfer.distance is not None:
            target, within = divmod((index + 1) * WORD_BYTES + transfer.distance, WORD_BYTES)
            is_inside = not within and 0 <= target < len(kernel.instructions)
            if is_inside and not (transfer.way in ANCHORED_WAYS and target):
                targets[index] = target
    return References(targets, {}, frozenset(), {}, {}, ())
