"""The whole kernel, and its launch."""

import functools
from dataclasses import replace

from sass2mlir.launch.sidecar.model import Area, NewLaunch, Region, Reset
from sass2mlir.tiles.generation.attention import arguments
from sass2mlir.tiles.generation.attention.admission import admit
from sass2mlir.tiles.generation.attention.consumer import Consumer
from sass2mlir.tiles.generation.attention.producer import Producer
from sass2mlir.tiles.generation.attention.tiling import Design, Scheduler, Tiling
from sass2mlir.tiles.generation.building import Generated, built
from sass2mlir.tiles.program import Attention


def generate(program: Attention, tiling: Tiling) -> Generated:
    return _generated(admit(program, tiling))


def bind(program: Attention, tiling: Tiling, most_blocks: int = 0) -> tuple[NewLaunch, tuple[Area, ...]]:
    design, sizes = admit(program, tiling), arguments.sizes_of(program, tiling, most_blocks)
    launch = _generated(design).launch(
        sizes.blocks, design.shared_bytes, arguments.pieces(program, design, sizes)
    )
    workspace = (arguments.COUNTER,) * (tiling.scheduler is Scheduler.DYNAMIC)
    return replace(launch, resets=tuple(Reset(Region(area, area.size)) for area in workspace)), workspace


def roundings(program: Attention, tiling: Tiling) -> tuple[str, ...]:
    return (
        "reassociate: the products and the sums of weights accumulate in another order",
        "reassociate: weights are rounded, and totals rescaled, against a maximum that moves at other keys",
        "reassociate: any scale of Q or K applies to their product, and is not rounded to their type",
        "contract: an exponent is one fused multiply-add",
        "ftz: an exponential below 2**-126 is zero",
    )


@functools.lru_cache(maxsize=64)
def _generated(design: Design) -> Generated:
    code = design.crew.code(
        arguments.MAPS,
        design.rings,
        lambda shared: Producer(design, shared).run(),
        lambda shared, warpgroup: Consumer(design, shared, warpgroup).run(),
    )
    stem = f"attention_m{design.tiling.rows}n{design.tiling.keys}"
    return built(stem, code, arguments.declared(design), design.crew)
