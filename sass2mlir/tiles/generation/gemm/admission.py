"""What the generator takes, and what it needs of the pointers."""

import math
from collections.abc import Iterator

from sass2mlir.errors import BadInputError, RefusalError
from sass2mlir.isa.meaning.formula import Expr, Primitive, Rounding
from sass2mlir.launch.fit import MULTIPROCESSORS
from sass2mlir.launch.sidecar.model import Aligned
from sass2mlir.tiles.generation.crew import require_rows
from sass2mlir.tiles.generation.gemm.arguments import sizes_of
from sass2mlir.tiles.generation.gemm.tiling import COLUMNS, Design, Reduction, Scheduler, Tiling, is_aligned
from sass2mlir.tiles.generation.integers import MAX_COUNT
from sass2mlir.tiles.generation.parameters import VECTOR_BYTES, map_obstacles, misalignments
from sass2mlir.tiles.generation.ptx import Code
from sass2mlir.tiles.generation.scalars import Translation
from sass2mlir.tiles.program import PRODUCT, Fp8, Gemm, Output
from sass2mlir.tiles.scalars import details_of

_LINEAR = (Primitive.FLOAT_MULTIPLY, Primitive.FLUSHED_MULTIPLY, Primitive.FLOAT_TO_FLOAT, Primitive.FLUSH)


def admit(program: Gemm, tiling: Tiling) -> Design:
    require_rows(tiling.rows)
    require_columns(tiling.columns)
    if (tiling.scheduler is Scheduler.STREAM_K) != bool(tiling.reduction):
        raise BadInputError("Stream-K has a reduction, and no other scheduler does")
    require_support(program)
    if tiling.reduction is Reduction.ATOMIC and (reason := next(_against_atomics(program), None)):
        raise RefusalError(f"the atomic reduction {reason}")
    design = Design.of(program, tiling)
    units = sizes_of(program, design).units.value * (MULTIPROCESSORS if tiling.reduction else 1)
    too_many = "it has too many steps to count in 32 bits" if units > MAX_COUNT else None
    if misfit := design.misfit or too_many:
        raise RefusalError(f"with {tiling.rows} rows and {tiling.columns} columns, {misfit}")
    return design


def require_columns(columns: int) -> None:
    if columns not in COLUMNS:
        raise BadInputError(
            f"a tile has a multiple of {COLUMNS.step} columns up to {COLUMNS[-1]}, not {columns}"
        )


def require_support(program: Gemm) -> None:
    if reason := next(_obstacles(program), None):
        raise RefusalError(reason)
    code = Code()
    for output in program.outputs:
        Translation(code, {leaf: code.register() for leaf in program.leaves})(output.function)


def alignments(program: Gemm) -> tuple[Aligned, ...]:
    views = [(each.view, VECTOR_BYTES) for each in (program.a, program.b)]
    views += ((view, view.element.size) for view in program.inputs)
    views += (
        (each.view, VECTOR_BYTES if is_aligned(each.view) else each.view.element.size)
        for each in program.outputs
    )
    return tuple(dict.fromkeys(Aligned(view.pointer, multiple) for view, multiple in views))


def _obstacles(program: Gemm) -> Iterator[str]:
    a, b = program.a.view.element, program.b.view.element
    if not (isinstance(a, Fp8) and isinstance(b, Fp8)) and (a is not b or a.size != 2):
        yield f"A is {a} and B is {b}, and wgmma takes two of f16, two of bf16, or any two of fp8"
    for name, across, factor in (("A", "M", program.a), ("B", "N", program.b)):
        if isinstance(factor.view.element, Fp8) and not factor.is_k_major:
            yield f"{name} is {factor.view.element} and {across}-major, and wgmma takes fp8 only K-major"
        yield from map_obstacles(name, factor.view)
    if max(program.a.lines, program.b.lines, program.a.depth) > MAX_COUNT:
        yield f"a dimension is greater than {MAX_COUNT}"
    for view in (*program.inputs, *(output.view for output in program.outputs)):
        yield from misalignments("an input or an output is misaligned", view, view.element.size)


def _against_atomics(program: Gemm) -> Iterator[str]:
    for output in program.outputs:
        if not _is_linear(output.function):
            yield "adds up finished parts of the output, and the epilogue is not linear"
        if not _is_dense(output, program.batch):
            yield "starts by zeroing the output as one range, and that has gaps between its rows"


def _is_linear(function: Expr) -> bool:
    """Whether, but for its roundings to the nearest, it multiplies the product by a number."""
    if function.primitive not in _LINEAR:
        return function is PRODUCT
    is_nearest = details_of(function).get("rounding", Rounding.RN) is Rounding.RN
    varying = [each for each in function.arguments if each.value is None]
    return is_nearest and len(varying) == 1 and _is_linear(*varying)


def _is_dense(output: Output, batch: tuple[int, ...]) -> bool:
    view = output.view
    return view.region(batch).size == math.prod(batch) * view.rows * view.columns * view.element.size
