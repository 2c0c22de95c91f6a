"""The warps of a block: warpgroups that do the math, and after them one thread that loads for all."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from sass2mlir.errors import BadInputError
from sass2mlir.launch.file import MAX_SHARED
from sass2mlir.tiles.generation.parameters import read_maps
from sass2mlir.tiles.generation.pipeline import WARP, WARPGROUP, Ring, elected
from sass2mlir.tiles.generation.ptx import Code, Register, at

ROWS = (64, 128, 192)  # of a tile, with one, two or three warpgroups


def require_rows(rows: int) -> None:
    if rows not in ROWS:
        raise BadInputError(f"a tile has {', '.join(map(str, ROWS[:-1]))} or {ROWS[-1]} rows, not {rows}")


class Crew(NamedTuple):
    warpgroups: int
    math_registers: int  # of a thread
    load_registers: int
    resident: int = 1  # the blocks that a multiprocessor must hold

    @property
    def trades_registers(self) -> bool:
        """With one math warpgroup there are enough for all, and the producer is a single warp."""
        return self.warpgroups > 1

    @property
    def threads(self) -> int:
        return self.warpgroups * WARPGROUP + (WARPGROUP if self.trades_registers else WARP)

    def misfit(self, registers: int, shared_bytes: int) -> str | None:
        if registers > self.math_registers:
            return f"a thread would need {registers} registers, and has {self.math_registers}"
        if shared_bytes > MAX_SHARED:
            return f"a block would need {shared_bytes} bytes of shared memory, and has {MAX_SHARED}"
        return None

    def code(
        self,
        maps: Sequence[str],
        rings: Sequence[Ring],
        produce: Callable[[Register], None],
        consume: Callable[[Register, Register], None],
    ) -> Code:
        """Both sides are given the address of shared memory, and a consumer its warpgroup too."""
        code, math_warps = Code(), self.warpgroups * WARPGROUP // WARP
        shared = code.copy("shared")
        # The shuffle shows ptxas that a warp agrees on it.
        warp = code.value("shfl.sync.idx.b32", code.copy("%tid.x") // WARP, 0, WARP - 1, -1)
        with code.only_if(warp.equals(math_warps)), code.only_if(elected(code), is_uniform=False):
            for tensor_map in read_maps(code, maps):
                code.emit("prefetch.tensormap", at(tensor_map))
            for ring in rings:
                ring.initialize(shared, math_warps)
            code.emit("fence.mbarrier_init.release.cluster")
        code.emit("bar.sync", 0)
        with code.only_if(warp > math_warps - 1):
            if self.trades_registers:
                code.emit("setmaxnreg.dec.sync.aligned.u32", self.load_registers)
            with code.only_if(warp.equals(math_warps)), code.only_if(elected(code), is_uniform=False):
                produce(shared)
            code.emit("ret")
        if self.trades_registers:
            code.emit("setmaxnreg.inc.sync.aligned.u32", self.math_registers)
        consume(shared, warp // (WARPGROUP // WARP))
        code.emit("ret")
        return code
