"""The trials of a GEMM."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from sass2mlir.contracts.equivalence.replacement.shapes import Case, Storer, packed, small_batch
from sass2mlir.launch.sidecar.model import Place
from sass2mlir.tiles.estimates import Estimate
from sass2mlir.tiles.generation.gemm import Reduction, Tiling, splits_of
from sass2mlir.tiles.generation.gemm.tiling import Design, is_aligned
from sass2mlir.tiles.program import Factor, Gemm, View
from sass2mlir.tiles.reference.gemm import reference

_RAGGED_ROWS, _RAGGED_COLUMNS, _RAGGED_DEPTH = 37, 24, 19
_TEAM = 5  # a tree of three levels, which is not full
_SMALL_TEAM = 3  # the bound for more atomic additions in bf16 would be too wide to test anything


@dataclass(frozen=True)
class GemmCase(Case):
    program: Gemm
    tiling: Tiling

    def __str__(self) -> str:
        it = self.program
        return " x ".join(map(str, (*it.batch, f"{it.a.lines} by {it.b.lines} by {it.a.depth}")))

    def expected(self, store: Storer, random: np.random.Generator) -> list[Estimate]:
        it = self.program
        # A product is near 1, where activations bend.
        sizes = (*[it.a.depth**-0.25] * 2, *[1] * len(it.inputs))
        operands = [
            store(view, size * random.standard_normal((*it.batch, view.rows, view.columns)))
            for view, size in zip(it.operands, sizes, strict=True)
        ]
        return reference(it, operands, splits_of(it, self.tiling, self.blocks))


def cases_of(program: Gemm, tiling: Tiling) -> Iterator[Case]:
    step = Design.of(program, tiling).depth
    # Several problems and tiles with ragged ends, in blocks whose shares begin and end within tiles.
    sizes = tiling.rows + _RAGGED_ROWS, tiling.columns + _RAGGED_COLUMNS, step + _RAGGED_DEPTH
    yield GemmCase(_resized(program, tiling, small_batch(program), *sizes), tiling, 3)
    # One tile, whose ends fall where the launch's own do, and which a whole team shares.
    team = _TEAM if tiling.waits else _SMALL_TEAM
    sizes = (
        _last(program.a.lines, tiling.rows),
        _last(program.b.lines, tiling.columns),
        (team - 1) * step + _last(program.a.depth, step),
    )
    yield GemmCase(_resized(program, tiling, (), *sizes), tiling, team)


def _last(length: int, step: int) -> int:
    """Never 1, which would mean a broadcast."""
    return (length - 2) % step + 2


def _resized(program: Gemm, tiling: Tiling, batch: tuple[int, ...], m: int, n: int, k: int) -> Gemm:
    stored = [output.view for output in program.outputs]
    others = list(dict.fromkeys((*program.inputs, *stored)))

    def factor(parameter: int, old: Factor, lines: int) -> Factor:
        rows, columns = (lines, k) if old.is_k_major else (k, lines)
        return replace(
            old, view=packed(replace(old.view, pointer=Place(parameter), rows=rows, columns=columns), batch)
        )

    def moved(view: View) -> View:
        rows = m if view.rows > 1 or view in stored else 1
        columns = n if view.columns > 1 or view in stored else 1
        sized = replace(view, pointer=Place(2 + others.index(view)), rows=rows, columns=columns)
        new = packed(sized, batch, is_dense=tiling.reduction is Reduction.ATOMIC)
        return new if is_aligned(view) else replace(new, start=new.start + new.element.size)

    outputs = tuple(replace(output, view=moved(output.view)) for output in program.outputs)
    return Gemm(
        batch, factor(0, program.a, m), factor(1, program.b, n), tuple(map(moved, program.inputs)), outputs
    )
