"""What each instruction does to a Machine. One that has no meaning here makes all that it writes unknown."""

import functools
import re

from sass2mlir.host import arithmetic, vectors
from sass2mlir.host.arithmetic import Flags, Operation, outcome, sign_extend
from sass2mlir.host.image import WORD
from sass2mlir.host.instructions import (
    RAX,
    RBP,
    RCX,
    RDI,
    RDX,
    RSI,
    RSP,
    Immediate,
    Instruction,
    Memory,
    Operand,
    Register,
    accesses,
)
from sass2mlir.host.machine import Machine
from sass2mlir.host.values import ALL, Value, both, extract, made_from, number, select
from sass2mlir.host.vectors import Meaning

_ALLOCATION = 1 << 24  # stands for the unknown size of an alloca
_MAX_FILL_BYTES = 1 << 10
_KEEPS_FLAGS = re.compile(r"v?mov\w*|lea|push|pop|nop|endbr64|cmov\w+|set\w+|j\w+|c[dw]\w+|not|leave")
_ONLY_READS = re.compile(r"prefetch\w+|f(i?ld|i?add|i?subr?|i?mul|i?divr?|ldcw)|i?div|i?mul|v?ldmxcsr")
_UNBOUNDED = re.compile(
    r"sys\w+|int|enter|f?x(save|rstor)\w*|v?maskmov(dqu|q)|(lock )?bt[crs]|(push|pop)f\w*|loop\w*"
)


def execute(machine: Machine, instruction: Instruction) -> None:
    machine.instruction = instruction
    meaning, keeps_flags = _look_up(instruction.name)
    flags = machine.state.flags
    if instruction.operands is None:
        machine.give_up()
    else:
        meaning(machine, *instruction.operands)
    if not keeps_flags and machine.state.flags is flags:
        machine.state.flags = None


@functools.cache
def _look_up(name: str) -> tuple[Meaning, bool]:
    """The meaning, and whether it leaves the flags alone."""
    meaning = _MEANINGS.get(name) or vectors.meaning_of(name, _unmodelled)
    for prefix, family in _FAMILIES.items():
        if meaning is None and name.startswith(prefix):
            meaning = family
    return meaning or _unmodelled, bool(_KEEPS_FLAGS.fullmatch(name))


def _unmodelled(machine: Machine, *operands: Operand) -> None:
    instruction = machine.instruction
    in_memory = [each for each in operands if isinstance(each, Memory)]
    if _UNBOUNDED.fullmatch(instruction.name) or instruction.name.startswith("rep") or len(in_memory) > 1:
        machine.give_up()
        return
    read, written = accesses(
        bytes(machine.image.read(instruction.address, instruction.end - instruction.address))
    )
    # capstone's lists have holes, so the operands count too: all as read, and the first as written.
    addressing = {register for each in in_memory for register in (each.base, each.scaled)}
    inputs = [*(each for each in read if each not in addressing or each in written), *operands]
    result = made_from(*(word for each in inputs for word in vectors.read_words(machine, each)))
    outputs: list[Operand] = [] if _ONLY_READS.fullmatch(instruction.name) else list(operands[:1])
    if "xchg" in instruction.name or "xadd" in instruction.name:
        outputs = [*operands, *([Register(RAX, WORD)] if "cmp" in instruction.name else [])]
    for output in sorted((*outputs, *written), key=lambda each: not isinstance(each, Memory)):
        vectors.spoil(machine, output, result)


def _nothing(machine: Machine, *operands: Operand) -> None:
    pass


def _move(machine: Machine, target: Operand, source: Operand) -> None:
    value = machine.read(source)
    if isinstance(source, Immediate) and isinstance(target, Register) and number(value) is None:
        target = Register(target.word, WORD)  # a fixed address is loaded with a 32-bit move
    machine.write(target, value)


def _move_signed(machine: Machine, target: Operand, source: Operand) -> None:
    machine.write(target, sign_extend(machine.read(source), source.size))


def _lea(machine: Machine, target: Operand, source: Memory) -> None:
    machine.write(target, machine.address(source))


def _exchange(machine: Machine, first: Operand, second: Operand) -> None:
    values = machine.read(first), machine.read(second)
    for operand, value in sorted(
        zip((second, first), values, strict=True), key=lambda each: isinstance(each[0], Register)
    ):
        machine.write(operand, value)


def _push(machine: Machine, source: Operand) -> None:
    value = machine.read(source)
    top = machine.state.registers[RSP] = machine.offset(machine.register(RSP), -WORD)
    machine.store(top, WORD, value)


def _pop(machine: Machine, target: Operand) -> None:
    value = machine.load(machine.register(RSP), WORD)
    machine.write(Register(RSP, WORD), machine.offset(machine.register(RSP), WORD))
    machine.write(target, value)


def _leave(machine: Machine) -> None:
    machine.state.registers[RSP] = machine.register(RBP)
    _pop(machine, Register(RBP, WORD))


def _binary(operation: Operation, *, is_logical: bool = False) -> Meaning:
    def meaning(machine: Machine, target: Operand, source: Operand) -> None:
        result = extract(both(operation, machine.read(target), machine.read(source)), 0, target.size)
        machine.write(target, result)
        if is_logical:
            machine.state.flags = Flags(result, 0, target.size, machine.here)

    return meaning


def _with(operation: Operation, constant: int) -> Meaning:
    return lambda machine, target: machine.write(target, both(operation, machine.read(target), constant))


def _compare(machine: Machine, left: Operand, right: Operand) -> None:
    machine.state.flags = Flags(
        machine.read(left), extract(machine.read(right), 0, left.size), left.size, machine.here
    )


def _test(machine: Machine, left: Operand, right: Operand) -> None:
    value = (
        machine.read(left)
        if left == right
        else both(arithmetic.bit_and, machine.read(left), machine.read(right))
    )
    machine.state.flags = Flags(value, 0, left.size, machine.here)


def _subtract(machine: Machine, target: Operand, source: Operand) -> None:
    _compare(machine, target, source)
    amount = machine.read(source)
    if target == Register(RSP, WORD) and number(amount) is None:
        amount = _ALLOCATION
    machine.write(target, 0 if target == source else both(arithmetic.subtract, machine.read(target), amount))


def _and(machine: Machine, target: Operand, source: Operand) -> None:
    top = machine.top
    if target == Register(RSP, WORD) and isinstance(source, Immediate) and top:
        # The code is right for every alignment that the stack may have had, so one stands for all.
        machine.write(target, top & source.value)
    else:
        _bit_and(machine, target, source)


def _xor(machine: Machine, target: Operand, source: Operand) -> None:
    if target == source:
        machine.write(target, 0)
    else:
        _bit_xor(machine, target, source)


_bit_and = _binary(arithmetic.bit_and, is_logical=True)
_bit_xor = _binary(arithmetic.bit_xor, is_logical=True)


def _shift(operation: Operation, *, is_signed: bool = False) -> Meaning:
    def meaning(machine: Machine, target: Operand, *operands: Operand) -> None:
        source, count = (target, *operands, Immediate(1))[:2] if len(operands) < 2 else operands
        value = sign_extend(machine.read(source), source.size) if is_signed else machine.read(source)
        limit = 63 if target.size == WORD else 31
        machine.write(target, both(operation, value, both(arithmetic.bit_and, machine.read(count), limit)))

    return meaning


def _multiply(machine: Machine, *operands: Operand) -> None:
    if len(operands) == 1:
        _unmodelled(machine, *operands)
    else:
        machine.write(operands[0], both(arithmetic.multiply, *map(machine.read, operands[-2:])))


def _divide(*, is_signed: bool) -> Meaning:
    def meaning(machine: Machine, source: Operand) -> None:
        size = source.size
        high, low, divisor = (
            number(machine.read(each)) for each in (Register(RDX, size), Register(RAX, size), source)
        )
        if (
            size < 4
            or high != 0
            or low is None
            or not divisor
            or (is_signed and (low | divisor) >> 8 * size - 1)
        ):
            _unmodelled(machine, source)
        else:
            machine.state.registers[RAX], machine.state.registers[RDX] = divmod(low, divisor)

    return meaning


def _spread_sign(size: int) -> Meaning:
    def meaning(machine: Machine) -> None:
        value = sign_extend(machine.register(RAX), size)
        machine.write(Register(RDX, size), both(arithmetic.shift_signed, value, 63))

    return meaning


def _holds(machine: Machine, condition: str) -> Value:
    return outcome(machine.state.flags, condition, machine.here)


def _conditional_move(machine: Machine, target: Operand, source: Operand) -> None:
    holds = _holds(machine, machine.instruction.name.removeprefix("cmov"))
    machine.write(target, select(holds, machine.read(source), machine.read(target)))


def _set(machine: Machine, target: Operand) -> None:
    machine.write(target, _holds(machine, machine.instruction.name.removeprefix("set")))


def _borrow(machine: Machine, target: Operand, source: Operand) -> None:
    if target == source:
        machine.write(target, select(_holds(machine, "b"), ALL, 0))
    else:
        _unmodelled(machine, target, source)


def _string(machine: Machine, target: Operand, source: Operand) -> None:
    """`rep stos` and `rep movs`. The ABI keeps the direction flag clear."""
    count, registers = number(machine.register(RCX)), machine.state.registers
    moved = [RDI, RSI] if isinstance(source, Memory) else [RDI]
    if count is None or count * target.size > _MAX_FILL_BYTES:
        copied = (
            machine.load(made_from(machine.register(RSI)), WORD) if RSI in moved else machine.read(source)
        )
        machine.leak(copied, "is copied to where it is not followed")
        machine.clobber(machine.register(RDI), None if count is None else count * target.size)
        registers.update({word: made_from(machine.register(word)) for word in moved})
    else:
        for _ in range(count):
            machine.write(target, machine.read(source))
            registers.update({word: machine.offset(machine.register(word), target.size) for word in moved})
    registers[RCX] = 0


_FAMILIES: dict[str, Meaning] = {
    "cmov": _conditional_move,
    "set": _set,
    "j": _nothing,
    "rep stos": _string,
    "rep movs": _string,
}
_MEANINGS: dict[str, Meaning] = {
    **dict.fromkeys(("nop", "endbr64", "ret", "ud2", "hlt", "int3", "pause"), _nothing),
    **dict.fromkeys(("mov", "movabs", "movzx"), _move),
    **dict.fromkeys(("movsx", "movsxd"), _move_signed),
    **dict.fromkeys(("shl", "sal", "shlx"), _shift(arithmetic.shift_left)),
    **dict.fromkeys(("shr", "shrx"), _shift(arithmetic.shift_right)),
    **dict.fromkeys(("sar", "sarx"), _shift(arithmetic.shift_signed, is_signed=True)),
    "lea": _lea,
    "xchg": _exchange,
    "push": _push,
    "pop": _pop,
    "leave": _leave,
    "cmp": _compare,
    "test": _test,
    "add": _binary(arithmetic.add),
    "sub": _subtract,
    "and": _and,
    "or": _binary(arithmetic.bit_or, is_logical=True),
    "xor": _xor,
    "inc": _with(arithmetic.add, 1),
    "dec": _with(arithmetic.add, ALL),
    "not": _with(arithmetic.bit_xor, ALL),
    "neg": _with(arithmetic.multiply, ALL),
    "sbb": _borrow,
    "imul": _multiply,
    "div": _divide(is_signed=False),
    "idiv": _divide(is_signed=True),
    "cdqe": lambda machine: _move_signed(machine, Register(RAX, WORD), Register(RAX, 4)),
    "cdq": _spread_sign(4),
    "cqo": _spread_sign(WORD),
}
