"""Instructions as an author reads and writes them."""

import functools
import re
from typing import NamedTuple

from sass2mlir.isa import codec, text
from sass2mlir.isa.control import Control
from sass2mlir.isa.operation import EncodingError, Kind, Operation
from sass2mlir.isa.render import render
from sass2mlir.isa.syntax import split_operands

_PARTS = re.compile(r"(?:@(\S+) )?([\w.]*) ?(.*?)(?: ?(?:spare|opaque)\(\w+\))?")
_DECIMAL = re.compile(r"(?<=[ ,])-?\d+(?=\s*(?:,|$))")


class Spelling(NamedTuple):
    guard: str
    mnemonic: str  # as `disasm` has it
    exact_mnemonic: str  # as the MLIR has it, without aliases such as IMAD's .MOV
    operands: tuple[str, ...]  # they lose no bit


@functools.lru_cache(maxsize=1 << 16)
def spelling_of(operation: Operation) -> Spelling:
    if not operation.known:
        return Spelling("", "", "", ())
    guard, exact, operands = _parts(text.spell(operation))
    _, mnemonic, _ = _parts(render(codec.encode(operation, Control()), 0))
    return Spelling(guard, mnemonic, exact, tuple(split_operands(operands)))


def spelling_at(operation: Operation, offset: int | None) -> Spelling:
    """With a code position as `disasm` prints it, and not as the distance that the word holds."""
    spelling = spelling_of(operation)
    if offset is None or all(each.kind is not Kind.OFFSET for each in operation.operands):
        return spelling
    *_, operands = _parts(render(codec.encode(operation, Control()), offset))
    return spelling._replace(operands=tuple(split_operands(operands)))


def read_instruction(line: str) -> Operation:
    """Raises EncodingError. Where the instruction takes integers, they may be decimal."""
    line = line.strip().removesuffix(";").strip().replace(".reuse", "")
    try:
        return text.parse(line)
    except EncodingError:
        return text.parse(_DECIMAL.sub(lambda number: hex(int(number[0])), line))


def _parts(line: str) -> tuple[str, ...]:
    match = _PARTS.fullmatch(line)
    assert match, line
    return match.groups("")
