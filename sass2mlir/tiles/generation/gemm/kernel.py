"""The whole kernel, and its launch."""

import functools
from dataclasses import replace

from sass2mlir.launch.sidecar.model import Area, NewLaunch, Region, Reset
from sass2mlir.tiles.generation.building import Generated, built
from sass2mlir.tiles.generation.gemm import arguments
from sass2mlir.tiles.generation.gemm.admission import admit
from sass2mlir.tiles.generation.gemm.consumer import Consumer
from sass2mlir.tiles.generation.gemm.producer import Producer
from sass2mlir.tiles.generation.gemm.tiling import Design, Reduction, Tiling
from sass2mlir.tiles.program import Gemm


def generate(program: Gemm, tiling: Tiling) -> Generated:
    return _generated(admit(program, tiling))


def bind(program: Gemm, tiling: Tiling, most_blocks: int = 0) -> tuple[NewLaunch, tuple[Area, ...]]:
    design = admit(program, tiling)
    sizes = arguments.sizes_of(program, design, most_blocks)
    launch = _generated(design).launch(
        sizes.blocks.value, design.shared_bytes, arguments.pieces(program, design, sizes)
    )
    workspace = arguments.workspace_of(design, sizes.blocks.value)
    zeroed = [Region(area, area.size) for area in workspace if area.name == arguments.FLAGS]
    if tiling.reduction is Reduction.ATOMIC:
        zeroed += (output.view.region(program.batch) for output in program.outputs)
    return replace(launch, cooperative=tiling.waits, resets=tuple(map(Reset, zeroed))), workspace


def roundings(program: Gemm, tiling: Tiling) -> tuple[str, ...]:
    moved = ["reassociate: the products accumulate in another order"]
    if (design := admit(program, tiling)).promotes:
        moved.append(
            f"reassociate: each {design.slice_depth} products of fp8 are added with 14 bits, and then in f32"
        )
    if tiling.reduction is Reduction.ATOMIC:
        moved.append(
            "reassociate: the parts of a sum are rounded to the output's type, and added in any order"
        )
        moved.append("ftz: an atomic addition in f32 flushes subnormals")
    return tuple(moved)


@functools.lru_cache(maxsize=64)
def _generated(design: Design) -> Generated:
    code = design.crew.code(
        arguments.MAPS,
        design.rings,
        lambda shared: Producer(design, shared).run(),
        lambda shared, warpgroup: Consumer(design, shared, warpgroup).run(),
    )
    return built(
        f"gemm_m{design.tiling.rows}n{design.tiling.columns}", code, arguments.declared(design), design.crew
    )
