"""The text of operands, in nvdisasm's notation."""

import functools
import re
from typing import NamedTuple

from sass2mlir.isa.floats import FLOAT_KINDS, render_float, spell_float
from sass2mlir.isa.operation import EncodingError, Kind, Operand, sorted_marks
from sass2mlir.isa.registers import FILE_OF, NAME_OF, REGISTER_NAMED, RZ, URZ, File, Register

GAP = "gap"  # c[0x0] [0x8]
HIDES_URZ = "hides URZ"  # [R2.64], where other forms print [R2.64+URZ]
HIDES_URZ_AFTER_PAIR = "hides URZ after a pair"  # but prints [R2.U32+URZ]

# nvdisasm's names for special cases of IMAD. They are no bits of the word.
ALIASES = frozenset(("IMAD", alias) for alias in ("MOV", "SHL", "IADD"))
JUMPS_THROUGH_REGISTER = frozenset(("BRX", "BRXU", "CALL", "JMX", "JMXU", "RET"))

_INTEGER = re.compile(r"-?0x[0-9a-fA-F]+")
_FLOAT = re.compile(r"([-+]?(?:\d+(?:\.\d+)?(?:e[-+]?\d+)?|INF|[QS]NAN)|NAN\(0x[0-9a-f]+\)) ?((?:\.\D.*)?)")
_MARKED = re.compile(r"([-~!]?)(\|?)(?:(\w*) ?((?:\[[^]]*\] ?)+)|(U?[RP](?:\d+|Z|T)|B\d+)\b)(.*)")
_NAME = re.compile(r"[\w.?]+|\{[\d,]+\}")
_OPERAND_BREAK = re.compile(r"\s*,\s*(?![^{]*\})|(?<=\w) +(?=-?0x)")
_BRACKETED = {
    ("c", 2): Kind.CONSTANT,
    ("cx", 2): Kind.BINDLESS,
    ("", 1): Kind.ADDRESS,
    ("desc", 2): Kind.DESCRIBED,
    ("desc", 1): Kind.DESCRIPTOR,
    ("gdesc", 1): Kind.MATRICES,
}
_PREFIX = {kind: prefix for (prefix, _), kind in _BRACKETED.items()}


class FloatLiteral(NamedTuple):
    """A float as written. Only the instruction's form says which format it has."""

    text: str
    marks: tuple[str, ...]


def split_operands(text: str) -> list[str]:
    return _OPERAND_BREAK.split(text.strip()) if text.strip() else []


def join_operands(opcode: str, texts: list[str]) -> str:
    """A jump's register and its displacement have no comma between them."""
    if opcode in JUMPS_THROUGH_REGISTER and len(texts) > 1 and texts[-2].lstrip("U")[0] == "R":
        texts = [*texts[:-2], " ".join(texts[-2:])]
    return ", ".join(texts)


@functools.lru_cache(maxsize=1 << 16)
def parse_operand(text: str) -> Operand | FloatLiteral:
    """A code position reads as an INTEGER, and an RZ that the text leaves out stays out."""
    if _INTEGER.fullmatch(text):
        return Operand(Kind.INTEGER, value=int(text, 16))
    if match := _FLOAT.fullmatch(text):
        return FloatLiteral(match[1], _suffixes(match[2]))
    if match := _MARKED.fullmatch(text):
        sign, bar, prefix, brackets, name, rest = match.groups()
        if not re.fullmatch(r"(\.[\w?]+)*" + (r"\|(\.[\w?]+)*" if bar else ""), rest):
            raise EncodingError(f"cannot read the operand '{text}'")
        core = _parse_brackets(prefix, brackets) if brackets else Operand(Kind.REGISTER, (_register(name),))
        return core._replace(marks=sorted_marks((*sign, *bar, *core.marks, *_suffixes(rest))))
    if _NAME.fullmatch(text):
        return Operand(Kind.NAME, marks=(text,))
    raise EncodingError(f"cannot read the operand '{text}'")


def _suffixes(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"\.[\w?]+", text))


def _register(name: str) -> Register:
    if name not in REGISTER_NAMED:
        raise EncodingError(f"there is no register '{name}'")
    return REGISTER_NAMED[name]


def _parse_brackets(prefix: str, brackets: str) -> Operand:
    parts = re.findall(r"\[([^]]*)\]", brackets)
    kind = _BRACKETED.get((prefix, len(parts)))
    if kind is None or (kind is Kind.CONSTANT and not _INTEGER.fullmatch(parts[0])):
        raise EncodingError(f"cannot read the operand '{prefix}{brackets}'")
    bank = int(parts.pop(0), 16) if kind is Kind.CONSTANT else 0
    terms = [term.strip() for part in parts for term in part.split("+")]
    names = [term for term in terms if not _INTEGER.fullmatch(term)]
    value = sum(int(term, 16) for term in terms if term not in names)
    registers = tuple(_register(name.partition(".")[0]) for name in names)
    return Operand(kind, registers, value, bank, _suffixes(" ".join(names)))


def format_operand(operand: Operand, exact: bool = False, reuse: bool = False, style: str = "") -> str:
    """`exact` keeps NaN payloads and every register. `style` is the form's quirk, if it has one."""
    kind, registers, value, _, marks = operand
    if kind is Kind.NAME:
        return marks[0]
    if kind is Kind.INTEGER or kind is Kind.OFFSET:
        return hex(value)
    suffix = "".join(mark for mark in marks if mark[0] == ".")
    if kind in FLOAT_KINDS:
        return (spell_float if exact else render_float)(kind, value) + suffix
    if kind is Kind.ADDRESS or kind is Kind.DESCRIBED:
        return _format_brackets(operand, suffix, exact, style)
    sign = "".join(mark for mark in marks if mark in "-~!")
    bar = "|" * ("|" in marks)
    if kind is not Kind.REGISTER:
        return f"{sign}{bar}{_format_brackets(operand, '', exact, style)}{suffix}{bar}"
    if FILE_OF[registers[0]] is File.R and not (bar and suffix == ".H1"):
        return f"{sign}{bar}{NAME_OF[registers[0]]}{bar}{'.reuse' * reuse}{suffix}"
    return f"{sign}{bar}{NAME_OF[registers[0]]}{suffix}{bar}"


def _format_brackets(operand: Operand, suffix: str, exact: bool, style: str) -> str:
    kind, registers, value, bank, _ = operand
    head = ""
    if kind is Kind.CONSTANT:
        head = f"[{bank:#x}]"
    elif kind is Kind.BINDLESS or kind is Kind.DESCRIBED:
        head, registers = f"[{NAME_OF[registers[0]]}]", registers[1:]
    hides_urz = style == HIDES_URZ or (style == HIDES_URZ_AFTER_PAIR and suffix == ".64")
    if suffix.startswith(".X") and registers == (RZ,) and not exact:
        suffix = ""
    terms = [NAME_OF[which] for which in registers if which != URZ or not hides_urz]
    if suffix:
        terms[0] += suffix
    if value or not terms:
        terms.append(hex(value))
    elif kind is Kind.BINDLESS and terms == ["RZ"]:
        terms.append("0x0")
    if len(terms) > 1 and terms[0] == "RZ" and kind is not Kind.DESCRIBED and not (exact and registers[1:]):
        del terms[0]
    return f"{_PREFIX.get(kind, '')}{head}{' ' * (style == GAP)}[{'+'.join(terms)}]"
