"""Atomic operations and reductions in memory. Threads that name one address take turns, the lowest first."""

import re
from collections.abc import Callable, Iterator

import numpy as np

from sass2mlir.isa.meaning import ieee
from sass2mlir.isa.meaning.formula import (
    BF16,
    F16,
    F32,
    F64,
    Expr,
    Format,
    Formula,
    Primitive,
    Rounding,
    join,
    make,
    number,
    select,
)
from sass2mlir.isa.operation import Kind, Operation
from sass2mlir.isa.registers import PT, RZ
from sass2mlir.launch.arrays import Array
from sass2mlir.machine.errors import FaultError, NoMeaningError
from sass2mlir.machine.instructions.operands import (
    CACHE_HINTS,
    accesses,
    address_reader,
    is_predicate,
    register_of,
    spaces_of,
)
from sass2mlir.machine.memory import WORD, Cells, Space
from sass2mlir.machine.plain import evaluate
from sass2mlir.machine.site import Handler, Preparer, Site
from sass2mlir.machine.state import Machine
from sass2mlir.machine.threads import Threads

_SPACES = {"ATOM": None, "ATOMG": Space.GLOBAL, "REDG": Space.GLOBAL, "ATOMS": Space.SHARED}
_FORMATS = {"F16": F16, "BF16": BF16, "F32": F32, "F64": F64}
_FLOATS = re.compile(r"(B?F\d+)(?:x(\d))?(\.FTZ)?\.RN")
_INTEGERS = re.compile(r"(S?)(32|64|128|)")
_INVALID_DOUBLE = 0xFFF8 << 48
# From the old value, the operand, and whether they are signed.
_INTEGER_OPERATIONS: dict[str, Callable[[Expr, Expr, bool], Expr]] = {
    "ADD": lambda old, given, _: old + given,
    "MIN": lambda old, given, signed: select(old.less(given, signed), old, given),
    "MAX": lambda old, given, signed: select(old.less(given, signed), given, old),
    "INC": lambda old, given, _: select(old.below(given), old + 1, 0),
    "DEC": lambda old, given, _: select(old.equals(0) | given.below(old), given, old - 1),
    "AND": lambda old, given, _: old & given,
    "OR": lambda old, given, _: old | given,
    "XOR": lambda old, given, _: old ^ given,
    "POPC.INC": lambda old, *_: old + 1,
}


def atomic_formula(name: str, kind: str) -> Formula:
    """For `ADD` and `F32.FTZ.RN`, say. It reads the words in memory, then those of each operand.

    Its results are the new words, and then those that the instruction returns.
    """
    floats, integers = _FLOATS.fullmatch(kind), _INTEGERS.fullmatch(kind)
    bits = (
        _FORMATS[floats[1]].width * int(floats[2] or 1) if floats else int((integers and integers[2]) or 32)
    )
    count = bits // 32
    old, given, replacement = (
        [make(Primitive.READ, 32, (), first + word) for word in range(count)]
        for first in (0, count, 2 * count)
    )
    returned = old
    if floats and name in ("ADD", "MIN", "MAX"):
        format = _FORMATS[floats[1]]
        pairs = zip(_regrouped(old, format.width), _regrouped(given, format.width), strict=True)
        new = _regrouped([_on_floats(name, a, b, format, bool(floats[3])) for a, b in pairs], 32)
    elif integers and name in _INTEGER_OPERATIONS and bits <= 64:
        new = _INTEGER_OPERATIONS[name](join(*old[::-1]), join(*given[::-1]), bool(integers[1])).parts(32)
    elif integers and name == "EXCH":
        new = given
    elif integers and name in ("CAS", "CAST", "CAST.SPIN"):
        matches = join(*(a.equals(b) for a, b in zip(old, given, strict=True))).equals(-1)
        new = [select(matches, b, a) for a, b in zip(old, replacement, strict=True)]
        if name != "CAS":  # it tells whether it stored
            returned = [matches.zero_extended(32), *[number(0)] * (count - 1)]
    else:
        raise NoMeaningError(f"the atomic operation {name}.{kind}")
    return Formula((*new, *returned))


def _regrouped(parts: list[Expr], width: int) -> list[Expr]:
    """The same bits in parts of another width, the lowest first."""
    if (step := width // parts[0].width) > 1:
        return [join(*parts[first : first + step][::-1]) for first in range(0, len(parts), step)]
    return [piece for part in parts for piece in part.parts(width)]


def _on_floats(name: str, old: Expr, given: Expr, format: Format, flushes: bool) -> Expr:
    if name != "ADD":
        return (ieee.minimum if name == "MIN" else ieee.maximum)(old, given, format)
    addends = tuple(ieee.flushed(each, format, flushes) for each in (old, given))
    total = make(Primitive.FLOAT_ADD, format.width, addends, (format, Rounding.RN))
    if format == F64:  # a NaN is passed on as it is, even a signalling one
        total = select(ieee.is_nan(total, F64), _INVALID_DOUBLE, total)
        total = select(ieee.is_nan(given, F64), given, select(ieee.is_nan(old, F64), old, total))
    return ieee.flushed(total, format, flushes)


def _name_and_kind(operation: Operation) -> tuple[str, str]:
    modifiers = [modifier for modifier in operation.modifiers if modifier not in CACHE_HINTS.split()]
    length = 2 if modifiers[1:2] in (["SPIN"], ["INC"]) else 1
    return ".".join(modifiers[:length]), ".".join(modifiers[length:])


def size_of(operation: Operation) -> int:
    """The bytes that an atomic operation updates."""
    return len(atomic_formula(*_name_and_kind(operation)).results) // 2 * WORD


def _atomic(site: Site) -> Handler:
    operation = site.operation
    name, kind = _name_and_kind(operation)
    formula, space = atomic_formula(name, kind), _SPACES[operation.opcode]
    count = len(formula.results) // 2
    position = next(i for i, operand in enumerate(operation.operands) if operand.kind is not Kind.REGISTER)
    address, sources = address_reader(operation, position), operation.operands[position + 1 :]
    target = register_of(operation.operands[position - 1]) if position else RZ
    served = register_of(operation.operands[0]) if is_predicate(operation.operands[0]) else PT
    # What shared memory cannot do by itself, a generic instruction declines, and code then does in a loop.
    works_in_shared = kind in ("", "S32") or name.startswith(("EXCH", "CAS"))
    if target == RZ:
        formula = Formula(formula.results[:count])

    def atomic(machine: Machine, threads: Threads) -> None:
        addresses, serving = address(machine, threads), threads
        if served != PT:
            inside = spaces_of(addresses)
            able = inside[Space.GLOBAL] | inside[Space.SHARED] & works_in_shared
            serving, addresses = threads.where(able), addresses[able]
        for part, cells in accesses(machine, serving, space, addresses, count * WORD) if serving else ():
            if cells.memory.space is Space.LOCAL:
                raise FaultError("an atomic operation in local memory", part.first)
            operands = [machine.registers.cells(register_of(source), part, count) for source in sources]
            results = [machine.registers.cells(target, part, count)] * (target != RZ)
            update_in_turns(machine, part, formula, [cells, *operands], [cells, *results])
        machine.assign(served, threads, np.isin(threads.ids, serving.ids))

    return atomic


def update_in_turns(
    machine: Machine, threads: Threads, formula: Formula, reads: list[Cells], writes: list[Cells]
) -> None:
    """All cells are by thread and then by word, and the first that are read are those in memory."""
    for rows in _turns(reads[0].offsets[:, 0]):
        sources, targets = (
            [cells.at((rows, word)) for cells in group for word in range(cells.offsets.shape[1])]
            for group in (reads, writes)
        )
        if machine.observer:
            turn = threads.where(np.isin(np.arange(threads.count), rows))
            machine.observer.update(turn, formula, sources, targets)
        for cells, result in zip(
            targets, evaluate(formula, [cells.read() for cells in sources]), strict=True
        ):
            cells.write(result)


def _turns(offsets: Array) -> Iterator[Array]:
    """The rows that are the first with their offset, then those that are the second, and so on."""
    order = np.argsort(offsets, kind="stable")
    turns = np.empty_like(order)
    turns[order] = np.arange(len(order)) - np.searchsorted(offsets[order], offsets[order])
    yield from np.split(np.argsort(turns, kind="stable"), np.cumsum(np.bincount(turns))[:-1])


PREPARERS: dict[str, Preparer] = dict.fromkeys(_SPACES, _atomic)
