"""A kernel and its instructions, as text. These classes are public: names are added, and never changed."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from sass2mlir.authoring import editing
from sass2mlir.authoring.patterns import pattern_of
from sass2mlir.authoring.scratch import free_registers
from sass2mlir.authoring.spelling import Spelling, spelling_at
from sass2mlir.errors import RefusalError
from sass2mlir.isa.operation import Kind, Operand
from sass2mlir.isa.registers import CONSTANT_REGISTERS, NAME_OF, Register
from sass2mlir.isa.syntax import join_operands, parse_operand

if TYPE_CHECKING:  # a plug-in is loaded without MLIR
    from sass2mlir.ir.ops import Op, Value
    from sass2mlir.ir.routine import Routine


class Match(NamedTuple):
    instruction: Instruction
    values: tuple[Any, ...]  # one for each hole of the pattern


class Kernel:
    """A pass is given one to edit. Those of a `Binary` can only be read."""

    def __init__(self, name: str, lift: Callable[[], Routine], editor: editing.Editor | None = None) -> None:
        self.name = name
        self._lift, self._editor = functools.cache(lift), editor

    def __repr__(self) -> str:
        return f"<Kernel {self.name!r}>"

    @property
    def blocks(self) -> list[list[Instruction]]:
        """The basic blocks that can be reached, in layout order. Editing while looping over them is safe."""
        reached = (block.ops for block in self._lift().blocks if block.predecessors)
        return [[Instruction(op, self) for op in ops] for ops in reached if ops]

    @property
    def instructions(self) -> list[Instruction]:
        return [instruction for block in self.blocks for instruction in block]

    def match(self, pattern: str) -> list[Match]:
        """Every instruction that fits a pattern such as `IMAD* {reg}, {}, {int}, RZ`."""
        pattern_of(pattern)
        return [found for each in self.instructions if (found := each.match(pattern))]


class Instruction:
    """An edit returns whether it was made. If it was not, nothing has changed, and the report says why."""

    def __init__(self, op: Op, kernel: Kernel) -> None:
        self._op, self._kernel = op, kernel
        self.offset = op.offset  # in the kernel that the pass was given; None if the pass has added it

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Instruction) and other._op is self._op

    def __hash__(self) -> int:
        return id(self._op)

    def __repr__(self) -> str:
        return f"<{self}>"

    def __str__(self) -> str:
        guard, mnemonic, _, operands = self._spelling
        line = f"{mnemonic} {join_operands(self.opcode, list(operands))}".rstrip()
        return f"@{guard} {line}" if guard else line

    @property
    def guard(self) -> str:
        """Such as `!P0`, or empty."""
        return self._spelling.guard

    @property
    def opcode(self) -> str:
        """Empty for a word that is not understood."""
        return self._op.operation.opcode

    @property
    def modifiers(self) -> tuple[str, ...]:
        return tuple(self._spelling.mnemonic.split(".")[1:])

    @property
    def operands(self) -> tuple[str, ...]:
        return self._spelling.operands

    @property
    def reads(self) -> tuple[str, ...]:
        """Each register, with the guard, implicit ones and every part of a tuple."""
        return _names(self._op.operation.effects.reads)

    @property
    def writes(self) -> tuple[str, ...]:
        return _names(self._op.operation.effects.writes)

    @property
    def stall(self) -> int | None:
        """None, like `yields`, for a new instruction: it gets its control code once the pass has ended."""
        return None if (control := self._op.control) is None else control.stall

    @property
    def yields(self) -> bool | None:
        return None if (control := self._op.control) is None else control.yields

    def match(self, pattern: str) -> Match | None:
        values = pattern_of(pattern).captures(self._spelling)
        return None if values is None else Match(self, values)

    def producer(self, register: str) -> Instruction | None:
        """The last to write the register, perhaps under a guard. None at the entry, or where paths differ."""
        op = (value := self._value_in(register)) and value.op
        return None if op is None else Instruction(op, self._kernel)

    def same_value(self, register: str, other: Instruction) -> bool:
        """Whether the register certainly holds here what it holds just before the other instruction."""
        if _register_in(register) is None:
            return True
        value = self._value_in(register)
        return value is not None and value == other._value_in(register)

    def users(self) -> list[Instruction] | None:
        """Those that read its results. None if one is merged with other values where paths meet."""
        from sass2mlir.ir.ops import Op

        users = [user for value in self._op.results for user in value.users]
        ops = sorted((user for user in users if isinstance(user, Op)), key=lambda op: op.offset or 0)
        return (
            [Instruction(op, self._kernel) for op in dict.fromkeys(ops)] if len(ops) == len(users) else None
        )

    def free_registers(self) -> list[str]:
        """General registers that the kernel has, and that its replacement may use as scratch."""
        return [NAME_OF[each] for each in free_registers(self._kernel._lift().source, self._op)]

    def replace(self, line: str, /, *more: str) -> bool:
        """By these instructions, which take its guard and must write those of its results that are used."""
        return self._edit(lambda: editing.replace(self._op, (line, *more)))

    def insert_before(self, line: str, /, *more: str) -> bool:
        return self._edit(lambda: editing.insert(self._op, (line, *more)))

    def move_before(self, other: Instruction) -> bool:
        """Within its block."""
        return self._edit(lambda: editing.move(self._op, other._op))

    def erase(self) -> bool:
        return self._edit(lambda: editing.erase(self._op))

    def set_control(self, *, stall: int | None = None, yields: bool | None = None) -> bool:
        return self._edit(lambda: editing.set_control(self._op, stall, yields))

    def decline(self, reason: str) -> None:
        """Have the report say why the pass left it alone."""
        self._editor.decline(self.offset, reason)

    @property
    def _spelling(self) -> Spelling:
        return spelling_at(self._op.operation, self.offset)

    @property
    def _editor(self) -> editing.Editor:
        if self._kernel._editor is None:
            raise TypeError("a kernel can be edited only by a pass that it was given to: see Binary.edit")
        return self._kernel._editor

    def _value_in(self, operand: str) -> Value | None:
        if (register := _register_in(operand)) is None:
            return None
        own = (value for value in self._op.operands if value.register == register)
        try:
            return next(own, None) or self._op.value_in(register)
        except RefusalError:
            return None

    def _edit(self, edit: Callable[[], bool]) -> bool:
        return self._editor.attempt(self.offset, edit)


def _register_in(operand: str) -> Register | None:
    """Whatever its signs. None for a number, a constant or RZ, which no instruction writes."""
    found = parse_operand(operand) if isinstance(operand, str) else None
    if found is None or (isinstance(found, Operand) and found.kind is Kind.NAME):
        raise ValueError(f"{operand!r} is no register")
    registers = set(found.registers) - CONSTANT_REGISTERS if isinstance(found, Operand) else set()
    if registers and not (isinstance(found, Operand) and found.kind is Kind.REGISTER):
        raise ValueError(f"{operand!r} is an address: name one of its registers")
    return next(iter(registers), None)


def _names(registers: tuple[Register, ...]) -> tuple[str, ...]:
    return tuple(NAME_OF[each] for each in dict.fromkeys(registers))
