"""An instruction as its meaning reads it. Each modifier and mark is struck off as it is read.

One that is left over leaves the instruction without a meaning, so none can be ignored by oversight.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeAlias, TypeVar

from sass2mlir.isa.meaning.formula import Expr, Primitive, join, make, number
from sass2mlir.isa.operation import Kind
from sass2mlir.isa.registers import File

_T = TypeVar("_T")


class NoMeaningError(Exception):
    """What this instruction does is not known."""


def require(condition: object) -> None:
    if not condition:
        raise NoMeaningError


class Words:
    """The modifiers or marks that are still to be read."""

    def __init__(self, words: Sequence[str]) -> None:
        self.unread = list(words)

    def has(self, word: str) -> bool:
        return self.pick({word: True}, False)

    def pick(self, table: Mapping[str, _T], default: _T | None = None) -> _T:
        """What the table has for the first word that it knows. With no default, there must be one."""
        for word in self.unread:
            if word in table:
                self.unread.remove(word)
                return table[word]
        if default is None:
            raise NoMeaningError
        return default


class Place(NamedTuple):
    """Where a source comes from. It names no register, so instructions that differ only in those share it."""

    kind: Kind
    file: File | None  # of its registers
    contents: tuple[Expr, ...]  # of its registers, the lowest first; none for RZ
    value: int
    bank: int
    marks: tuple[str, ...]


class Source(Words):
    def __init__(self, place: Place) -> None:
        super().__init__(place.marks)
        self.kind, self.file, self._contents, self._value, self._bank, _ = place

    def bits(self, width: int = 32) -> Expr:
        """Before any mark is applied."""
        match self.kind:
            case Kind.REGISTER | Kind.NAME:
                held = join(*reversed(self._contents)) if self._contents else number(0, width)
                require(held.width == width)
                return held
            case Kind.CONSTANT:
                address = number(self._value) + (self._contents[0] if self._contents else 0)
                return make(Primitive.CONSTANT, width, (address,), self._bank)
            case Kind.F64:
                return number(self._value << 32, width)
            case Kind.INTEGER | Kind.F32 | Kind.F16 | Kind.BF16:
                return number(self._value, width)
        raise NoMeaningError

    def immediate(self) -> int:
        require(self.kind is Kind.INTEGER)
        return self._value

    def integer(self, width: int = 32) -> Expr:
        return self.signs_applied(self.bits(width))

    def signs_applied(self, value: Expr) -> Expr:
        return -value if self.has("-") else ~value if self.has("~") else value

    def truth(self) -> Expr:
        return ~self.bits(1) if self.has("!") else self.bits(1)


class Reading(Words):
    def __init__(self, modifiers: Sequence[str], places: Sequence[Place]) -> None:
        super().__init__(modifiers)
        self.sources = list(map(Source, places))


# A value for each destination, in the order written. None is one that is not known, and so must be RZ or PT.
Results: TypeAlias = Sequence[Expr | None]
Meaning: TypeAlias = Callable[[Reading], Results]
MEANINGS: dict[str, Meaning] = {}


def meaning(*opcodes: str) -> Callable[[Meaning], Meaning]:
    def declare(function: Meaning) -> Meaning:
        MEANINGS.update(dict.fromkeys(opcodes, function))
        return function

    return declare
