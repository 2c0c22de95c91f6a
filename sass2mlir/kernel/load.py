"""From a function's bytes to its instructions."""

import struct

from sass2mlir.binary.function import Function
from sass2mlir.isa.codec import decode
from sass2mlir.isa.control import control_of
from sass2mlir.kernel.model import Instruction, Kernel


def decode_kernel(function: Function) -> Kernel:
    """Never refuses: a word outside the tables becomes an opaque instruction."""
    words = [low | high << 64 for low, high in struct.iter_unpack("<QQ", function.text)]
    return Kernel(function, tuple([Instruction(decode(word), control_of(word), word) for word in words]))
