"""Patterns of one instruction, such as `IMAD* {reg}, {}, {int}, RZ`."""

import contextlib
import functools
import re
from collections.abc import Callable
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from sass2mlir.authoring.spelling import Spelling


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
        if not any(fnmatchcase(name, glob) for name in names for glob in self.mnemonics):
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
    mnemonics, _, rest = text.strip().partition(" ")
    if not re.fullmatch(r"[\w.*?|\[\]!]+", mnemonics):
        raise ValueError(f"the pattern {text!r} must begin with an opcode. It matches under any guard")
    operands = tuple(each.strip() for each in rest.split(",")) if rest else None
    for operand in operands or ():
        if not operand or (operand not in _HOLES and re.search("[{}]", operand)):
            raise ValueError(
                f"in the pattern {text!r}, {operand!r} is neither an operand nor {', '.join(_HOLES)}"
            )
    return Pattern(tuple(mnemonics.split("|")), operands)


def _is_same(wanted: str, found: str) -> bool:
    """A number may be written in any base."""
    with contextlib.suppress(ValueError):
        return wanted == found or _number(wanted) == _number(found)
    return False


def _number(operand: str) -> float:
    return int(operand, 16) if "0x" in operand else float(operand)
