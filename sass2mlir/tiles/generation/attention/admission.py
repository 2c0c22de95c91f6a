"""What the generator takes, and what it needs of the pointers."""

import math
from collections.abc import Iterator

from sass2mlir.errors import BadInputError, RefusalError
from sass2mlir.launch.model import Element
from sass2mlir.launch.sidecar.model import Aligned
from sass2mlir.tiles.generation.attention.tiling import KEYS, Design, Tiling
from sass2mlir.tiles.generation.crew import ROWS, require_rows
from sass2mlir.tiles.generation.integers import MAX_COUNT
from sass2mlir.tiles.generation.parameters import VECTOR_BYTES, map_obstacles, misalignments
from sass2mlir.tiles.generation.ptx import Code
from sass2mlir.tiles.generation.scalars import Translation
from sass2mlir.tiles.program import MASS, PRODUCT, TOP, TOTAL, Attention, Output

_MAX_COLUMNS = 256
_STAGES = range(2, 5)
_FACTORS = (Element.F16, Element.BF16)
_RATES = 2.0**-126, 2.0**127


def admit(program: Attention, tiling: Tiling) -> Design:
    require_rows(tiling.rows)
    require_keys(tiling.keys)
    if tiling.stages not in _STAGES:
        raise BadInputError(f"a pipeline has {_STAGES[0]} to {_STAGES[-1]} stages, not {tiling.stages}")
    require_support(program)
    if misfit := (design := Design.of(program, tiling)).misfit:
        raise RefusalError(f"with {tiling.rows} rows and {tiling.keys} keys, {misfit}")
    return design


def require_keys(keys: int) -> None:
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
    views = [(view, VECTOR_BYTES) for view in (program.q, program.k, program.v)]
    views += ((output.view, _alignment(output)) for output in program.outputs)
    return tuple(dict.fromkeys(Aligned(view.pointer, multiple) for view, multiple in views))


def _obstacles(program: Attention) -> Iterator[str]:
    q, k, v = program.q, program.k, program.v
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
        yield from map_obstacles(name, view)
    for number, output in enumerate(program.outputs):
        view, failure = output.view, f"output {number} cannot be stored"
        if view.element.size not in (2, 4):
            yield f"{failure}: its elements are {view.element}, and must have 16 or 32 bits"
        if view.columns > 1 and (
            view.columns != v.columns or view.columns * view.element.size % VECTOR_BYTES
        ):
            yield f"{failure}: its rows must be as wide as V's, and a multiple of {VECTOR_BYTES} bytes"
        if 0 in view.strides:
            yield f"{failure}: it has a stride of zero, so several rows would go to one place"
        yield from misalignments(failure, view, _alignment(output))


def _alignment(output: Output) -> int:
    return VECTOR_BYTES if output.view.columns > 1 else output.view.element.size
