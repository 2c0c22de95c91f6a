"""A warp's matrix products, D = A B + C: which lane and register hold each element. `tensor` does the sums.

Each operand is cut into tiles of eight rows (for B, columns), and four lanes hold a row. A register holds a
lane's part of a tile, and the tiles follow one another downwards first.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sass2mlir.isa.meaning.formula import F16, F32
from sass2mlir.isa.operation import Operation
from sass2mlir.isa.registers import RZ, Register
from sass2mlir.launch.arrays import Array
from sass2mlir.machine.errors import NoMeaningError
from sass2mlir.machine.instructions.operands import is_true, register_of, require_whole_warps
from sass2mlir.machine.memory import WORD, Cells, tuple_of
from sass2mlir.machine.observer import Product
from sass2mlir.machine.site import Handler, Preparer, Site
from sass2mlir.machine.state import Machine
from sass2mlir.machine.tensor import ENCODINGS, DoubleDot, FloatDot, IntegerDot, bit_dot
from sass2mlir.machine.threads import WARP, Threads

_SHAPE = re.compile(r"(16|8)x?8x?(\d+)")
_COLUMNS = 8


class _Numbers(NamedTuple):
    arithmetic: Callable[[Array, Array, Array], Array]
    factor_bits: int
    sum_bits: int = 32


class _Layout(NamedTuple):
    """For each cell of a matrix: its register within the tuple, and its byte within the warp's 128."""

    registers: Array
    places: Array
    size: int

    def cells(self, machine: Machine, first: Register, warps: Array) -> Cells:
        rows = tuple_of(first, self.registers.max() + 1)[self.registers]
        within = rows * machine.registers.threads * WORD + self.places
        return Cells(machine.registers, warps.reshape(-1, *[1] * within.ndim) * WORD + within, self.size)


def _layout(rows: int, row_bytes: int, lane_bytes: int, size: int) -> _Layout:
    """By row and cell. A lane holds `lane_bytes` of a tile's row."""
    row, byte = np.arange(rows)[:, None], np.arange(0, row_bytes, size)
    tile = byte // (4 * lane_bytes) * (rows // 8) + row // 8
    lane, within = row % 8 * 4 + byte // lane_bytes % 4, byte % lane_bytes
    return _Layout(tile * (lane_bytes // WORD) + within // WORD, lane * WORD + within % WORD, size)


def _numbers(operation: Operation, modifiers: list[str]) -> _Numbers:
    signs = tuple(operand.marks for operand in operation.operands[1:4])
    match operation.opcode, modifiers:
        case "HMMA", [total, *factor] if not factor or total == "F32":
            encoding, format = ENCODINGS["".join(factor) or "F16"], F32 if total == "F32" else F16
            arithmetic = FloatDot(encoding, encoding, format, negated=signs[0] != signs[1])
            return _Numbers(arithmetic, encoding.format.width + encoding.padding, format.width)
        case "IMMA", [a, b, *saturation]:
            return _Numbers(IntegerDot(a == "S8", b == "S8", bool(saturation)), 8)
        case "DMMA", rounding:
            return _Numbers(DoubleDot(tuple(rounding), signs), 64, 64)
        case "BMMA", ["AND", "POPC"]:
            return _Numbers(bit_dot, 1)
    raise NoMeaningError


def _multiply(site: Site) -> Handler:
    operation = site.operation
    sparse = "SP" in operation.modifiers
    shape, *modifiers = operation.modifiers[sparse:]
    if not (match := _SHAPE.fullmatch(shape)) or not is_true(operation.operands[4]):
        raise NoMeaningError
    rows, (arithmetic, factor_bits, sum_bits) = int(match[1]), _numbers(operation, modifiers)
    depth_bytes, size = int(match[2]) * factor_bits // 8, min(factor_bits // 8, WORD) or WORD
    lane_bytes = max(factor_bits // 8, WORD)
    left = _layout(rows, depth_bytes >> sparse, lane_bytes, size)
    right = _layout(_COLUMNS, depth_bytes, lane_bytes, size)
    sums = _layout(rows, sum_bits, sum_bits // 4, min(sum_bits // 8, WORD))
    d, a, b, c = map(register_of, operation.operands[:4])
    widths = {access.operand: access.width for access in operation.effects.uses}
    for position, layout in enumerate((left, right, sums), start=1):
        if widths.get(position, layout.registers.max() + 1) != layout.registers.max() + 1:
            raise NoMeaningError
    choose = _chooser(operation, left.places.shape, size) if sparse else None

    def multiply(machine: Machine, threads: Threads) -> None:
        require_whole_warps(threads)
        warps = threads.ids[::WARP]
        columns = right.cells(machine, b, warps).at((slice(None), None))
        if choose:
            chosen = np.take_along_axis(columns.offsets, choose(machine, threads)[:, :, None], axis=-1)
            columns = columns._replace(offsets=chosen)
        addends, results = (
            cells._replace(offsets=cells.offsets.reshape(len(warps), rows, _COLUMNS, -1))
            for cells in (sums.cells(machine, c, warps), sums.cells(machine, d, warps))
        )
        lines = left.cells(machine, a, warps).at((slice(None), slice(None), None))
        if d != RZ:
            machine.multiply(threads, Product(arithmetic, lines, columns, addends, results))

    return multiply


def _chooser(operation: Operation, shape: tuple[int, ...], size: int) -> Callable[[Machine, Threads], Array]:
    """For a sparse A: the depth of each element that it stores, by warp, row and element.

    Four bits say which two of four elements are there, or which one of two words. The selector says which
    of a row's four lanes hold those bits.
    """
    metadata, selector = register_of(operation.operands[5]), operation.operands[6].value
    row, element = np.arange(shape[0])[:, None], np.arange(shape[1])
    field = element * 2 if size == WORD else element  # of two bits
    if size == 1:
        holder, shift = row // 8 + field // 16 * 2, field % 16 * 2
    else:
        holder, shift = field // 8, row // 8 * 16 + field % 8 * 2
    holder = holder + selector * (holder.max() + 1)
    if shape[0] != 16 or holder.max() > 3:
        raise NoMeaningError

    def choose(machine: Machine, threads: Threads) -> Array:
        words = machine.steering(metadata, threads).reshape(-1, WARP)[:, row % 8 * 4 + holder]
        depths: Array = field // 2 * 4 + (words >> shift & 3)
        return depths // 2 if size == WORD else depths

    return choose


PREPARERS: dict[str, Preparer] = dict.fromkeys(("HMMA", "IMMA", "DMMA", "BMMA"), _multiply)
