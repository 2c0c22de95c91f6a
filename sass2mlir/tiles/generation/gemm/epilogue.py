"""Each output's function of a finished tile, stored straight from the registers."""

import functools
from collections.abc import Sequence

from sass2mlir.launch.model import Element
from sass2mlir.tiles.generation import vectors, wgmma
from sass2mlir.tiles.generation.gemm.partition import Partition
from sass2mlir.tiles.generation.gemm.tiling import Design, Store
from sass2mlir.tiles.generation.parameters import read_row
from sass2mlir.tiles.generation.ptx import Operand, Register, at
from sass2mlir.tiles.generation.scalars import Translation
from sass2mlir.tiles.program import PRODUCT, input_leaf


class Epilogue:
    """A thread has two rows. Its elements in each are numbered as `wgmma.rows_of` gives them."""

    def __init__(
        self,
        design: Design,
        partition: Partition[Register],
        sums: Sequence[Register],
        warpgroup: Register,
        tile: Register,
    ) -> None:
        self._design, self._sizes, self._code = design, partition.sizes, tile.code
        problem, first_row, self._first_column = partition.place(tile)
        self._outer = partition.coordinates(problem)
        self._rows, self._sums = wgmma.own_rows(first_row + warpgroup * wgmma.ROWS), wgmma.rows_of(sums)
        self._lane = self._code.copy("%tid.x") & vectors.LANES - 1
        self._own_column = self._first_column + self._lane * 2
        self._element, self._loaded = functools.cache(self._element_at), functools.cache(self._load)
        self._address = functools.cache(self._address_of)

    def store(self, adds: Register | None = None) -> None:
        """Where `adds` holds, it adds to the outputs."""
        for number, store in enumerate(self._design.stores):
            put = self._store_vectors if store.is_aligned else self._store_elements
            put(f"out{number}", store, adds)

    def _store_vectors(self, name: str, store: Store, adds: Register | None) -> None:
        span, size = vectors.span_of(store.function), store.element.size
        first = self._first_column + vectors.first_column(store.function, self._lane)
        for column in range(0, self._design.tiling.columns, span):
            for row in range(2):
                indices = range(column // vectors.LANES, (column + span) // vectors.LANES)
                elements = [self._element(row, index) for index in indices]
                vector = vectors.vector_of(store.function, elements, self._lane)
                address = at(self._address(name, self._rows[row], first, size), column * size)
                kind = "v4.f32" if size == 4 else f"noftz.v4.{store.element}x2"
                self._put("v4.b32", kind, address, vector, self._is_inside(row, first, column), adds)

    def _store_elements(self, name: str, store: Store, adds: Register | None) -> None:
        size = store.element.size
        for index in range(len(self._sums[0])):
            for row in range(2):
                column, value = wgmma.column_of(index), self._element(row, index)(store.function)
                address = at(self._address(name, self._rows[row], self._own_column, size), column * size)
                if store.element is not Element.F32:
                    value = self._code.value("cvt.u16.u32", value, width=16)
                kind = "f32" if size == 4 else f"noftz.{store.element}"
                is_inside = self._is_inside(row, self._own_column, column)
                self._put(f"b{8 * size}", kind, address, value, is_inside, adds)

    def _put(
        self, plain: str, atomic: str, address: str, value: Operand, when: Register, adds: Register | None
    ) -> None:
        self._code.emit(f"st.global.{plain}", address, value, when=when & ~adds if adds else when)
        if adds:
            self._code.emit(f"red.relaxed.gpu.global.add.{atomic}", address, value, when=when & adds)

    def _element_at(self, row: int, index: int) -> Translation:
        leaves = {PRODUCT: self._sums[row][index]}
        for number, load in enumerate(self._design.loads):
            place = (row if load.has_rows else None, wgmma.column_of(index) if load.has_columns else None)
            leaves[input_leaf(number, load.element)] = self._loaded(number, *place)
        return Translation(self._code, leaves)

    def _load(self, number: int, row: int | None, column: int | None) -> Register:
        """An input is broadcast along whichever is None."""
        size, first = self._design.loads[number].element.size, None if column is None else self._own_column
        address = self._address(f"in{number}", None if row is None else self._rows[row], first, size)
        opcode = f"ld.global{'' if self._design.is_in_place else '.nc'}.u{8 * size}"
        value, beyond = self._code.copy(0), column or 0
        self._code.emit(opcode, value, at(address, beyond * size), when=self._is_inside(row, first, beyond))
        return value

    def _address_of(self, name: str, row: Register | None, column: Register | None, size: int) -> Register:
        address = read_row(name, row or self._code.copy(0), self._outer)
        return address + column.widened() * size if column else address

    def _is_inside(self, row: int | None, first: Register | None, beyond: int) -> Register:
        has_row = (self._code.copy(0) if row is None else self._rows[row]) < self._sizes.rows
        return has_row & (self._sizes.columns - first > beyond) if first else has_row
