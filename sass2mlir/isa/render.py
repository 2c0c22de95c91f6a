"""A word as nvdisasm prints it. It goes from bits to text directly, which a listing needs to be quick."""

import functools
import itertools
from typing import NamedTuple

from sass2mlir.isa.forms import OperandLayout
from sass2mlir.isa.operation import ALWAYS, WORD_BYTES, Kind, Operand
from sass2mlir.isa.registers import FILE_OF, RZ, URZ, File
from sass2mlir.isa.syntax import JUMPS_THROUGH_REGISTER, format_operand, join_operands
from sass2mlir.isa.variants import (
    BODY_MASK,
    GUARD_MASK,
    MOST_CACHED_OPERANDS,
    OperandSpec,
    Variant,
    variant_of,
)

_NO_YIELD = 1 << 109
_FIRST_REUSE_BIT = 122
_UNPRINTED_SLOT = 3


def prints_target(opcode: str, modifiers: tuple[str, ...]) -> bool:
    """Whether nvdisasm shows the last operand as the position that it names, and not as a distance."""
    return opcode in ("BRA", "BSSY", "LEPC", "ULEPC", "WARPSYNC") or "REL" in modifiers


def render(word: int, offset: int) -> str:
    """The instruction at `offset` in raw mode, with its guard and without the semicolon."""
    text = _render(word)
    return text if isinstance(text, str) else text.at(offset)


def render_all(words: list[int]) -> list[tuple[int, str]]:
    """The offset and text of each word of a function."""
    texts = zip(itertools.count(0, WORD_BYTES), map(_render, words))
    return [(offset, text if isinstance(text, str) else text.at(offset)) for offset, text in texts]


class _Jump(NamedTuple):
    """A text that ends in a code position."""

    head: str
    distance: int

    def at(self, offset: int) -> str:
        return f"{self.head} {offset + WORD_BYTES + self.distance:#x}"


@functools.lru_cache(maxsize=1 << 17)
def _render(word: int) -> str | _Jump:
    variant = variant_of(word)
    if variant is None:
        return f"opaque({word & BODY_MASK:#x})"
    guards, mnemonic, printers, is_plain = _style(variant)
    if not word & _NO_YIELD:
        word &= BODY_MASK  # under a yield the reuse bits are a group code, which does not show
    texts = [text for mask, printer in printers if (text := printer[word & mask])]
    if is_plain:
        return f"{guards[word & GUARD_MASK]}{mnemonic} {', '.join(texts)}".rstrip()
    opcode = variant.form.opcode
    if opcode == "IMAD":
        a, b, c = [reader[word & mask].operand for mask, reader in variant.readers[1:]]
        mnemonic = opcode + _alias(a, b, c) + mnemonic.removeprefix(opcode)
    text = f"{guards[word & GUARD_MASK]}{mnemonic} {join_operands(opcode, texts)}"
    if _names_target(variant):
        return _Jump(text.rpartition(" ")[0], variant.form.operands[-1].value.extract(word))
    return text


class _Printer(dict[int, str]):
    """One operand's text by its bits and its reuse flag, filled on demand. Empty if it is left out."""

    def __init__(self, spec: OperandSpec, hidden: Operand | None, style: str, is_unsigned: bool) -> None:
        self.spec, self.hidden, self.style, self.is_unsigned = spec, hidden, style, is_unsigned

    def __missing__(self, bits: int) -> str:
        if len(self) >= MOST_CACHED_OPERANDS:
            self.clear()
        operand = self.spec.operand(bits)
        if operand.value < 0 and self.is_unsigned and _has_no_base(operand, self.style):
            operand = operand._replace(value=operand.value % (1 << self.spec.value.width))
        reuse = bool(bits >> _FIRST_REUSE_BIT)
        text = self[bits] = (
            "" if operand == self.hidden else format_operand(operand, False, reuse, self.style)
        )
        return text


_shared_printer = functools.cache(_Printer)


class _Style(NamedTuple):
    guards: dict[int, str]
    mnemonic: str
    printers: tuple[tuple[int, _Printer], ...]
    is_plain: bool  # its text is its parts, joined


@functools.cache
def _style(variant: Variant) -> _Style:
    form = variant.form
    guards = {
        bits: "" if g.operand is ALWAYS else f"@{format_operand(g.operand)} "
        for bits, g in variant.guards.items()
    }
    printers = tuple(
        (mask | _reuse_bit(layout), _printer(variant, layout, reader.spec))
        for layout, (mask, reader) in zip(form.operands, variant.readers, strict=True)
    )
    has_alias = form.opcode == "IMAD" and variant.modifiers in ((), ("U32",))
    is_plain = not (has_alias or form.opcode in JUMPS_THROUGH_REGISTER or _names_target(variant))
    return _Style(guards, ".".join((form.opcode, *variant.modifiers)), printers, is_plain)


def _reuse_bit(layout: OperandLayout) -> int:
    slot = layout.reuse
    return 0 if slot is None or slot == _UNPRINTED_SLOT else 1 << (_FIRST_REUSE_BIT + slot)


def _printer(variant: Variant, layout: OperandLayout, spec: OperandSpec) -> _Printer:
    hidden = layout.default if layout.shown_with.isdisjoint(variant.modifiers) else None
    # With no base register, all but these print an address's offset unsigned.
    is_unsigned = variant.form.opcode not in ("LDGSTS", "LDSM", "STSM")
    return _shared_printer(spec._replace(place=0), hidden, layout.style, is_unsigned)


def _has_no_base(operand: Operand, style: str) -> bool:
    base = {Kind.ADDRESS: operand.registers, Kind.BINDLESS: operand.registers[1:]}.get(operand.kind)
    return base == (RZ,) or (base == (URZ,) and bool(style))


def _names_target(variant: Variant) -> bool:
    form = variant.form
    return (
        bool(form.operands)
        and form.operands[-1].kind is Kind.OFFSET
        and prints_target(form.opcode, variant.modifiers)
    )


def _alias(a: Operand, b: Operand, c: Operand) -> str:
    """nvdisasm names a few cases of a * b + c after the operands' values. They are no bits of the word."""
    for operand in (b, c):
        if operand.registers and FILE_OF[operand.registers[0]] is File.UR:
            return ""
    factor = b.value if b.kind is Kind.INTEGER else None
    adds_nothing = c.registers == (RZ,)
    if (RZ,) in (a.registers, b.registers) or factor == 0 or (factor == 1 and adds_nothing):
        return ".MOV"
    if factor == 1:
        return ".IADD"
    is_shift = factor is not None and factor > 0 and factor.bit_count() == 1 and factor != 1 << 16
    return ".SHL" if is_shift and adds_nothing else ""
