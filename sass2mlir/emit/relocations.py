"""Relocations that patch the text, and those that hold its addresses in other sections."""

from collections.abc import Iterator

from sass2mlir.binary.function import Pointer, Relocation
from sass2mlir.emit.placement import Placement
from sass2mlir.emit.registers import but_for_registers
from sass2mlir.errors import RefusalError
from sass2mlir.isa.operation import WORD_BYTES


def fix_relocations(placement: Placement) -> tuple[Relocation, ...]:
    old = placement.source.function.relocations
    return tuple(moved for relocation in old for moved in _move(placement, relocation))


def fix_pointers(placement: Placement) -> tuple[Pointer, ...]:
    """Debug information bounds ranges of code. Any other section holds an address to jump to."""
    return tuple(
        pointer._replace(offset=(placement.boundary if pointer.is_debug else placement.label)(pointer.offset))
        for pointer in placement.source.function.pointers
    )


def _move(placement: Placement, relocation: Relocation) -> Iterator[Relocation]:
    """A relocation is deleted with its instruction, and cloned with it."""
    within = relocation.offset % WORD_BYTES
    offset = relocation.offset - within
    for copy in placement.copies(offset):
        new, old = placement.new_operation(copy), placement.old_operation(offset)
        if but_for_registers(new) != but_for_registers(old):
            raise RefusalError(f"the loader patches this instruction with {relocation.symbol}", offset)
        yield relocation._replace(offset=copy + within, addend=_addend(placement, relocation))


def _addend(placement: Placement, relocation: Relocation) -> int:
    """Against one of the function's own symbols, it is a code position: a return address."""
    base = placement.source.function.origin_of(relocation.symbol)
    if base is None:
        return relocation.addend
    return placement.label(base + relocation.addend) - placement.label(base)
