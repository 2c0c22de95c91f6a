"""From an instruction's fields to its bits."""

import functools
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

from sass2mlir.isa.forms import GUARD_FIELD, Choice, Form, Mark, OperandLayout, forms
from sass2mlir.isa.operation import ALWAYS, EncodingError, Kind, Operand
from sass2mlir.isa.registers import FILE_OF, NAME_OF, File

Shape: TypeAlias = tuple[tuple[Kind, tuple[File, ...]], ...]


class _Selection(NamedTuple):
    form: Form
    bits: int  # everything but the guard and the operands' numbers


def shape_of(form: Form) -> Shape:
    return tuple((layout.kind, tuple(slot.file for slot in layout.registers)) for layout in form.operands)


def encode_fields(
    opcode: str, modifiers: tuple[str, ...], operands: tuple[Operand, ...], guard: Operand
) -> tuple[Form, int]:
    """The form that has these fields, and the word as ptxas would write it, without a control code."""
    shape = tuple((operand.kind, tuple([FILE_OF[r] for r in operand.registers])) for operand in operands)
    marks = tuple([(index, mark) for index, operand in enumerate(operands) for mark in operand.marks])
    form, bits = _select(opcode, modifiers, shape, marks)
    for layout, operand in zip(form.operands, operands, strict=True):
        bits |= _operand_bits(layout, operand)
    return form, bits | _guard_bits(form, guard)


@functools.cache
def _select(opcode: str, modifiers: tuple[str, ...], shape: Shape, marks: tuple[Mark, ...]) -> _Selection:
    named = forms().named(opcode)
    if not named:
        raise EncodingError(f"there is no opcode '{opcode}'")
    shaped = [form for form in named if shape_of(form) == shape]
    if not shaped:
        raise EncodingError(f"{opcode} has no form with these operands")
    for form in shaped:
        bits = _choose(form.choices, modifiers, frozenset(marks))
        if bits is not None:
            return _Selection(form, form.blank | bits)
    raise EncodingError(f"{opcode} with these operands {_objection(shaped, modifiers, marks)}")


def _objection(shaped: list[Form], modifiers: tuple[str, ...], marks: tuple[Mark, ...]) -> str:
    orders = sorted({order for form in shaped for order in written_orders(form, modifiers)})
    if orders and modifiers not in orders:
        return f"has these modifiers in another order: {' or '.join('.' + '.'.join(each) for each in orders)}"
    if not modifiers and not orders:
        return "needs a modifier"
    wanted = [f".{modifier}" for modifier in modifiers]
    wanted += (f"'{mark}' on operand {at + 1}" for at, mark in marks)
    return f"cannot have {', '.join(wanted)}" if wanted else "needs a mark on an operand"


@functools.cache
def written_orders(form: Form, modifiers: tuple[str, ...]) -> frozenset[tuple[str, ...]]:
    """The orders in which the form can have just these modifiers."""
    return frozenset(_orders(form.choices, Counter(modifiers)))


def _orders(choices: tuple[Choice, ...], left: Counter[str]) -> Iterator[tuple[str, ...]]:
    if not choices:
        if not left:
            yield ()
        return
    for own in {option.modifiers for option in choices[0].options.values()}:
        if Counter(own) <= left:
            yield from (own + rest for rest in _orders(choices[1:], left - Counter(own)))


def _choose(choices: tuple[Choice, ...], modifiers: tuple[str, ...], marks: frozenset[Mark]) -> int | None:
    """The bits whose options spell exactly these modifiers and marks."""
    if not choices:
        return None if modifiers or marks else 0
    field, options = choices[0]
    owned = marks & frozenset().union(*(option.marks for option in options.values()))
    for value, option in options.items():
        taken = len(option.modifiers)
        if option.marks == owned and option.modifiers == modifiers[:taken]:
            rest = _choose(choices[1:], modifiers[taken:], marks - owned)
            if rest is not None:
                return field.place(value) | rest
    return None


def _operand_bits(layout: OperandLayout, operand: Operand) -> int:
    bits = 0
    for slot, register in zip(layout.registers, operand.registers, strict=True):
        bits |= slot.field.place(register - slot.file.first)
    if operand.value or operand.bank:
        value = operand.value
        if operand.kind is Kind.INTEGER and layout.value.width == 32 and -(1 << 31) <= value < 1 << 32:
            # Forms differ in whether they print a 32-bit immediate signed; the bits are the same.
            value = layout.value.extract(layout.value._replace(signed=False).place(value % (1 << 32)))
        bits |= layout.value.place(value) | layout.bank.place(operand.bank)
    return bits


def _guard_bits(form: Form, guard: Operand) -> int:
    if guard == ALWAYS:
        return GUARD_FIELD.place(7)
    (predicate,) = guard.registers
    if FILE_OF[predicate] is not form.guard or guard.marks not in ((), ("!",)):
        raise EncodingError(f"{form.opcode} cannot be guarded by {''.join(guard.marks)}{NAME_OF[predicate]}")
    return GUARD_FIELD.place(predicate - FILE_OF[predicate].first | 8 * bool(guard.marks))
