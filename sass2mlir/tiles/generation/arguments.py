"""The kernel's parameters: how the host lays them out, and how the code reads them."""

import itertools
import math
import struct
from collections.abc import Callable, Sequence
from dataclasses import astuple, fields, replace
from typing import NamedTuple, TypeVar

from sass2mlir.launch.fit import MULTIPROCESSORS
from sass2mlir.launch.model import POINTER_SIZE
from sass2mlir.launch.sidecar.model import Area, Copy, Descriptor, Piece
from sass2mlir.launch.tensor_map import TENSOR_MAP_ALIGNMENT, TENSOR_MAP_SIZE, TensorElement, TensorMap
from sass2mlir.tiles.generation.pipeline import PANEL_COLUMNS, PANEL_ROW_BYTES
from sass2mlir.tiles.generation.ptx import Code, Parameter, Register, at
from sass2mlir.tiles.generation.schedule import BATCH_RANK, Divisor, Schedule, Sizes, divisor
from sass2mlir.tiles.generation.tiling import Design, Scheduler, Tiling
from sass2mlir.tiles.program import Attention, View

COUNTER = Area("tiles_drawn", 4)
_MAPS = ("q", "k", "v")
_TARGET = struct.Struct(f"<{2 + BATCH_RANK}q")  # after an output's pointer: its start, and its strides
_WORD = 4
_CACHED_BYTES = 16 << 20  # of K and V in a group. Each half of the L2 cache, of 25 MB, keeps its own copy

T = TypeVar("T")


class Target(NamedTuple):
    """An output in 64-bit registers."""

    start: Register
    strides: Sequence[Register]  # of a row, and of each dimension of the batch


def sizes_of(program: Attention, tiling: Tiling, most_blocks: int = 0) -> Sizes[int]:
    """By default a persistent grid just fills the GPU."""
    problems, row_tiles = math.prod(program.batch), -(-program.queries // tiling.rows)
    tiles, (inner, middle, _) = problems * row_tiles, _padded(program.batch, 1)
    most_blocks = most_blocks or MULTIPROCESSORS * Design.of(program, tiling).resident
    group = 1 if program.diagonal is None else _group(program, problems)
    return Sizes(
        queries=program.queries,
        keys=program.keys,
        diagonal=min(program.diagonal or 0, program.keys),
        end=-(-program.queries // (grain := math.gcd(tiling.rows, tiling.keys))) * grain,
        tiles=tiles,
        blocks=tiles if tiling.scheduler is Scheduler.SINGLE else min(tiles, most_blocks),
        group=divisor(group),
        section=divisor(group * row_tiles),
        inner=divisor(inner),
        middle=divisor(middle),
    )


def words_of(sizes: Sizes[int]) -> list[int]:
    return [word for field in astuple(sizes) for word in (field if isinstance(field, tuple) else (field,))]


def sizes_from(word: Callable[[int], T]) -> Sizes[T]:
    """From the value of each of `words_of`."""
    words = map(word, itertools.count())
    values = {
        field.name: Divisor(*itertools.islice(words, 3)) if "Divisor" in str(field.type) else next(words)
        for field in fields(Sizes)
    }
    return Sizes(**values)  # type: ignore[arg-type]


def declared(design: Design) -> list[Parameter]:
    return [
        *(Parameter(name, TENSOR_MAP_SIZE, TENSOR_MAP_ALIGNMENT) for name in _MAPS),
        Parameter("sizes", _WORD * len(words_of(sizes_from(int))), POINTER_SIZE),
        *(Parameter(f"out{n}", POINTER_SIZE + _TARGET.size, POINTER_SIZE) for n in range(len(design.stores))),
        *[Parameter("counter", POINTER_SIZE, POINTER_SIZE)] * (design.tiling.scheduler is Scheduler.DYNAMIC),
    ]


def pieces(program: Attention, tiling: Tiling, sizes: Sizes[int]) -> list[tuple[Piece, ...]]:
    """For each of `declared`."""
    boxes = ((program.q, tiling.rows), (program.k, tiling.keys), (program.v, tiling.keys))
    found: list[tuple[Piece, ...]] = [(_descriptor(view, program.batch, rows),) for view, rows in boxes]
    found.append((b"".join(word.to_bytes(_WORD, "little") for word in words_of(sizes)),))
    for view in (output.view for output in program.outputs):
        layout = _TARGET.pack(view.start, view.row_stride, *_padded(view.batch_strides, 0))
        found.append((Copy(view.pointer, POINTER_SIZE), layout))
    return found + [(COUNTER,)] * (tiling.scheduler is Scheduler.DYNAMIC)


def read_maps(code: Code) -> list[Register]:
    return [code.value("cvta.param.u64", code.copy(name, width=64), width=64) for name in _MAPS]


def read_schedule(code: Code, design: Design) -> Schedule[Register]:
    sizes = sizes_from(lambda index: code.value("ld.param.b32", at("sizes", _WORD * index)))
    return Schedule(sizes, design.tiling.rows, design.tiling.keys, design.is_causal)


def read_target(code: Code, output: int) -> Target:
    offsets = range(0, POINTER_SIZE + _TARGET.size, POINTER_SIZE)
    pointer, start, *strides = (code.value("ld.param.b64", at(f"out{output}", o), width=64) for o in offsets)
    return Target(pointer + start, strides)


def read_counter(code: Code) -> Register:
    return code.value("ld.param.b64", at("counter"), width=64)


def _descriptor(view: View, batch: Sequence[int], rows: int) -> Descriptor:
    if view.rows == 1:  # its stride may be anything, and TMA would mind
        view = replace(view, row_stride=0)
    tensor = TensorMap(
        TensorElement(view.element),
        dimensions=(view.columns, view.rows, *_padded(batch, 1)),
        strides=(view.row_stride, *_padded(view.batch_strides, 0)),
        box=(PANEL_COLUMNS, rows, *_padded((), 1)),
        element_strides=(1, 1, *_padded((), 1)),
        swizzle=PANEL_ROW_BYTES,
        l2_promotion=PANEL_ROW_BYTES,
    )
    return Descriptor(view.pointer, tensor, view.start)


def _group(program: Attention, problems: int) -> int:
    """Under a mask tiles differ in length, and the more of them are sorted, the more evenly they spread."""
    each = program.keys * sum(view.columns * view.element.size for view in (program.k, program.v))
    return next(
        size for size in range(max(min(_CACHED_BYTES // each, problems), 1), 0, -1) if not problems % size
    )


def _padded(values: Sequence[int], filler: int) -> tuple[int, ...]:
    return (*values, *[filler] * (BATCH_RANK - len(values)))
