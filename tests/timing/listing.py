"""Tiny kernels written by hand, as lines of `control | instruction`."""

import re

from sass2mlir.binary.function import Function
from sass2mlir.contracts import completion
from sass2mlir.contracts.verdict import Subject, unknown
from sass2mlir.errors import RefusalError
from sass2mlir.isa import codec, text
from sass2mlir.isa.control import Control
from sass2mlir.kernel.load import decode_kernel


def control(words):
    """`4 y w0 r1 [23] u5`: stall, yield, write and read scoreboards, waits, reuse flags."""

    def number(letter):
        found = re.search(rf"{letter}(\d+)", words)
        return int(found[1]) if found else None

    waits = re.search(r"\[(\d*)]", words)
    wait = sum(1 << int(digit) for digit in waits[1]) if waits else 0
    return Control(int(words.split()[0]), "y" in words, number("w"), number("r"), wait, number("u") or 0)


def text_of(pairs):
    return b"".join(codec.encode(*pair).to_bytes(16, "little") for pair in pairs)


def assemble(listing, is_entry=True):
    """A branch names its target's line, as in `BRA #2`. An EXIT is added."""
    pairs = []
    for index, line in enumerate([*listing.strip().splitlines(), "5 | EXIT"]):
        words, instruction = line.split("|")
        instruction = re.sub(r"#(\d+)", lambda m, index=index: hex(16 * (int(m[1]) - index - 1)), instruction)
        pairs.append((text.parse(instruction.strip()), control(words)))
    return decode_kernel(Function("k", is_entry, text_of(pairs), 255, (), (), (), b""))


def judge(kernel, edit=None):
    try:
        return completion.check(Subject(kernel, edit))
    except RefusalError as refusal:
        return unknown(refusal.reason, *(offset // 16 for offset in refusal.offsets))
