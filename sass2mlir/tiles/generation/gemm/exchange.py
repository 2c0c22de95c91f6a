"""Sums on their way between the blocks of a team, through the workspace.

A thread deals only with the one that has its place in the other block, and has a flag of its own. So one
release and one acquire order all that passes between them, and the block needs no barrier.
"""

from collections.abc import Iterator, Sequence

from sass2mlir.tiles.generation.gemm.arguments import FLAGS, PARTIALS, WORD
from sass2mlir.tiles.generation.gemm.partition import gathers, next_distance, peer
from sass2mlir.tiles.generation.gemm.tiling import Design, Reduction
from sass2mlir.tiles.generation.parameters import VECTOR_BYTES, read_area
from sass2mlir.tiles.generation.ptx import Register, at

_VECTOR = VECTOR_BYTES // WORD


class Exchange:
    def __init__(self, design: Design, sums: Sequence[Register]) -> None:
        self._design, self._sums, self._code = design, sums, sums[0].code
        self._block, self._thread = self._code.copy("%ctaid.x"), self._code.copy("%tid.x")

    def gather(self, rank: Register, size: Register) -> None:
        code, is_tree = self._code, self._design.tiling.reduction is Reduction.TREE
        distance = code.copy(1)
        with code.loop() as end:
            code.jump(end, ~gathers(rank, distance, size, is_tree))
            flag = self._flag(other := peer(self._block, distance))
            code.place(again := code.label())
            code.jump(again, code.value("ld.acquire.gpu.global.b32", flag).equals(0), is_uniform=False)
            for address, sums in self._vectors(other):
                code.emit("ld.global.cg.v4.f32", parts := code.registers(_VECTOR), address)
                for total, part in zip(sums, parts, strict=True):
                    total.update("add.rn.f32", part)
            distance.assign(next_distance(distance, is_tree))

    def hand_over(self) -> None:
        for address, sums in self._vectors(self._block):
            self._code.emit("st.global.cg.v4.f32", address, sums)
        self._code.emit("st.release.gpu.global.b32", self._flag(self._block), 1)

    def _flag(self, block: Register) -> str:
        index = block * self._design.math_threads + self._thread
        return at(read_area(self._code, FLAGS) + (index * WORD).widened())

    def _vectors(self, block: Register) -> Iterator[tuple[str, Sequence[Register]]]:
        """Those of neighbouring threads lie together."""
        threads, count = self._design.math_threads, len(self._sums) // _VECTOR
        start = (
            read_area(self._code, PARTIALS)
            + ((block * (count * threads) + self._thread) * VECTOR_BYTES).widened()
        )
        for index in range(count):
            yield at(start, index * threads * VECTOR_BYTES), self._sums[index * _VECTOR :][:_VECTOR]
