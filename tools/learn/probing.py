"""Asking nvdisasm about words. It is slow to start, so many small experiments share each run."""

import re
from collections.abc import Callable, Generator, Iterable, Sequence
from typing import NamedTuple, TypeAlias, TypeVar

from sass2mlir.isa.control import CONTROL_MASK, Control
from sass2mlir.isa.floats import render_float
from sass2mlir.isa.operation import WORD_BYTES, EncodingError, Kind, Operand
from sass2mlir.isa.registers import FILE_OF
from sass2mlir.isa.render import prints_target
from sass2mlir.isa.syntax import ALIASES, FloatLiteral, parse_operand, split_operands
from tools.oracle import Printed, disassemble

_Answer = TypeVar("_Answer")
_Result = TypeVar("_Result")

PLAIN_CONTROL = Control().bits()
_INSTRUCTION = re.compile(r"(?:@!?(U?P)\w )?\s*(\S+)\s*(.*)")
# Where a float immediate can stand, in the order in which a pair of halves is written.
_FLOAT_PLACES = [(Kind.F32, 32, 32), (Kind.F64, 32, 32)] + [
    (kind, position, 16) for position in (48, 32) for kind in (Kind.F16, Kind.BF16)
]


class Reading(NamedTuple):
    """A word as nvdisasm printed it."""

    text: str
    guard: str | None
    opcode: str
    modifiers: tuple[str, ...]
    operands: tuple[Operand, ...]

    @property
    def shape(self) -> tuple[object, ...]:
        return self.opcode, *((o.kind, *(FILE_OF[r].name for r in o.registers)) for o in self.operands)

    @property
    def numbers(self) -> tuple[int, ...]:
        return tuple(n for o in self.operands for n in (*o.registers, o.value, o.bank))

    @property
    def marks(self) -> frozenset[tuple[int, str]]:
        return frozenset((index, mark) for index, o in enumerate(self.operands) for mark in o.marks)


# An experiment yields words, is sent their readings, and in the end returns what it found.
Experiment: TypeAlias = Generator[list[int], list[Reading | None], _Result]


def is_reserved(text: str) -> bool:
    """nvdisasm prints reserved values of a field instead of rejecting them."""
    return "???" in text or "INVALID" in text


def body_of(word: int) -> int:
    return word & ~CONTROL_MASK


def read_all(words: Sequence[int]) -> list[Reading | None]:
    """A word with no control code is given a plain one."""
    complete = [word if word & CONTROL_MASK else word | PLAIN_CONTROL for word in words]
    return [
        printed and _read(word, printed) for word, printed in zip(words, disassemble(complete), strict=True)
    ]


def _read(word: int, printed: Printed) -> Reading | None:
    match = _INSTRUCTION.fullmatch(printed.text)
    assert match, printed
    opcode, *written = match[2].split(".")
    modifiers = tuple(modifier for modifier in written if (opcode, modifier) not in ALIASES)
    try:
        operands = [
            _resolve(parse_operand(text), word) for text in split_operands(match[3].replace(".reuse", ""))
        ]
    except EncodingError:
        return None
    if operands and operands[-1].kind is Kind.INTEGER:
        if prints_target(opcode, modifiers):
            target = (operands[-1].value + (1 << 63)) % (1 << 64) - (1 << 63)
            operands[-1] = Operand(Kind.OFFSET, value=target - printed.offset - WORD_BYTES)
        elif opcode in ("BRX", "BRXU"):
            operands[-1] = operands[-1]._replace(kind=Kind.OFFSET)
    return Reading(printed.text, match[1], opcode, modifiers, tuple(operands))


def _resolve(operand: Operand | FloatLiteral, word: int) -> Operand:
    if isinstance(operand, Operand):
        return operand
    for kind, position, width in _FLOAT_PLACES:
        bits = word >> position & ((1 << width) - 1)
        if render_float(kind, bits).strip() == operand.text:
            return Operand(kind, value=bits, marks=operand.marks)
    raise EncodingError(f"no float format prints {operand.text}")


def run_together(
    experiments: Iterable[Generator[list[int], list[_Answer], _Result]],
    ask: Callable[[list[int]], list[_Answer]],
) -> list[_Result]:
    """Advance all experiments in step, with one question to the oracle for each step."""
    running = dict(enumerate(experiments))
    results: dict[int, _Result] = {}
    answers: dict[int, _Answer] = {}
    asked: dict[int, list[int]] = {}
    while running:
        for index, experiment in list(running.items()):
            try:
                asked[index] = (
                    experiment.send([answers[word] for word in asked[index]])
                    if index in asked
                    else next(experiment)
                )
            except StopIteration as stop:
                results[index] = stop.value
                del running[index]
                asked.pop(index, None)
        words = list(dict.fromkeys(word for words in asked.values() for word in words))
        answers = dict(zip(words, ask(words) if words else [], strict=True))
    return [results[index] for index in sorted(results)]
