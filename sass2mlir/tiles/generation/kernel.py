"""The whole kernel, and its launch."""

import functools
import hashlib
from dataclasses import dataclass

from sass2mlir.binary import attributes
from sass2mlir.binary.cubin import Cubin
from sass2mlir.launch.sidecar.model import Area, NewLaunch, NewParameter, Region, Reset
from sass2mlir.tiles.generation import arguments
from sass2mlir.tiles.generation.admission import admit
from sass2mlir.tiles.generation.assembler import assemble
from sass2mlir.tiles.generation.consumer import Consumer
from sass2mlir.tiles.generation.pipeline import WARP, WARPGROUP, elected
from sass2mlir.tiles.generation.producer import Producer
from sass2mlir.tiles.generation.ptx import Code, at
from sass2mlir.tiles.generation.tiling import Design, Scheduler, Tiling
from sass2mlir.tiles.program import Attention


@dataclass(frozen=True, slots=True)
class Generated:
    name: str
    ptx: str
    image: bytes  # a cubin with this one kernel


def generate(program: Attention, tiling: Tiling) -> Generated:
    """The code is the same for all lengths, batches and strides."""
    return _generated(admit(program, tiling))


def bind(program: Attention, tiling: Tiling, most_blocks: int = 0) -> tuple[NewLaunch, tuple[Area, ...]]:
    """The launch, and its workspace. A persistent kernel is right with any number of blocks."""
    design = admit(program, tiling)
    generated, sizes = _generated(design), arguments.sizes_of(program, tiling, most_blocks)
    (function,) = Cubin.parse(generated.image).functions
    places = list(zip(attributes.parameters(function), arguments.pieces(program, tiling, sizes), strict=True))
    workspace = (arguments.COUNTER,) * (tiling.scheduler is Scheduler.DYNAMIC)
    launch = NewLaunch(
        generated.name,
        grid=(sizes.blocks, 1, 1),
        block=(design.threads, 1, 1),
        parameters=tuple(NewParameter(place.offset, pieces) for place, pieces in places),
        dynamic_shared=design.shared_bytes,
        resets=tuple(Reset(Region(area, area.size)) for area in workspace),
        varied=tuple(range(len(places))),
    )
    return launch, workspace


@functools.lru_cache(maxsize=64)
def _generated(design: Design) -> Generated:
    text = functools.partial(
        _body(design).module, arguments.declared(design), design.threads, design.resident
    )
    digest = hashlib.sha256(text("").encode()).hexdigest()[:12]
    name = f"attention_m{design.tiling.rows}n{design.tiling.keys}_{digest}"
    return Generated(name, ptx := text(name), assemble(ptx))


def _body(design: Design) -> Code:
    code, math_warps = Code(), design.warpgroups * WARPGROUP // WARP
    shared = code.copy("shared")
    # The shuffle shows ptxas that a warp agrees on it.
    warp = code.value("shfl.sync.idx.b32", code.copy("%tid.x") // WARP, 0, WARP - 1, -1)
    with code.only_if(warp.equals(math_warps)), code.only_if(elected(code), is_uniform=False):
        for tensor_map in arguments.read_maps(code):
            code.emit("prefetch.tensormap", at(tensor_map))
        for ring in design.rings:
            ring.initialize(shared, math_warps)
        code.emit("fence.mbarrier_init.release.cluster")
    code.emit("bar.sync", 0)
    for_math, for_loads = design.registers
    with code.only_if(warp > math_warps - 1):
        if design.trades_registers:
            code.emit("setmaxnreg.dec.sync.aligned.u32", for_loads)
        with code.only_if(warp.equals(math_warps)), code.only_if(elected(code), is_uniform=False):
            Producer(design, shared).run()
        code.emit("ret")
    if design.trades_registers:
        code.emit("setmaxnreg.inc.sync.aligned.u32", for_math)
    Consumer(design, shared, warp // (WARPGROUP // WARP)).run()
    code.emit("ret")
    return code
