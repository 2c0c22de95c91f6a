"""Work that a warp has under way on its scoreboards. A wait shows its lanes that some of it is over."""

from collections import defaultdict

from sass2mlir.contracts.concurrency.order.clocks import Clocks, Plane
from sass2mlir.contracts.concurrency.summary import Summary
from sass2mlir.machine.threads import ALL_LANES, WARP, Threads

_COUNTER_LIMIT = 64  # no wait lets more than this stay, so older entries only matter through newer ones


class Flights:
    def __init__(self, clocks: Clocks) -> None:
        self._clocks = clocks
        self.boards: dict[int, dict[int, list[tuple[Plane, int]]]] = {}  # by warp, oldest first

    def start(self, threads: Threads, board: int | None, plane: Plane) -> None:
        """Its end stands for that of all the warp's earlier work in this plane."""
        if board is None:
            return
        for warp, _ in threads.split(WARP):
            entries = self.boards.setdefault(board, {}).setdefault(warp, [])
            entries[:] = [*entries[-_COUNTER_LIMIT:], (plane, self._clocks.now)]

    def wait(self, threads: Threads, board: int, keep: int = 0) -> None:
        """Until at most `keep` are left. Each plane ends in order, but one may overtake another."""
        pending, ended = self.boards.get(board, {}), defaultdict[tuple[Plane, int], int](int)
        for warp in [warp for warp in pending if threads.bits >> warp * WARP & ALL_LANES]:
            entries, left = pending.pop(warp), []
            for plane in dict.fromkeys(plane for plane, _ in entries):
                own = [entry for entry in entries if entry[0] is plane]
                if len(own) > keep:
                    ended[own[-keep - 1]] |= ALL_LANES << warp * WARP
                left += own[max(len(own) - keep, 0) :]
            if left:
                pending[warp] = left
        if not pending:
            self.boards.pop(board, None)
        for (plane, time), warps in ended.items():
            self._clocks.mark(plane, time, Threads.of(warps))

    def summarize(self, summary: Summary) -> None:
        for board, pending in sorted(self.boards.items()):
            for warp, entries in sorted(pending.items()):
                summary.add(board, warp, *(plane for plane, _ in entries))
                summary.add_clocks([time for _, time in entries], warp * WARP)
