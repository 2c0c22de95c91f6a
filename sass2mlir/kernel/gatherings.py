"""The stretches from a WARPSYNC.COLLECTIVE to its ENDCOLLECTIVE.

Threads may gather from several such stretches, and the machine runs one of them for all. So the
registers that one names are read and written in threads that arrived at another, and ptxas names the same.
"""

from sass2mlir.kernel.model import Kernel
from sass2mlir.kernel.transfers import TRANSFER_OPCODES


def gatherings(kernel: Kernel) -> dict[int, range]:
    """Use as `kernel.analysis(gatherings)`: each stretch, by the WARPSYNC that opens it."""
    stretches, opening = {}, None
    for index, (operation, _, _) in enumerate(kernel.instructions):
        if operation.opcode == "WARPSYNC" and "COLLECTIVE" in operation.modifiers:
            opening = index
        elif operation.opcode == "ENDCOLLECTIVE" and opening is not None:
            stretches[opening] = range(opening + 1, index + 1)
    return stretches


def listing(kernel: Kernel, stretch: range) -> list[object]:
    """Equal for two stretches that do the same in the same registers, wherever they lie."""
    operations = (kernel.instructions[index].operation for index in stretch)
    return [
        operation.effects if operation.opcode in TRANSFER_OPCODES else operation
        for operation in operations
        if operation.opcode != "NOP"
    ]


def gathered_registers(kernel: Kernel) -> dict[int, int]:
    """By each instruction of a stretch, and the one that opens it: a mask of all that the stretch touches."""
    masks: dict[int, int] = {}
    for opening, stretch in kernel.analysis(gatherings).items():
        mask = 0
        for index in stretch:
            effects = kernel.instructions[index].operation.effects
            mask |= effects.read_mask | effects.write_mask
        masks |= dict.fromkeys((opening, *stretch), mask)
    return masks
