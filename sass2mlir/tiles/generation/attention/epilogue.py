"""Each output's function of a finished row, stored straight from the registers."""

from collections.abc import Sequence
from typing import NamedTuple

from sass2mlir.tiles.generation import vectors
from sass2mlir.tiles.generation.attention.schedule import Schedule
from sass2mlir.tiles.generation.attention.tiling import Design, Store
from sass2mlir.tiles.generation.parameters import read_row
from sass2mlir.tiles.generation.ptx import Register, at
from sass2mlir.tiles.generation.scalars import Translation
from sass2mlir.tiles.program import MASS, TOP, TOTAL


class Row(NamedTuple):
    number: Register
    top: Register
    mass: Register
    totals: Sequence[Register]


def store_rows(design: Design, schedule: Schedule[Register], problem: Register, rows: Sequence[Row]) -> None:
    code, outer = problem.code, schedule.coordinates(problem)
    lane = code.copy("%tid.x") & vectors.LANES - 1
    for row in rows:
        shared_by_row = Translation(code, {TOP: row.top, MASS: row.mass})
        is_stored = schedule.is_stored(row.number)
        for number, store in enumerate(design.stores):
            address = read_row(f"out{number}", row.number, outer)
            if store.is_wide:
                elements = [shared_by_row.given(TOTAL, total) for total in row.totals]
                _store_wide(store, design.width, elements, address, lane, is_stored)
            else:
                opcode, value = f"st.global.b{store.function.width}", shared_by_row(store.function)
                code.emit(opcode, at(address), value, when=is_stored & lane.equals(0))


def _store_wide(
    store: Store, width: int, elements: Sequence[Translation], row: Register, lane: Register, when: Register
) -> None:
    function, size = store.function, store.element.size
    span, first_column = vectors.span_of(function), vectors.first_column(function, lane)
    address = row + (first_column * size).widened()
    for column in range(0, width, span):
        vector = vectors.vector_of(
            function, elements[column // vectors.LANES :][: span // vectors.LANES], lane
        )
        is_inside = when if column + span <= width else when & (first_column < width - column)
        lane.code.emit("st.global.v4.b32", at(address, column * size), vector, when=is_inside)
