"""The registers that an instruction reads and writes.

The tables give each operand's role and width. The rules here add what depends on an operand's
value and what no operand names, which is also where `nvdisasm -plr` is wrong or silent.
"""

import functools
from collections.abc import Iterable
from typing import NamedTuple

from sass2mlir.isa.operation import IMPLICIT, Access, Effects, Kind, Operand
from sass2mlir.isa.registers import CONSTANT_REGISTERS, FILE_OF, File, Register, mask_of

_EVERYTHING = tuple(Access(file.first, file.size - (file is not File.B), IMPLICIT) for file in File)
_FULL_MASK = 0xF
_PREDICATE_MOVES = {"P2R": File.P, "R2P": File.P, "UP2UR": File.UP, "UR2UP": File.UP}
_WARPGROUP_PRODUCTS = ("BGMMA", "HGMMA", "IGMMA", "QGMMA")
HAS_IMPLICIT_EFFECTS = frozenset((*_PREDICATE_MOVES, *_WARPGROUP_PRODUCTS, "CALL", "MOV", "R2UR"))


class Accesses(NamedTuple):
    """Some accesses with their registers spelled out, ready to be concatenated."""

    runs: tuple[Access, ...]
    registers: tuple[Register, ...]
    mask: int


@functools.lru_cache(maxsize=1 << 14)
def spell_out(accesses: tuple[Access, ...]) -> Accesses:
    runs = tuple(access for access in accesses if access.width and access.first not in CONSTANT_REGISTERS)
    # A tuple that runs off the end of its file keeps its width, for the `registers` contract to reject.
    registers = tuple(
        register
        for first, width, _ in runs
        for register in range(first, min(first + width, FILE_OF[first].first + FILE_OF[first].size))
        if register not in CONSTANT_REGISTERS
    )
    return Accesses(runs, registers, mask_of(registers))


def _effects(uses: Iterable[Access], defs: Iterable[Access], keeps_old: bool) -> Effects:
    read, written = spell_out(tuple(uses)), spell_out(tuple(defs))
    return Effects(
        read.runs, written.runs, read.registers, written.registers, read.mask, written.mask, keeps_old
    )


UNKNOWN_EFFECTS = _effects(_EVERYTHING, _EVERYTHING, keeps_old=True)


def with_implicit_effects(
    opcode: str, modifiers: tuple[str, ...], operands: tuple[Operand, ...], explicit: Effects
) -> Effects:
    if opcode == "MOV":  # under a partial mask it leaves some of the register as it was
        return explicit if operands[-1].value == _FULL_MASK else explicit._replace(keeps_old=True)
    if opcode == "R2UR":  # with OR, its predicate stays true if it was
        return explicit._replace(keeps_old=True) if "OR" in modifiers else explicit
    uses, defs, keeps_old = explicit.uses, explicit.defs, explicit.keeps_old
    if opcode == "CALL":
        # A relative call's callee is in view and has its own effects. Any other may touch everything.
        return explicit if "REL" in modifiers else _effects(uses + _EVERYTHING, _EVERYTHING, keeps_old=True)
    if opcode in _WARPGROUP_PRODUCTS:
        if operands[1].kind is Kind.MATRICES:
            return explicit
        # With A in registers only B's descriptor, the upper pair, is read: ptxas keeps other values below it.
        return _effects((Access(a.first + 2, 2, 2) if a.operand == 2 else a for a in uses), defs, keeps_old)
    file, selector = _PREDICATE_MOVES[opcode], operands[-1]
    is_constant = selector.kind is Kind.INTEGER
    selected = tuple(
        Access(file(bit), 1, IMPLICIT)
        for bit in range(file.size)
        if not is_constant or selector.value >> bit & 1
    )
    if operands[0].kind is Kind.NAME:
        return _effects(uses, selected, keeps_old or not is_constant)
    return _effects(uses + selected, defs, keeps_old)
