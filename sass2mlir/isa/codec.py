"""Words to operations and back."""

import functools
from collections.abc import Iterable

from sass2mlir.isa.control import MAX_STALL, MAX_STALL_WITHOUT_YIELD, SCOREBOARDS, Control
from sass2mlir.isa.decoder import decode_body
from sass2mlir.isa.encoder import encode_fields
from sass2mlir.isa.fields import Field
from sass2mlir.isa.forms import Form
from sass2mlir.isa.operation import ALWAYS, EncodingError, Kind, Operand, Operation, sorted_marks
from sass2mlir.isa.variants import BODY_MASK

__all__ = [
    "EncodingError",
    "build",
    "control_fault",
    "decode",
    "encode",
    "rebuild",
    "reuse_slots",
    "with_value",
]


def decode(word: int) -> Operation:
    """Never fails: a word outside the tables is opaque."""
    return decode_body(word & BODY_MASK)


def encode(operation: Operation, control: Control) -> int:
    """The word, built from the operation's fields alone."""
    return _encode_body(operation) | control.bits()


@functools.lru_cache(maxsize=1 << 17)
def _encode_body(operation: Operation) -> int:
    if not operation.known:
        return operation.spare
    return (
        encode_fields(operation.opcode, operation.modifiers, operation.operands, operation.guard)[1]
        ^ operation.spare
    )


def build(
    opcode: str,
    modifiers: Iterable[str],
    operands: Iterable[Operand],
    guard: Operand = ALWAYS,
    spare: int = 0,
) -> Operation:
    """The operation with these fields. Raises EncodingError if no word has them."""
    modifiers = tuple(modifiers)
    operands = tuple(o._replace(marks=sorted_marks(o.marks)) if len(o.marks) > 1 else o for o in operands)
    form, body = encode_fields(opcode, modifiers, operands, guard)
    operation = decode(body ^ spare)
    if operation.form is not form or operation.modifiers != modifiers or operation.spare != spare:
        cause = f"the spare bits {spare:#x}" if spare else "these modifiers"
        raise EncodingError(f"{opcode} is not understood with {cause}")
    if any(
        got.registers != wanted.registers for got, wanted in zip(operation.operands, operands, strict=True)
    ):
        raise EncodingError(f"two operands of {opcode} share a field, so they must be one register")
    return operation


def rebuild(
    operation: Operation,
    *,
    opcode: str | None = None,
    modifiers: Iterable[str] | None = None,
    operands: Iterable[Operand] | None = None,
    guard: Operand | None = None,
) -> Operation:
    """The operation with some fields changed. Its spare bits survive, or the edit raises EncodingError."""
    edited = build(
        operation.opcode if opcode is None else opcode,
        operation.modifiers if modifiers is None else modifiers,
        operation.operands if operands is None else operands,
        guard or operation.guard,
        operation.spare,
    )
    if operation.spare and edited.form is not operation.form:
        raise EncodingError(f"the spare bits {operation.spare:#x} would mean something else in the new form")
    return edited


def with_value(operation: Operation, value: int) -> Operation:
    """Set the operand that holds a code position: the OFFSET, or else the first INTEGER."""
    field = _position_field(operation.form) if operation.form else None
    if field is None:
        raise EncodingError(f"{operation.opcode} has no operand that can hold a code position")
    return decode_body(_encode_body(operation) & ~field.mask | field.place(value))


@functools.cache
def _position_field(form: Form) -> Field | None:
    holders = (
        layout for kind in (Kind.OFFSET, Kind.INTEGER) for layout in form.operands if layout.kind is kind
    )
    return next((layout.value for layout in holders), None)


def reuse_slots(operation: Operation) -> tuple[int | None, ...]:
    """For each operand, its bit in `Control.reuse`, if it has one."""
    return tuple(layout.reuse for layout in operation.form.operands) if operation.form else ()


def control_fault(operation: Operation, control: Control) -> str | None:
    """Why the control code is illegal for this operation. An opaque word gets the general rules alone."""
    form, name = operation.form, operation.opcode
    if not 0 <= control.stall <= MAX_STALL:
        return f"a stall of {control.stall} does not fit its field"
    if not control.yields and not 1 <= control.stall <= MAX_STALL_WITHOUT_YIELD:
        return f"a stall of {control.stall} needs a yield"
    if control.yields and control.reuse and not control.stall:
        return "a group code needs a stall"
    for role, scoreboard in (("write", control.write_scoreboard), ("read", control.read_scoreboard)):
        if scoreboard is not None and not 0 <= scoreboard < SCOREBOARDS:
            return f"there is no scoreboard {scoreboard}"
        if scoreboard is not None and form and role not in form.scoreboards:
            return f"{name} cannot release a {role} scoreboard"
    if form and control.reuse not in (form.group_codes if control.yields else form.reuse_codes):
        return f"{name} cannot have the {'group' if control.yields else 'reuse'} code {control.reuse}"
    return None
