"""A function with one word replaced, as a mutant has it."""

from dataclasses import replace

from sass2mlir.binary.function import Function
from sass2mlir.isa.operation import WORD_BYTES


def with_word(function: Function, offset: int, word: int) -> Function:
    before, after = function.text[:offset], function.text[offset + WORD_BYTES :]
    return replace(function, text=before + word.to_bytes(WORD_BYTES, "little") + after)
