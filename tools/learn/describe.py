"""Learns one form from one word of it, as a record of the tables."""

import random
from collections.abc import Iterator
from typing import NamedTuple

from sass2mlir.isa.control import Control
from sass2mlir.isa.fields import Field, parse_field
from sass2mlir.isa.forms import GUARD_FIELD, OPCODE_MASK, Choice, Option, Record
from sass2mlir.isa.operation import Kind, Operand
from sass2mlir.isa.registers import FILE_OF, NAME_OF, File
from sass2mlir.isa.syntax import GAP, HIDES_URZ, HIDES_URZ_AFTER_PAIR, split_operands
from tools.learn.choices import Chooser
from tools.learn.layout import Layout, UnlearnableError, find_layout, with_field
from tools.learn.probing import Experiment, Reading, is_reserved

_OPERAND_KINDS = parse_field("9-11,91")
_SIBLING_SAMPLES = 12
_REUSE_BITS = 3  # nvdisasm ignores the fourth


class Learned(NamedTuple):
    record: Record | None
    strangers: list[tuple[int, Reading]]  # seeds of other forms
    problem: str = ""


def learn_form(seed: int, reading: Reading) -> Experiment[Learned]:
    chooser = None
    try:
        layout = yield from find_layout(seed, reading)
        chooser = Chooser(layout)
        choices = [_without_reserved(choice) for choice in (yield from chooser.find_choices())]
        record = _record(layout, choices)
        typical = layout.base
        for choice in choices:
            typical = with_field(typical, choice.field, next(iter(choice.options)))
        yield from _add_defaults(record, layout, typical, choices)
        yield from _add_hidden_urz(record, layout, typical, choices)
        yield from _add_controls(record, typical)
        siblings = yield from _siblings(typical, choices)
        return Learned(record, chooser.strangers() + siblings)
    except UnlearnableError as error:
        problem = "" if is_reserved(reading.text) else f"{reading.text}: {error}"
        return Learned(None, chooser.strangers() if chooser else [], problem)


def _siblings(word: int, choices: list[Choice]) -> Experiment[list[tuple[int, Reading]]]:
    """The same operation with other kinds of operand. Some take so few modifiers that a sweep misses them."""
    choose = random.Random(word).choice
    samples = [word] * _SIBLING_SAMPLES
    for field, options in choices:
        samples = [with_field(sample, field, choose(list(options))) for sample in samples]
    words = [with_field(sample, _OPERAND_KINDS, kinds) for sample in samples for kinds in range(16)]
    return [(sibling, reading) for sibling, reading in zip(words, (yield words), strict=True) if reading]


def _spell(option: Option) -> str:
    modifiers = "".join(f".{modifier}" for modifier in option.modifiers)
    return " ".join([modifiers, *(f"{index}:{mark}" for index, mark in sorted(option.marks))]).strip()


def _without_reserved(choice: Choice) -> Choice:
    options = {value: option for value, option in choice.options.items() if not is_reserved(_spell(option))}
    if not options:
        raise UnlearnableError("a field has reserved values only")
    return Choice(choice.field, options)


def _operand_fields(layout: Layout) -> Iterator[tuple[Operand, list[Field], Field, Field]]:
    fields = iter(layout.fields)
    for operand in layout.reading.operands:
        yield operand, [next(fields) for _ in operand.registers], next(fields), next(fields)


def _record(layout: Layout, choices: list[Choice]) -> Record:
    mask = OPCODE_MASK | (0 if layout.reading.guard else GUARD_FIELD.mask)
    blank = with_field(layout.base & OPCODE_MASK, GUARD_FIELD, 0 if layout.reading.guard else 7)
    tables = []
    for field, options in choices:
        texts = {value: _spell(option) for value, option in options.items()}
        if len(options) == 1:
            mask |= field.mask
            blank |= field.place(next(iter(options)))
            texts = {0: next(iter(texts.values()))}
        is_ignored = len(texts) in (1, 1 << field.width) and not any(texts.values())
        if not is_ignored:
            tables.append({"bits": str(field) * (len(options) > 1), "values": texts})
    written = _written_operands(layout.reading)
    operands = []
    for text, (operand, registers, value, bank) in zip(written, _operand_fields(layout), strict=True):
        slots = [
            {"file": FILE_OF[r].name, "bits": str(f)}
            for r, f in zip(operand.registers, registers, strict=True)
        ]
        described = {"kind": operand.kind.value, "registers": slots, "value": str(value), "bank": str(bank)}
        operands.append(
            {key: item for key, item in {**described, "style": GAP * ("] [" in text)}.items() if item}
        )
    head = {
        "opcode": layout.reading.opcode,
        "mask": hex(mask),
        "blank": hex(blank),
        "guard": layout.reading.guard,
    }
    return {**head, "operands": operands, "choices": tables}


def _written_operands(reading: Reading) -> list[str]:
    return split_operands(reading.text.partition(reading.opcode)[2].partition(" ")[2])


def _add_defaults(record: Record, layout: Layout, word: int, choices: list[Choice]) -> Experiment[None]:
    """Find the operands that the text leaves out at some value."""
    candidates = list(_possible_defaults(layout, choices))
    words = [word & ~mask | bits for _, _, mask, bits in candidates]
    operands = record["operands"]
    for (index, text, _, _), hider, reading in zip(candidates, words, (yield words), strict=True):
        if reading is None or len(reading.operands) >= len(operands) or "default" in operands[index]:
            continue
        if len(reading.operands) < len(operands) - 1:
            raise UnlearnableError("one operand's value hides several")
        operands[index]["default"] = text
        if modifiers := (yield from _modifiers_that_show(hider, len(reading.operands), choices)):
            operands[index]["shown_with"] = modifiers


def _single_changes(word: int, choices: list[Choice]) -> list[int]:
    return [with_field(word, field, value) for field, options in choices for value in options]


def _modifiers_that_show(word: int, operand_count: int, choices: list[Choice]) -> Experiment[list[str]]:
    """BAR.SYNC leaves out a count of zero, and BAR.ARV prints it."""
    readings = yield _single_changes(word, choices)
    showing = {m for r in readings if r and len(r.operands) > operand_count for m in r.modifiers}
    hiding = {m for r in readings if r and len(r.operands) == operand_count for m in r.modifiers}
    return sorted(showing - hiding)


def _possible_defaults(layout: Layout, choices: list[Choice]) -> Iterator[tuple[int, str, int, int]]:
    """An operand's index, a value at which it might vanish, and the mask and bits that give it that value."""
    for index, (operand, registers, value, _) in enumerate(_operand_fields(layout)):
        if operand.kind in (Kind.INTEGER, Kind.OFFSET):
            yield index, "0x0", value.mask, 0
            yield index, hex(value.extract(value.mask)), value.mask, value.mask
        elif operand.kind is Kind.REGISTER and (file := FILE_OF[operand.registers[0]]) is not File.B:
            name, mask = NAME_OF[file(file.size - 1)], registers[0].mask
            bits = 0 if registers[0].inverted else mask
            negations = [c for c in choices if any((index, "!") in o.marks for o in c.options.values())]
            if not negations:
                yield index, name, mask, bits
            for field, options in negations:
                for mark in ("", "!"):
                    chosen = next(v for v, o in options.items() if ((index, "!") in o.marks) == bool(mark))
                    yield index, mark + name, mask | field.mask, bits | field.place(chosen)


def _add_hidden_urz(record: Record, layout: Layout, word: int, choices: list[Choice]) -> Experiment[None]:
    for index, (operand, registers, _, _) in enumerate(_operand_fields(layout)):
        if operand.kind is Kind.ADDRESS and registers and FILE_OF[operand.registers[-1]] is File.UR:
            readings = yield [variant | registers[-1].mask for variant in _single_changes(word, choices)]
            if any(r and len(r.operands) < len(layout.reading.operands) for r in readings):
                raise UnlearnableError("a URZ hides another operand")
            hidden = [len(r.operands[index].registers) < len(registers) for r in readings if r]
            if any(hidden):
                record["operands"][index]["style"] = HIDES_URZ if all(hidden) else HIDES_URZ_AFTER_PAIR


def _add_controls(record: Record, word: int) -> Experiment[None]:
    codes = range(1 << _REUSE_BITS)
    controls = [Control(yields=yields, reuse=code) for yields in (True, False) for code in codes]
    controls += [Control(write_scoreboard=0), Control(read_scoreboard=0)]
    readings = dict(zip(controls, (yield [word | control.bits() for control in controls]), strict=True))
    record["scoreboards"] = [
        name for name, control in zip(("write", "read"), controls[-2:], strict=True) if readings[control]
    ]
    for slot in range(_REUSE_BITS):
        if reading := readings[Control(yields=False, reuse=1 << slot)]:
            for operand, text in zip(record["operands"], _written_operands(reading), strict=False):
                if ".reuse" in text:
                    operand["reuse"] = slot
    record["group_codes"] = [code for code in codes if readings[Control(reuse=code)]]
    record["reuse_codes"] = [code for code in codes if readings[Control(yields=False, reuse=code)]]
    _add_metadata_slot(record)


def _add_metadata_slot(record: Record) -> None:
    """ptxas sets the fourth bit on sparse products alone, where the next one reads the same metadata."""
    is_sparse = any(".SP" in choice["values"].values() for choice in record["choices"])
    if is_sparse and record["opcode"] in ("HMMA", "IMMA"):
        record["operands"][-2]["reuse"] = _REUSE_BITS
        record["reuse_codes"] += [code | 1 << _REUSE_BITS for code in record["reuse_codes"]]
