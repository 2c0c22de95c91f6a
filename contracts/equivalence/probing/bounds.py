"""The probes store only into their own buffer, under each launch that the bindings make.

Every register gets what is known of it on all paths: a bound and a factor, or that it points into the buffer.
"""

from collections.abc import Iterator, Mapping
from math import gcd
from typing import NamedTuple, TypeAlias

from sass2mlir.binary.function import PARAMETERS
from sass2mlir.contracts.dataflow import forward
from sass2mlir.contracts.equivalence.probing.skeleton import Skeleton
from sass2mlir.contracts.verdict import Probing, Verdict, violated
from sass2mlir.isa.operation import Kind, Operand, Operation
from sass2mlir.isa.registers import CONSTANT_REGISTERS, RZ, Register
from sass2mlir.launch.model import Dimensions
from sass2mlir.launch.sidecar.model import Area

_DESCRIPTOR = 0x208  # of global memory, in bank 0
_STORED = 8  # bytes


class _Number(NamedTuple):
    most: int
    factor: int  # it is a multiple of this


class _Half(NamedTuple):
    """Of a 64-bit constant of bank 0, to which a number may have been added."""

    constant: int
    is_high: bool
    added: _Number = _Number(0, 0)


_Known: TypeAlias = Mapping[Register, _Number | _Half]


def findings(walk: Skeleton, probing: Probing) -> Iterator[Verdict]:
    launches = (
        new for each in probing.bindings for new in each.launches or () if new.kernel == walk.new.name
    )
    for launch in launches:
        grid, block, last = launch.grid, launch.block, launch.parameters[-1]
        if isinstance(grid, tuple) and isinstance(block, tuple) and isinstance(area := last.pieces[0], Area):
            yield from _stores(walk, _Values(grid, block), PARAMETERS + last.offset, area.size)
        else:
            yield violated("the binding does not fix the grid and the block, which size the probes' buffer")


def _stores(walk: Skeleton, values: "_Values", pointer: int, room: int) -> Iterator[Verdict]:
    for at, operation, known in forward(walk.new, _nothing(), values.after, _agreed):
        if operation.opcode != "STG" or at in walk.origins:
            continue
        address = operation.operands[0]
        is_described = address.kind is Kind.DESCRIBED and address.marks == (".64",)
        if not is_described or _added_to(_DESCRIPTOR, address.registers[0], known) != _Number(0, 0):
            yield violated("a probe stores without the descriptor of global memory", at)
        elif (added := _added_to(pointer, address.registers[1], known)) is None:
            yield violated("a probe stores at an address that is not known to lie in its buffer", at)
        elif address.value < 0 or added.most + address.value + _STORED > room:
            reach = f"{address.value} to {added.most + address.value + _STORED - 1}"
            yield violated(f"a probe may store to the bytes {reach} of a buffer of {room}", at)
        elif gcd(added.factor, address.value) % _STORED:
            yield violated("a probe's store may be misaligned", at)


def _nothing() -> _Known:
    return {}


def _agreed(first: _Known, second: _Known) -> _Known:
    return {register: value for register, value in first.items() if second.get(register) == value}


def _added_to(constant: int, pair: Register, known: _Known) -> _Number | None:
    low, high = known.get(pair), known.get(pair + 1)
    if isinstance(low, _Half) and (low, high) == _halves(constant, low.added):
        return low.added
    return None


def _halves(constant: int, added: _Number) -> tuple[_Half, _Half]:
    return _Half(constant, False, added), _Half(constant, True, added)


class _Values:
    def __init__(self, grid: Dimensions, block: Dimensions) -> None:
        # Bank 0 begins with the block and the grid.
        self._extents = {4 * number: extent for number, extent in enumerate((*block, *grid))}
        names = [f"SR_{index}.{axis}" for index in ("TID", "CTAID") for axis in "XYZ"]
        self._indices = dict(zip(names, (*block, *grid), strict=True))

    def after(self, operation: Operation, known: _Known) -> _Known:
        effects = operation.effects
        kept = {
            register: value for register, value in known.items() if not effects.write_mask >> register & 1
        }
        results = () if effects.keeps_old or operation.spare else self._results(operation, known)
        return (
            kept | dict(zip(effects.writes, results, strict=True))
            if len(results) == len(effects.writes)
            else kept
        )

    def _results(self, operation: Operation, known: _Known) -> tuple[_Number | _Half, ...]:
        operands = operation.operands
        numbers = [self._number(operand, known) for operand in operands]
        match ".".join((operation.opcode, *operation.modifiers)), numbers:
            case "S2R" | "LDC", [_, _Number() as number]:
                return (number,)
            case "LDC.64" | "ULDC.64", _ if (constant := _constant(operands[1])) is not None:
                return _halves(constant, _Number(0, 0))
            case "IMAD", [_, _Number() as a, _Number() as b, _Number() as c]:
                return _within_a_word(_sum(_product(a, b), c))
            case "IMAD.WIDE.U32", [_, _, _Number() as a, _Number() as b, _] if _is_register(operands[4]):
                base = known.get(pair := operands[4].registers[0])
                if isinstance(base, _Half) and (added := _added_to(base.constant, pair, known)):
                    return _halves(base.constant, _sum(_product(a, b), added))
        return ()

    def _number(self, operand: Operand, known: _Known) -> _Number | None:
        if operand.kind is Kind.NAME and operand.marks[0] in self._indices:
            return _Number(self._indices[operand.marks[0]] - 1, 1)
        if operand.kind is Kind.INTEGER and operand.value >= 0:
            return _Number(operand.value, operand.value)
        if (constant := _constant(operand)) is not None and constant in self._extents:
            return _Number(self._extents[constant], self._extents[constant])
        if _is_register(operand):
            value = _Number(0, 0) if operand.registers[0] == RZ else known.get(operand.registers[0])
            return value if isinstance(value, _Number) else None
        return None


def _is_register(operand: Operand) -> bool:
    return operand.kind is Kind.REGISTER and not operand.marks


def _constant(operand: Operand) -> int | None:
    is_fixed = CONSTANT_REGISTERS.issuperset(operand.registers) and not operand.marks
    return operand.value if operand.kind is Kind.CONSTANT and not operand.bank and is_fixed else None


def _sum(*terms: _Number) -> _Number:
    return _Number(sum(each.most for each in terms), gcd(*(each.factor for each in terms)))


def _product(first: _Number, second: _Number) -> _Number:
    return _Number(first.most * second.most, first.factor * second.factor)


def _within_a_word(number: _Number) -> tuple[_Number, ...]:
    return () if number.most >> 32 else (number,)
