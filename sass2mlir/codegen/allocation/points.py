"""Places in a kernel, as the bits of a mask.

A block has a point where it begins and one where it ends. An instruction has one where it reads and one where
it writes, so a result may take the register of a source that ends there.
"""

from sass2mlir.kernel.intent import Intent


def points(first: int, last: int) -> int:
    return (2 << last) - (1 << first)


def read_point(number: int, index: int) -> int:
    """Of step `index`, in block `number`. The write point is the next."""
    return 2 * (index + number) + 1


def block_points(intent: Intent, number: int) -> tuple[int, int]:
    block = intent.blocks[number]
    return read_point(number, block.start) - 1, read_point(number, block.end)
