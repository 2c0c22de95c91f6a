"""Reads the dialect's ops, for lowering and for the edit API alike."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from sass2mlir.ir.builder import Handle
from sass2mlir.ir.grouping import grouping_of
from sass2mlir.isa.registers import REGISTER_NAMED, Register

_T = TypeVar("_T")


def label_of(block: Handle) -> Handle:
    """The attributes of the block's `sass.label`."""
    return next(iter(block)).attributes


def held_by(block: Handle) -> tuple[Register, ...]:
    """The register of each of the block's arguments."""
    return tuple(map(REGISTER_NAMED.__getitem__, label_of(block)["holds"].value.split()))


def split_operands(
    operands: Sequence[_T], successors: Sequence[Handle], held: Callable[[Handle], tuple[Register, ...]]
) -> tuple[Sequence[_T], list[Sequence[_T]]]:
    """A terminator's own operands, and the values that it passes to each successor."""
    wanted = [held(successor) for successor in successors]
    registers = tuple([register for registers in wanted for register in registers])
    own = len(operands) - len(registers)
    passed = grouping_of(registers).ungroup(operands[own:])
    edges, start = [], 0
    for registers in wanted:
        edges.append(passed[start : start + len(registers)])
        start += len(registers)
    return operands[:own], edges
