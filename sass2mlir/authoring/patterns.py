"""Patterns of one instruction, such as `IMAD* {reg}, {}, {int}, RZ`."""

import contextlib
import fnmatch
import functools
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from sass2mlir.authoring.spelling import Spelling
from sass2mlir.isa.forms import forms
from sass2mlir.isa.operation import EncodingError
from sass2mlir.isa.syntax import ALIASES, parse_operand


def _register(operand: str) -> str:
    if not re.fullmatch(r"R(\d+|Z)", operand):
        raise ValueError(operand)
    return operand


def _integer(operand: str) -> int:
    if not re.fullmatch(r"-?0x\w+", operand):
        raise ValueError(operand)
    return int(operand, 16)


# Each gives what it captures, or raises ValueError.
_HOLES: dict[str, Callable[[str], object]] = {
    "{}": str,
    "{reg}": _register,
    "{int}": _integer,
    "{float}": float,
}


class Pattern(NamedTuple):
    mnemonics: tuple[str, ...]  # globs
    operands: tuple[str, ...] | None  # None for any

    def captures(self, spelling: Spelling) -> tuple[Any, ...] | None:
        """None if it does not match."""
        names = spelling.mnemonic, spelling.exact_mnemonic
        if not any(fnmatch.fnmatchcase(name, glob) for name in names for glob in self.mnemonics):
            return None
        if self.operands is None:
            return ()
        with contextlib.suppress(ValueError):
            pairs = list(zip(self.operands, spelling.operands, strict=True))
            if all(wanted in _HOLES or _is_same(wanted, found) for wanted, found in pairs):
                return tuple(_HOLES[wanted](found) for wanted, found in pairs if wanted in _HOLES)
        return None


@functools.lru_cache(maxsize=256)
def pattern_of(text: str) -> Pattern:
    """Raises ValueError for one that could never match, which would pass for having nothing to do."""
    head, _, rest = re.sub(r"(?<=[\w*?]) *\| *(?=[A-Z*?])", "|", text.strip().rstrip("; ")).partition(" ")
    operands = tuple(each.strip() for each in rest.split(",")) if rest else None
    faults = (*map(_fault_of_a_mnemonic, head.split("|")), *map(_fault_of_an_operand, operands or ()))
    if fault := next(filter(None, faults), None):
        raise ValueError(f"in the pattern {text!r}, {fault}")
    bare = (f"{glob}.*" for glob in head.split("|") if operands is None and "." not in glob)
    return Pattern((*head.split("|"), *bare), operands)


def _fault_of_a_mnemonic(glob: str) -> str | None:
    if glob.startswith("@"):
        return "there is a guard, but a pattern matches under any: see `Instruction.guard`"
    first, *modifiers = glob.split(".")
    if not (opcodes := fnmatch.filter(forms().opcodes, first)):
        return f"{first!r} is no opcode"
    choices = (choice for opcode in opcodes for form in forms().named(opcode) for choice in form.choices)
    known = {each for choice in choices for option in choice.options.values() for each in option.modifiers}
    known |= {alias for opcode, alias in ALIASES if opcode in opcodes}
    strangers = (each for each in modifiers if each.isalnum() and each not in known)
    return next((f"{first} has no modifier {each!r}" for each in strangers), None)


def _fault_of_an_operand(operand: str) -> str | None:
    with contextlib.suppress(EncodingError):
        if operand in _HOLES or (operand.strip(".?") and parse_operand(operand)):
            return None
    return f"{operand!r} is neither an operand nor one of {', '.join(_HOLES)}"


def _is_same(wanted: str, found: str) -> bool:
    """A number may be written in any base, and a word with either sign."""
    with contextlib.suppress(ValueError):
        if "0x" in found:
            return (int(wanted, 0) - int(found, 16)) % (1 << 32) == 0
        return float(wanted) == float(found)
    return wanted == found
