"""Each output's function of a finished row, stored straight from the registers."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sass2mlir.tiles.generation import arguments
from sass2mlir.tiles.generation.ptx import Register, at
from sass2mlir.tiles.generation.scalars import Translation
from sass2mlir.tiles.generation.schedule import Schedule
from sass2mlir.tiles.generation.softmax import exchanged
from sass2mlir.tiles.generation.tiling import Design, Store
from sass2mlir.tiles.program import MASS, TOP, TOTAL

VECTOR_BYTES = 16
_LANES = 4  # that share a row
_BLOCK = 8  # columns, of which each of those lanes has two


class Row(NamedTuple):
    number: Register
    top: Register
    mass: Register
    totals: Sequence[Register]


def store_rows(design: Design, schedule: Schedule[Register], problem: Register, rows: Sequence[Row]) -> None:
    code, outer = problem.code, schedule.coordinates(problem)
    lane = code.copy("%tid.x") & _LANES - 1
    for row in rows:
        shared_by_row = Translation(code, {TOP: row.top, MASS: row.mass})
        is_stored = schedule.is_stored(row.number)
        for number, store in enumerate(design.stores):
            address, strides = arguments.read_target(code, number)
            for index, stride in zip((row.number, *outer), strides, strict=True):
                address += code.value("cvt.u64.u32", index, width=64) * stride
            if store.is_wide:
                elements = [shared_by_row.given(TOTAL, total) for total in row.totals]
                _store_wide(store, design.width, elements, address, lane, is_stored)
            else:
                opcode, value = f"st.global.b{store.function.width}", shared_by_row(store.function)
                code.emit(opcode, at(address), value, when=is_stored & lane.equals(0))


def _store_wide(
    store: Store, width: int, elements: Sequence[Translation], row: Register, lane: Register, when: Register
) -> None:
    """Lanes trade values until each has 16 bytes that lie together, which takes far fewer transactions."""
    code, size = lane.code, store.element.size
    if size == 2:
        pairs = zip(elements[::2], elements[1::2], strict=True)
        parts = [[low.packed_with(high, store.function)] for low, high in pairs]
        first_column = lane * _BLOCK
    else:
        values = [element(store.function) for element in elements]
        parts = [values[start : start + 2] for start in range(0, len(values), 2)]
        first_column = (lane & 1) * _BLOCK + (lane & 2) * 2
    address = row + code.value("cvt.u64.u32", first_column * size, width=64)
    traders = VECTOR_BYTES // (2 * size)
    for column in range(0, width, traders * _BLOCK):
        vector = _transposed(parts[column // _BLOCK :][:traders], lane)
        is_inside = when if column + traders * _BLOCK <= width else when & (first_column < width - column)
        code.emit("st.global.v4.b32", at(address, column * size), vector, when=is_inside)


def _transposed(parts: list[list[Register]], lane: Register) -> list[Register]:
    """Among as many lanes as there are parts, lane i gets part i of each."""
    for distance in range(1, len(parts) // 2 + 1):
        is_upper = (lane & distance) > 0
        for low in (index for index in range(len(parts)) if not index & distance):
            swapped = zip(*_swapped(parts[low], parts[low + distance], is_upper, distance), strict=True)
            parts[low], parts[low + distance] = map(list, swapped)
    return [word for part in parts for word in part]


def _swapped(
    lows: Sequence[Register], highs: Sequence[Register], is_upper: Register, distance: int
) -> Iterator[tuple[Register, Register]]:
    """The lower lane's high words change places with the upper lane's low ones."""
    for low, high in zip(lows, highs, strict=True):
        received = exchanged(is_upper.select(low, high), distance)
        yield is_upper.select(received, low), is_upper.select(high, received)
