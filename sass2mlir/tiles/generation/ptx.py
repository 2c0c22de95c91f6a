"""PTX text, written line by line. It knows no kernel."""

import struct
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

Operand: TypeAlias = "Register | int | float | str | Sequence[Operand]"  # a sequence is a vector
_PREFIXES = {1: "p", 16: "h", 32: "r", 64: "d"}


class Parameter(NamedTuple):
    name: str
    size: int
    alignment: int


@dataclass(frozen=True, slots=True, eq=False)
class Register:
    """Its operators emit integer instructions. They compare with a sign, and shift and divide without."""

    code: "Code"
    width: int  # 1 for a predicate
    name: str

    def __add__(self, other: "Register | int") -> "Register":
        return self._with(f"add.s{self.width}", other) if other else self

    def __sub__(self, other: "Register | int") -> "Register":
        return self._with(f"sub.s{self.width}", other) if other else self

    def __mul__(self, other: "Register | int") -> "Register":
        return self._with(f"mul.lo.s{self.width}", other)

    def __floordiv__(self, other: int) -> "Register":
        """By a power of two."""
        assert other.bit_count() == 1
        return self >> other.bit_length() - 1

    def __lshift__(self, count: "Register | int") -> "Register":
        return self._with(f"shl.{self.type}", count)

    def __rshift__(self, count: "Register | int") -> "Register":
        return self._with(f"shr.u{self.width}", count)

    def __and__(self, other: "Register | int") -> "Register":
        return self._with(f"and.{self.type}", other)

    def __or__(self, other: "Register | int") -> "Register":
        return self._with(f"or.{self.type}", other)

    def __xor__(self, other: "Register | int") -> "Register":
        return self._with(f"xor.{self.type}", other)

    def __invert__(self) -> "Register":
        return self._with(f"not.{self.type}")

    def __lt__(self, other: "Register | int") -> "Register":
        return self.code.test(f"lt.s{self.width}", self, other)

    def __gt__(self, other: "Register | int") -> "Register":
        return self.code.test(f"gt.s{self.width}", self, other)

    def equals(self, other: "Register | int") -> "Register":
        return self.code.test(f"eq.s{self.width}", self, other)

    def minimum(self, other: "Register | int") -> "Register":
        return self._with(f"min.s{self.width}", other)

    def high_product(self, other: "Register | int") -> "Register":
        """The upper half of the unsigned product."""
        return self._with(f"mul.hi.u{self.width}", other)

    def widened(self) -> "Register":
        """To 64 bits, with zeros."""
        return self.code.value("cvt.u64.u32", self, width=64)

    def select(self, if_true: Operand, if_false: Operand, width: int = 32) -> "Register":
        return self.code.value(f"selp.b{width}", if_true, if_false, self, width=width)

    def assign(self, value: Operand) -> None:
        self.code.emit(f"mov.{self.type}", self, value)

    def update(self, opcode: str, *operands: Operand) -> None:
        """In place: it is the result, and the first operand."""
        self.code.emit(opcode, self, self, *operands)

    @property
    def type(self) -> str:
        return _type(self.width)

    def _with(self, opcode: str, *others: Operand) -> "Register":
        return self.code.value(opcode, self, *others, width=self.width)


class Code:
    """The body of one kernel."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._registers: Counter[int] = Counter()
        self._labels = 0

    def register(self, width: int = 32) -> Register:
        self._registers[width] += 1
        return Register(self, width, f"%{_PREFIXES[width]}{self._registers[width] - 1}")

    def registers(self, count: int) -> list[Register]:
        return [self.register() for _ in range(count)]

    def emit(self, opcode: str, *operands: Operand, when: Register | None = None) -> None:
        guard = f"@{when.name} " if when else ""
        self._lines.append(f"    {guard}{opcode} {', '.join(map(spelled, operands))}".rstrip() + ";")

    def value(self, opcode: str, *operands: Operand, width: int = 32) -> Register:
        self.emit(opcode, result := self.register(width), *operands)
        return result

    def copy(self, value: Operand, width: int = 32) -> Register:
        return self.value(f"mov.{_type(width)}", value, width=width)

    def test(self, comparison: str, a: Operand, b: Operand) -> Register:
        return self.value(f"setp.{comparison}", a, b, width=1)

    def label(self) -> str:
        self._labels += 1
        return f"L{self._labels}"

    def place(self, label: str) -> None:
        self._lines.append(f"{label}:")

    def jump(self, label: str, when: Register | None = None, is_uniform: bool = True) -> None:
        """`is_uniform` promises that the active threads of a warp agree."""
        self.emit("bra.uni" if is_uniform else "bra", label, when=when)

    @contextmanager
    def only_if(self, condition: Register, is_uniform: bool = True) -> Iterator[None]:
        self.jump(end := self.label(), ~condition, is_uniform)
        yield
        self.place(end)

    @contextmanager
    def loop(self) -> Iterator[str]:
        """It goes round until something jumps to the label that it gives."""
        start, end = self.label(), self.label()
        self.place(start)
        self._lines.append('    .pragma "nounroll";')
        yield end
        self.jump(start)
        self.place(end)

    def module(self, parameters: Sequence[Parameter], threads: int, resident: int, name: str) -> str:
        """`resident` blocks must fit on a multiprocessor. Dynamic shared memory is named `shared`."""
        declared = (f"    .param .align {each.alignment} .b8 {each.name}[{each.size}]" for each in parameters)
        lines = (
            ".version 8.5\n.target sm_90a\n.address_size 64\n",
            ".extern .shared .align 1024 .b8 shared[];\n",
            f".visible .entry {name}(",
            ",\n".join(declared),
            f")\n.reqntid {threads}, 1, 1\n.minnctapersm {resident}\n{{",
            *(f"    .reg .{_type(w)} %{_PREFIXES[w]}<{count}>;" for w, count in self._registers.items()),
            *self._lines,
            "}\n",
        )
        return "\n".join(lines)


def in_any_lane(truth: Register) -> Register:
    """ptxas then knows that the warp agrees on a branch, and keeps descriptors in uniform registers."""
    return truth.code.value("vote.sync.any.pred", truth, -1, width=1)


def exchanged(value: Register, distance: int) -> Register:
    """That of the lane whose index differs in these bits."""
    return value.code.value("shfl.sync.bfly.b32", value, distance, 31, -1)


def at(base: Register | str, offset: int = 0) -> str:
    return f"[{spelled(base)}+{offset}]"


def spelled(operand: Operand) -> str:
    match operand:
        case Register():
            return operand.name
        case float():
            return f"0f{struct.pack('>f', operand).hex().upper()}"
        case int() | str():
            return str(operand)
    return f"{{{', '.join(map(spelled, operand))}}}"


def _type(width: int) -> str:
    return "pred" if width == 1 else f"b{width}"
