"""An operation as text that loses nothing and reads back. It is nvdisasm's wherever that is exact."""

import functools
import itertools
import math
import re
from typing import TypeAlias

from sass2mlir.isa.codec import build, decode
from sass2mlir.isa.encoder import shape_of, written_orders
from sass2mlir.isa.floats import FLOAT_KINDS, parse_float
from sass2mlir.isa.forms import Form, OperandLayout, forms
from sass2mlir.isa.operation import ALWAYS, EncodingError, Kind, Operand, Operation
from sass2mlir.isa.registers import FILE_OF, RZ, URZ, File
from sass2mlir.isa.syntax import (
    ALIASES,
    HIDES_URZ,
    FloatLiteral,
    format_operand,
    join_operands,
    parse_operand,
    split_operands,
)

_INSTRUCTION = re.compile(r"(?:@(\S+)\s+)?([A-Z][\w.]*)\s*(.*?)\s*(?:spare\((0x[0-9a-f]+)\))?")
_OPAQUE = re.compile(r"opaque\((0x[0-9a-f]{1,32})\)")

_Outline: TypeAlias = tuple[object, ...]  # an operand's kind and register files


@functools.lru_cache(maxsize=1 << 16)
def _exact(operand: Operand) -> str:
    return format_operand(operand, exact=True)


@functools.lru_cache(maxsize=1 << 17)
def spell(operation: Operation) -> str:
    """A text that `parse` reads back as the same operation. A code position is its distance."""
    opcode, modifiers, operands, guard, spare, _, form, *_ = operation
    if form is None:
        return f"opaque({spare:#x})"
    texts = list(map(_exact, operands))
    if at_default := tuple([index for index, default in _defaults(form) if operands[index] == default]):
        for index in _safe_to_hide(form, at_default):
            del texts[index]
    text = f"{'.'.join((opcode, *modifiers))} {join_operands(opcode, texts)}".rstrip()
    if guard is not ALWAYS:
        text = f"@{_exact(guard)} {text}"
    return f"{text} spare({spare:#x})" if spare else text


@functools.cache
def _defaults(form: Form) -> list[tuple[int, Operand]]:
    return [(index, layout.default) for index, layout in enumerate(form.operands) if layout.default]


@functools.cache
def _safe_to_hide(form: Form, wanted: tuple[int, ...]) -> tuple[int, ...]:
    """The most of these operands that `parse` would put back in the right places, the last first."""
    for size in range(len(wanted), 0, -1):
        for hidden in itertools.combinations(reversed(wanted), size):
            shown = [
                _layout_outline(layout) for index, layout in enumerate(form.operands) if index not in hidden
            ]
            first_form, first_hidden = _readings(form.opcode, tuple(shown))[0]
            if shape_of(first_form) == shape_of(form) and first_hidden == hidden:
                return hidden
    return ()


@functools.lru_cache(maxsize=1 << 17)
def parse(text: str) -> Operation:
    """Read `spell`'s text, or nvdisasm's without reuse flags. Raises EncodingError."""
    if opaque := _OPAQUE.fullmatch(text):
        return decode(int(opaque[1], 16))
    match = _INSTRUCTION.fullmatch(text.strip())
    if not match:
        raise EncodingError(f"cannot read the instruction '{text}'")
    opcode, *written = match[2].split(".")
    modifiers = tuple(modifier for modifier in written if (opcode, modifier) not in ALIASES)
    guard = parse_operand(match[1]) if match[1] else ALWAYS
    if not isinstance(guard, Operand) or guard.kind is not Kind.REGISTER:
        raise EncodingError(f"'{match[1]}' is no guard")
    given = [parse_operand(operand) for operand in split_operands(match[3])]
    refusals = []
    for form, hidden in _readings(opcode, tuple(map(_outline, given))):
        try:
            rest = iter(given)
            operands = [
                (index in hidden and layout.default) or _fit(next(rest), layout)
                for index, layout in enumerate(form.operands)
            ]
            return build(opcode, modifiers, operands, guard, int(match[4] or "0", 16))
        except EncodingError as refusal:
            refusals.append((form, refusal))
    if refusals:
        raise min(refusals, key=lambda each: _strangeness(each[0], modifiers))[1]
    known = opcode in forms().opcodes
    raise EncodingError(
        f"{opcode} has no form with these operands" if known else f"there is no opcode '{opcode}'"
    )


def _strangeness(form: Form, modifiers: tuple[str, ...]) -> tuple[bool, bool]:
    """The form that was meant has the modifiers, if only in another order. Its refusal names the fault."""
    orders = written_orders(form, modifiers)
    return modifiers not in orders, not orders


def _outline(given: Operand | FloatLiteral) -> _Outline:
    return (given.kind, *[FILE_OF[r] for r in given.registers]) if isinstance(given, Operand) else (float,)


def _layout_outline(layout: OperandLayout) -> _Outline:
    kind = (
        float if layout.kind in FLOAT_KINDS else Kind.INTEGER if layout.kind is Kind.OFFSET else layout.kind
    )
    return kind, *(slot.file for slot in layout.registers)


@functools.cache
def _readings(opcode: str, outlines: tuple[_Outline, ...]) -> list[tuple[Form, tuple[int, ...]]]:
    """The forms that such operands could belong to, each with the operands left out. Best fits come first."""
    found = []
    for form in forms().named(opcode):
        optional = [index for index, _ in _defaults(form)]
        missing = len(form.operands) - len(outlines)
        for hidden in itertools.combinations(reversed(optional), missing) if missing >= 0 else ():
            shown = [layout for index, layout in enumerate(form.operands) if index not in hidden]
            found.append((sum(map(_misfit, outlines, shown)), form, hidden))
    return [(form, hidden) for misfit, form, hidden in sorted(found, key=lambda f: f[0]) if misfit < math.inf]


def _misfit(outline: _Outline, layout: OperandLayout) -> float:
    """How many zero registers must be put back for the operand to have this layout."""
    kind, *files = _layout_outline(layout)
    missing = [file for file in files if file not in outline]
    if outline != (kind, *(file for file in files if file not in missing)):
        return math.inf
    return math.inf if File.UR in missing and not layout.style.startswith(HIDES_URZ) else len(missing)


def _fit(given: Operand | FloatLiteral, layout: OperandLayout) -> Operand:
    if isinstance(given, FloatLiteral):
        return Operand(layout.kind, value=parse_float(layout.kind, given.text), marks=given.marks)
    if len(given.registers) < len(layout.registers):
        written = {File.R: RZ, File.UR: URZ} | {FILE_OF[register]: register for register in given.registers}
        return given._replace(registers=tuple(written[slot.file] for slot in layout.registers))
    return given if given.kind is layout.kind else given._replace(kind=layout.kind)
