"""What the generator takes, and what it needs of the pointers."""

import math
from collections.abc import Iterator

from sass2mlir.errors import BadInputError, RefusalError
from sass2mlir.launch.model import Element
from sass2mlir.launch.sidecar.model import Aligned
from sass2mlir.launch.tensor_map import MAX_STRIDE
from sass2mlir.tiles.generation.epilogue import VECTOR_BYTES
from sass2mlir.tiles.generation.ptx import Code
from sass2mlir.tiles.generation.scalars import Translation
from sass2mlir.tiles.generation.schedule import BATCH_RANK
from sass2mlir.tiles.generation.tiling import KEYS, ROWS, Design, Tiling
from sass2mlir.tiles.program import MASS, PRODUCT, TOP, TOTAL, Attention, Output, View

MAX_COUNT = 1 << 28  # of queries, keys and tiles, so that no sum of them leaves 32 bits
_MAX_COLUMNS = 256
_STAGES = range(2, 5)
_FACTORS = (Element.F16, Element.BF16)
_RATES = 2.0**-126, 2.0**127


def admit(program: Attention, tiling: Tiling) -> Design:
    require_options(tiling.rows, tiling.keys)
    if tiling.stages not in _STAGES:
        raise BadInputError(f"a pipeline has {_STAGES[0]} to {_STAGES[-1]} stages, not {tiling.stages}")
    require_support(program)
    if misfit := (design := Design.of(program, tiling)).misfit:
        raise RefusalError(f"with {tiling.rows} rows and {tiling.keys} keys, {misfit}")
    return design


def require_options(rows: int, keys: int) -> None:
    if rows not in ROWS:
        raise BadInputError(f"a tile has {', '.join(map(str, ROWS[:-1]))} or {ROWS[-1]} rows, not {rows}")
    if keys not in KEYS:
        raise BadInputError(
            f"a step has a multiple of {KEYS.step} keys from {KEYS[0]} to {KEYS[-1]}, not {keys}"
        )


def require_support(program: Attention) -> None:
    if reason := next(_obstacles(program), None):
        raise RefusalError(reason)
    code = Code()
    Translation(code, {PRODUCT: code.register()})(program.score)
    for output in program.outputs:
        leaves = (TOP, MASS, TOTAL) if output.view.columns > 1 else (TOP, MASS)
        Translation(code, {leaf: code.register() for leaf in leaves})(output.function)


def alignments(program: Attention) -> tuple[Aligned, ...]:
    """The conditions on the source's pointers that the new launch needs."""
    views = [(view, VECTOR_BYTES) for view in (program.q, program.k, program.v)]
    views += ((output.view, _alignment(output)) for output in program.outputs)
    return tuple(dict.fromkeys(Aligned(view.pointer, multiple) for view, multiple in views))


def _obstacles(program: Attention) -> Iterator[str]:
    q, k, v = program.q, program.k, program.v
    if len(program.batch) > BATCH_RANK:
        yield f"its batch has {len(program.batch)} dimensions, and a tensor map has room for {BATCH_RANK}"
    if q.element is not k.element or q.element not in _FACTORS or v.element not in _FACTORS:
        yield f"Q, K and V are {q.element}, {k.element} and {v.element}, not f16 or bf16 with Q like K"
    if max(q.columns, v.columns) > _MAX_COLUMNS:
        yield f"its rows have {max(q.columns, v.columns)} elements, and at most {_MAX_COLUMNS} fit"
    tiles = math.prod(program.batch) * -(-program.queries // ROWS[0])
    if max(program.queries, program.keys, tiles) > MAX_COUNT:
        yield f"it has more than {MAX_COUNT} queries, keys or tiles"
    if not _RATES[0] <= program.rate <= _RATES[1]:
        yield f"the rate of its exponential is {program.rate}, which is no positive normal f32"
    for name, view in zip("QKV", (q, k, v), strict=True):
        yield from _misalignments(f"TMA cannot load {name}", view, VECTOR_BYTES)
        if not all(0 <= stride <= MAX_STRIDE for stride in _strides(view)):
            yield f"TMA cannot load {name}: a stride is negative, or 2**40 bytes or more"
    for number, output in enumerate(program.outputs):
        view, failure = output.view, f"output {number} cannot be stored"
        if view.element.size not in (2, 4):
            yield f"{failure}: its elements are {view.element}, and must have 16 or 32 bits"
        if view.columns > 1 and (
            view.columns != v.columns or view.columns * view.element.size % VECTOR_BYTES
        ):
            yield f"{failure}: its rows must be as wide as V's, and a multiple of {VECTOR_BYTES} bytes"
        if 0 in _strides(view):
            yield f"{failure}: it has a stride of zero, so several rows would go to one place"
        yield from _misalignments(failure, view, _alignment(output))


def _alignment(output: Output) -> int:
    return VECTOR_BYTES if output.view.columns > 1 else output.view.element.size


def _strides(view: View) -> tuple[int, ...]:
    """Those that are ever taken."""
    return (view.row_stride,) * (view.rows > 1) + view.batch_strides


def _misalignments(failure: str, view: View, multiple: int) -> Iterator[str]:
    if view.start % multiple:
        yield f"{failure}: it starts {view.start} bytes after its pointer, which is no multiple of {multiple}"
    for stride in _strides(view):
        if stride % multiple:
            yield f"{failure}: it has a stride of {stride} bytes, which is no multiple of {multiple}"
