"""The instruction tables. A form is an opcode with one layout of operands; `tools.learn` writes them."""

import functools
import json
import operator
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from sass2mlir.isa.fields import NO_FIELD, Field, parse_field
from sass2mlir.isa.operation import Kind, Operand
from sass2mlir.isa.registers import File
from sass2mlir.isa.syntax import parse_operand

FORMS_PATH = os.path.join(os.path.dirname(__file__), "data", "forms.json")
OPCODE_MASK = 0xFFF | 1 << 91
GUARD_FIELD = parse_field("12-15")

Record: TypeAlias = dict[str, Any]
Mark: TypeAlias = tuple[int, str]  # an operand's index, and a mark on it


class Widths(NamedTuple):
    """How many registers a tuple spans, as a table over the bits that decide it."""

    field: Field
    by_value: Mapping[int, int]

    def of(self, word: int) -> int:
        return self.by_value[self.field.extract(word)]


class RegisterSlot(NamedTuple):
    file: File
    field: Field
    reads: Widths
    writes: Widths


class OperandLayout(NamedTuple):
    kind: Kind
    registers: tuple[RegisterSlot, ...]
    value: Field
    bank: Field
    reuse: int | None  # its bit in Control.reuse
    default: Operand | None  # the text leaves the operand out when it is this...
    shown_with: frozenset[str]  # ...and none of these modifiers is there
    style: str

    @property
    def mask(self) -> int:
        return sum(slot.field.mask for slot in self.registers) | self.value.mask | self.bank.mask


class Option(NamedTuple):
    modifiers: tuple[str, ...]
    marks: frozenset[Mark]


class Choice(NamedTuple):
    """Bits that together select modifiers and marks. Of two values that read alike, ptxas uses the first."""

    field: Field
    options: Mapping[int, Option]


@dataclass(frozen=True, slots=True, eq=False)
class Form:
    opcode: str
    mask: int  # the bits that identify the form
    blank: int  # their value, and what ptxas leaves in the bits that no field owns
    attested: bool  # ptxas was seen to emit it; otherwise those bits are copied from a related form
    guard: File | None
    operands: tuple[OperandLayout, ...]
    choices: tuple[Choice, ...]  # in the order in which their modifiers are written
    group_codes: frozenset[int]  # legal values of Control.reuse under a yield
    reuse_codes: frozenset[int]  # and without one
    scoreboards: frozenset[str]  # which of "write" and "read" it can release

    @property
    def operand_mask(self) -> int:
        # Two operands can share a field: BAR takes its id and its count from one register.
        return functools.reduce(operator.or_, (layout.mask for layout in self.operands), 0)


def parse_form(record: Record) -> Form:
    return Form(
        record["opcode"],
        int(record["mask"], 16),
        int(record["blank"], 16),
        record.get("attested", False),
        File[record["guard"]] if record["guard"] else None,
        tuple(_parse_layout(layout) for layout in record["operands"]),
        tuple(_parse_choice(choice) for choice in record["choices"]),
        frozenset(record.get("group_codes", ())),
        frozenset(record.get("reuse_codes", ())),
        frozenset(record.get("scoreboards", ())),
    )


def _parse_layout(record: Record) -> OperandLayout:
    registers = tuple(
        RegisterSlot(
            File[slot["file"]],
            parse_field(slot["bits"]),
            _parse_widths(slot.get("reads", 0)),
            _parse_widths(slot.get("writes", 0)),
        )
        for slot in record.get("registers", ())
    )
    kind = Kind(record["kind"])
    default = parse_operand(record["default"]) if "default" in record else None
    return OperandLayout(
        kind,
        registers,
        parse_field(record.get("value", "")),
        parse_field(record.get("bank", "")),
        record.get("reuse"),
        default._replace(kind=kind) if isinstance(default, Operand) else None,
        frozenset(record.get("shown_with", ())),
        record.get("style", ""),
    )


def _parse_widths(record: Record | int) -> Widths:
    if isinstance(record, int):
        return Widths(NO_FIELD, {0: record})
    by_value = {value: int(width) for width, values in record["widths"].items() for value in values}
    return Widths(parse_field(record["bits"]), by_value)


def _parse_choice(record: Record) -> Choice:
    options = {int(value): _parse_option(text) for value, text in record["values"].items()}
    return Choice(parse_field(record["bits"]), options)


@functools.cache
def _parse_option(text: str) -> Option:
    """`.F32.FTZ 1:-` is two modifiers, and a minus sign on operand 1."""
    words = text.split()
    modifiers = words.pop(0).split(".")[1:] if text.startswith(".") else []
    marks = (word.partition(":") for word in words)
    return Option(tuple(modifiers), frozenset((int(index), mark) for index, _, mark in marks))


class Forms:
    """All forms, each parsed on first use so that a small cubin pays for few."""

    def __init__(self, records: Iterable[Record]) -> None:
        self._records = list(records)
        self._parsed: dict[int, Form] = {}
        self._by_bits: dict[int, list[int]] = {}
        self._by_opcode: dict[str, list[int]] = {}
        for index, record in enumerate(self._records):
            self._by_bits.setdefault(int(record["blank"], 16) & OPCODE_MASK, []).append(index)
            self._by_opcode.setdefault(record["opcode"], []).append(index)

    @property
    def opcodes(self) -> list[str]:
        return list(self._by_opcode)

    def with_bits(self, opcode_bits: int) -> list[Form]:
        return [self._form(index) for index in self._by_bits.get(opcode_bits, ())]

    def named(self, opcode: str) -> list[Form]:
        return [self._form(index) for index in self._by_opcode.get(opcode, ())]

    def _form(self, index: int) -> Form:
        if index not in self._parsed:
            self._parsed[index] = parse_form(self._records[index])
        return self._parsed[index]


@functools.cache
def forms() -> Forms:
    with open(FORMS_PATH, encoding="utf-8") as file:
        return Forms(json.load(file)["forms"])


def options_of(form: Form, word: int) -> list[Option] | None:
    """What each of the form's choices selects in `word`, or None if the word is not of this form."""
    if (word ^ form.blank) & form.mask:
        return None
    try:
        return [choice.options[choice.field.extract(word)] for choice in form.choices]
    except KeyError:
        return None
