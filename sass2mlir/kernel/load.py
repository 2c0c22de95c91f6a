"""From a function's bytes to its instructions."""

import functools
import struct

from sass2mlir.binary.function import Function
from sass2mlir.isa.control import control_of
from sass2mlir.isa.decoder import decode_body
from sass2mlir.isa.variants import BODY_MASK
from sass2mlir.kernel.model import Instruction, Kernel


def words_of(function: Function) -> list[int]:
    return [low | high << 64 for low, high in struct.iter_unpack("<QQ", function.text)]


def decode_kernel(function: Function) -> Kernel:
    """Never refuses: a word outside the tables becomes an opaque instruction."""
    return Kernel(function, tuple(map(_instruction, words_of(function))))


@functools.lru_cache(maxsize=1 << 17)
def _instruction(word: int) -> Instruction:
    return tuple.__new__(Instruction, (decode_body(word & BODY_MASK), control_of(word), word))
