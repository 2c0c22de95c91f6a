"""An instruction as text: nvdisasm's, and a spelling of it that loses nothing and reads back."""

import functools
import itertools
import math
import re
from typing import TypeAlias

from sass2mlir.isa.codec import build, decode
from sass2mlir.isa.control import Control
from sass2mlir.isa.encoder import shape_of
from sass2mlir.isa.floats import FLOAT_KINDS, parse_float
from sass2mlir.isa.forms import Form, OperandLayout, forms
from sass2mlir.isa.operation import ALWAYS, WORD_BYTES, EncodingError, Kind, Operand, Operation
from sass2mlir.isa.registers import FILE_OF, RZ, URZ, File
from sass2mlir.isa.syntax import HIDES_URZ, FloatLiteral, format_operand, parse_operand, split_operands

# nvdisasm names these special cases after the operands' values. They are no bits of the word.
ALIASES = frozenset(("IMAD", alias) for alias in ("MOV", "SHL", "IADD"))
_JUMPS_THROUGH_REGISTER = frozenset(("BRX", "BRXU", "CALL", "JMX", "JMXU", "RET"))
_INSTRUCTION = re.compile(r"(?:@(\S+)\s+)?([A-Z][\w.]*)\s*(.*?)\s*(?:spare\((0x[0-9a-f]+)\))?")
_OPAQUE = re.compile(r"opaque\((0x[0-9a-f]{1,32})\)")

_Outline: TypeAlias = tuple[object, ...]  # an operand's kind and register files

_format = functools.lru_cache(maxsize=1 << 16)(format_operand)


def prints_target(opcode: str, modifiers: tuple[str, ...]) -> bool:
    """Whether nvdisasm shows the last operand as the position that it names, and not as a distance."""
    return opcode in ("BRA", "BSSY", "LEPC", "ULEPC", "WARPSYNC") or "REL" in modifiers


def render(operation: Operation, control: Control, offset: int) -> str:
    """The instruction at `offset` as nvdisasm prints it in raw mode, without the semicolon."""
    operands = operation.operands
    is_placed = operands and operands[-1].kind is Kind.OFFSET
    return _render(operation, 0 if control.yields else control.reuse, offset if is_placed else 0)


@functools.lru_cache(maxsize=1 << 17)
def _render(operation: Operation, reuse: int, offset: int) -> str:
    if operation.form is None:
        return spell(operation)
    layouts, operands = operation.form.operands, operation.operands
    texts = []
    for layout, operand in zip(layouts, operands, strict=True):
        if operand == layout.default and _is_hidden(operation, layout, layouts):
            continue
        if operand.value < 0 and _is_absolute_address(operation.opcode, operand):
            operand = operand._replace(value=operand.value % (1 << layout.value.width))
        if operand.kind is Kind.OFFSET and prints_target(operation.opcode, operation.modifiers):
            texts.append(hex(offset + WORD_BYTES + operand.value))
        else:
            texts.append(
                _format(operand, False, layout.reuse is not None and reuse >> layout.reuse & 1, layout.style)
            )
    return _join(operation, _alias(operation) + operation.modifiers, texts).rstrip()


def _is_hidden(operation: Operation, layout: OperandLayout, layouts: tuple[OperandLayout, ...]) -> bool:
    together = all(operation.operands[index] == layouts[index].default for index in layout.hidden_with)
    return together and layout.shown_with.isdisjoint(operation.modifiers)


def _is_absolute_address(opcode: str, operand: Operand) -> bool:
    """With no base register, most opcodes print their offset unsigned."""
    base = {Kind.ADDRESS: operand.registers, Kind.BINDLESS: operand.registers[1:]}.get(operand.kind)
    has_no_base = base == (RZ,) or (opcode == "ULDC" and base == (URZ,))
    return has_no_base and opcode not in ("LDGSTS", "LDSM", "STSM")


def _alias(operation: Operation) -> tuple[str, ...]:
    if operation.opcode != "IMAD" or operation.modifiers not in ((), ("U32",)):
        return ()
    _, a, b, c = operation.operands
    if any(operand.registers and FILE_OF[operand.registers[0]] is File.UR for operand in (b, c)):
        return ()
    factor = b.value if b.kind is Kind.INTEGER else None
    adds_nothing = c.registers == (RZ,)
    if (RZ,) in (a.registers, b.registers) or factor == 0 or (factor == 1 and adds_nothing):
        return ("MOV",)
    if factor == 1:
        return ("IADD",)
    is_shift = factor is not None and factor > 0 and factor.bit_count() == 1 and factor != 1 << 16
    return ("SHL",) if is_shift and adds_nothing else ()


def _join(operation: Operation, modifiers: tuple[str, ...], texts: list[str]) -> str:
    if operation.opcode in _JUMPS_THROUGH_REGISTER and len(texts) > 1 and texts[-2].lstrip("U")[0] == "R":
        texts[-2:] = [" ".join(texts[-2:])]
    guard = "" if operation.guard is ALWAYS else f"@{_format(operation.guard)} "
    return f"{guard}{'.'.join((operation.opcode, *modifiers))} {', '.join(texts)}"


@functools.lru_cache(maxsize=1 << 17)
def spell(operation: Operation) -> str:
    """A text that `parse` reads back as the same operation. A code position is its distance."""
    if operation.form is None:
        return f"opaque({operation.spare:#x})"
    layouts, operands = operation.form.operands, operation.operands
    hidden = tuple(i for i, layout in enumerate(layouts) if operands[i] == layout.default)
    hidden = hidden and _safe_to_hide(operation.form, hidden)
    texts = [_format(operand, True) for index, operand in enumerate(operands) if index not in hidden]
    text = _join(operation, operation.modifiers, texts).rstrip()
    return f"{text} spare({operation.spare:#x})" if operation.spare else text


@functools.cache
def _safe_to_hide(form: Form, wanted: tuple[int, ...]) -> tuple[int, ...]:
    """The most of these operands that `parse` would put back in the right places."""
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
    error = None
    for form, hidden in _readings(opcode, tuple(map(_outline, given))):
        try:
            rest = iter(given)
            operands = [
                (index in hidden and layout.default) or _fit(next(rest), layout)
                for index, layout in enumerate(form.operands)
            ]
            return build(opcode, modifiers, operands, guard, int(match[4] or "0", 16))
        except EncodingError as refusal:
            error = error or refusal
    known = opcode in forms().opcodes
    raise error or EncodingError(
        f"{opcode} has no form with these operands" if known else f"there is no opcode '{opcode}'"
    )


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
        optional = [index for index, layout in enumerate(form.operands) if layout.default]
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
