"""A kernel's parameters: how the host lays them out, and how the code reads them."""

import struct
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from sass2mlir.launch.model import POINTER_SIZE
from sass2mlir.launch.sidecar.model import Copy, Descriptor, Piece
from sass2mlir.launch.tensor_map import (
    MAX_STRIDE,
    TENSOR_MAP_ALIGNMENT,
    TENSOR_MAP_SIZE,
    TensorElement,
    TensorMap,
)
from sass2mlir.tiles.generation.integers import BATCH_RANK, T, from_words, words_of
from sass2mlir.tiles.generation.pipeline import PANEL_ROW_BYTES, Tile
from sass2mlir.tiles.generation.ptx import Code, Parameter, Register, at
from sass2mlir.tiles.program import Fp8, View

VECTOR_BYTES = 16  # of the widest access, and the grain of a tensor map
_LAYOUT = struct.Struct(f"<{2 + BATCH_RANK}q")  # after a view's pointer: its start, and its strides
_WORD = 4


def declare_map(name: str) -> Parameter:
    return Parameter(name, TENSOR_MAP_SIZE, TENSOR_MAP_ALIGNMENT)


def map_of(view: View, batch: Sequence[int], tile: Tile) -> tuple[Piece, ...]:
    if view.rows == 1:  # its stride may be anything, and TMA would mind
        view = replace(view, row_stride=0)
    tensor = TensorMap(
        TensorElement.U8 if isinstance(view.element, Fp8) else TensorElement(view.element),
        dimensions=(view.columns, view.rows, *padded(batch, 1)),
        strides=(view.row_stride, *padded(view.batch_strides, 0)),
        box=(tile.panel_columns, tile.rows, *padded((), 1)),
        element_strides=(1, 1, *padded((), 1)),
        swizzle=PANEL_ROW_BYTES,
        l2_promotion=PANEL_ROW_BYTES,
    )
    return (Descriptor(view.pointer, tensor, view.start),)


def map_obstacles(name: str, view: View) -> Iterator[str]:
    if (rank := len(view.batch_strides)) > BATCH_RANK:
        yield f"its batch has {rank} dimensions, and a tensor map has room for {BATCH_RANK}"
    yield from misalignments(f"TMA cannot load {name}", view, VECTOR_BYTES)
    if not all(0 <= stride <= MAX_STRIDE for stride in view.strides):
        yield f"TMA cannot load {name}: a stride is negative, or 2**40 bytes or more"


def read_maps(code: Code, names: Sequence[str]) -> list[Register]:
    return [code.value("cvta.param.u64", code.copy(name, width=64), width=64) for name in names]


def declare_sizes(kind: Callable[..., object]) -> Parameter:
    return Parameter("sizes", _WORD * len(words_of(from_words(kind, int))), POINTER_SIZE)


def bytes_of(sizes: Any) -> tuple[Piece, ...]:
    return (b"".join(word.to_bytes(_WORD, "little") for word in words_of(sizes)),)


def read_sizes(code: Code, kind: Callable[..., T]) -> T:
    return from_words(kind, lambda index: code.value("ld.param.b32", at("sizes", _WORD * index)))


def declare_view(name: str) -> Parameter:
    return Parameter(name, POINTER_SIZE + _LAYOUT.size, POINTER_SIZE)


def layout_of(view: View) -> tuple[Piece, ...]:
    return Copy(view.pointer, POINTER_SIZE), _LAYOUT.pack(
        view.start, view.row_stride, *padded(view.batch_strides, 0)
    )


def read_row(name: str, row: Register, outer: Sequence[Register]) -> Register:
    """The address of a row of a view."""
    code, offsets = row.code, range(0, POINTER_SIZE + _LAYOUT.size, POINTER_SIZE)
    pointer, start, *strides = (code.value("ld.param.b64", at(name, each), width=64) for each in offsets)
    address = pointer + start
    for index, stride in zip((row, *outer), strides, strict=True):
        address += index.widened() * stride
    return address


def declare_area(name: str) -> Parameter:
    return Parameter(name, POINTER_SIZE, POINTER_SIZE)


def read_area(code: Code, name: str) -> Register:
    return code.value("ld.param.b64", at(name), width=64)


def misalignments(failure: str, view: View, multiple: int) -> Iterator[str]:
    if view.start % multiple:
        yield f"{failure}: it starts {view.start} bytes after its pointer, which is no multiple of {multiple}"
    for stride in view.strides:
        if stride % multiple:
            yield f"{failure}: it has a stride of {stride} bytes, which is no multiple of {multiple}"


def padded(values: Sequence[int], filler: int) -> tuple[int, ...]:
    return (*values, *[filler] * (BATCH_RANK - len(values)))
