"""Finds which bits of a word hold its operands, by flipping each in turn."""

import itertools
from typing import NamedTuple

from sass2mlir.isa.fields import NO_FIELD, Field, field_over
from sass2mlir.isa.floats import FLOAT_KINDS
from sass2mlir.isa.forms import GUARD_FIELD
from sass2mlir.isa.operation import Kind
from sass2mlir.isa.registers import FILE_OF, File
from tools.learn.probing import Experiment, Reading

PROBED_BITS = [*range(16, 91), *range(92, 102), 104]
# Reads differently in every float format, and no single flip makes it infinite or NaN.
_DISTINCT_FLOAT = 0x49AB4567


class UnlearnableError(Exception):
    """The word's text does not fit the model of fields and choices."""


class Layout(NamedTuple):
    base: int  # a word whose operands all show, and stay in view under any single flip
    reading: Reading
    fields: tuple[Field, ...]  # one for each of `reading.numbers`
    flips: dict[int, Reading | None]  # by bit, for the bits outside the fields


def with_field(word: int, field: Field, value: int) -> int:
    return word & ~field.mask | field.place(value)


def find_layout(seed: int, reading: Reading) -> Experiment[Layout]:
    word = with_field(seed, GUARD_FIELD, 1)
    if any(operand.kind in FLOAT_KINDS for operand in reading.operands):
        word = with_field(word, field_over(range(32, 64)), _DISTINCT_FLOAT)
    for _ in range(10):
        at_word, *flipped = yield [word, *(word ^ 1 << bit for bit in PROBED_BITS)]
        if at_word is None:
            raise UnlearnableError("typical operands make it illegal")
        flips = dict(zip(PROBED_BITS, flipped, strict=True))
        steps = _steps(word, at_word, flips)
        better = word ^ _revealing_bits(at_word, flips)
        if better == word:
            better = _with_typical_operands(word, at_word, steps)
        if better == word:
            fields = _fields(word, at_word, steps)
            others = {bit: flip for bit, flip in flips.items() if not any(bit in step for step in steps)}
            return Layout(word, at_word, fields, others)
        word = better
    raise UnlearnableError("its operands do not settle")


def _revealing_bits(reading: Reading, flips: dict[int, Reading | None]) -> int:
    """Bits that bring a hidden operand (a PT, an RZ) into view: two neighbours give it two values."""
    for (low, one), (high, other) in itertools.pairwise(flips.items()):
        if (
            one
            and other
            and high == low + 1
            and one.shape == other.shape
            and len(one.numbers) > len(reading.numbers)
            and len(one.operands) <= len(reading.operands) + 1
            and one.modifiers == other.modifiers == reading.modifiers
            and one.numbers != other.numbers
        ):
            return 3 << low
    return 0


def _steps(word: int, reading: Reading, flips: dict[int, Reading | None]) -> list[dict[int, int]]:
    """For each number in the text: the bits that change nothing else, and what setting each one adds."""
    numbers = reading.numbers
    steps: list[dict[int, int]] = [{} for _ in numbers]
    frame = (reading.shape, reading.modifiers, reading.marks)
    for bit, flipped in flips.items():
        if flipped and (flipped.shape, flipped.modifiers, flipped.marks) == frame:
            changes = [
                (at, new - old) for at, (old, new) in enumerate(zip(numbers, flipped.numbers, strict=True))
            ]
            changes = [(at, change) for at, change in changes if change]
            if len({change for _, change in changes}) == 1 and abs(changes[0][1]).bit_count() == 1:
                for at, change in changes:
                    steps[at][bit] = -change if word >> bit & 1 else change
    return steps


def _roles(reading: Reading) -> list[File | Kind | None]:
    """For each number in the text: a register's file, a value's kind, or None for a bank."""
    return [role for o in reading.operands for role in (*(FILE_OF[r] for r in o.registers), o.kind, None)]


def _with_typical_operands(word: int, reading: Reading, steps: list[dict[int, int]]) -> int:
    """Move every number at least two flips away from zero and from all ones, where operands vanish."""
    distinct: dict[int, int] = {}  # equal registers would let two layouts pass for one
    for role, step in zip(_roles(reading), steps, strict=True):
        if not step or role in FLOAT_KINDS:
            continue
        turn = distinct.setdefault(min(step), len(distinct))
        top = max(abs(weight) for weight in step.values())
        if role in (File.P, File.UP, None):
            typical = 1
        elif isinstance(role, File):
            typical = (24, 40, 48, 20, 36, 12)[turn % 6] if top >= 32 else 6
        elif len(step) <= 2:
            typical = sum(map(abs, step.values()))
        else:
            # The top bit shows whether a choice makes the number signed.
            typical = 6 * min(abs(weight) for weight in step.values()) | top * (len(step) >= 16)
        for bit, weight in step.items():
            word = word & ~(1 << bit) | (bool(typical & abs(weight)) ^ _field(step).inverted) << bit
    return word


def _field(step: dict[int, int]) -> Field:
    if not step:
        return NO_FIELD
    bits = sorted(step, key=lambda bit: abs(step[bit]))
    lowest, highest = step[bits[0]], step[bits[-1]]
    return Field(field_over(bits).runs, abs(lowest).bit_length() - 1, highest < 0 < lowest, lowest < 0)


def _fields(word: int, reading: Reading, steps: list[dict[int, int]]) -> tuple[Field, ...]:
    fields = []
    for role, number, step in zip(_roles(reading), reading.numbers, steps, strict=True):
        field = _field(step)
        expected = number - role.first if isinstance(role, File) else number
        linear = all(field.extract(1 << bit) - field.extract(0) == weight for bit, weight in step.items())
        if field.extract(word) != expected or not linear or (isinstance(role, File) and not step):
            raise UnlearnableError(f"no plain field holds the number {expected:#x}")
        fields.append(field)
    return tuple(fields)
