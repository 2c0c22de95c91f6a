"""Each warp's n-th wait follows the n-th arrival of all: at a cluster's barrier, or in wgmma groups."""

from collections import Counter

import numpy as np

from sass2mlir.contracts.concurrency.order.clocks import Clocks
from sass2mlir.contracts.concurrency.summary import Summary
from sass2mlir.launch.arrays import Array
from sass2mlir.machine.threads import WARP, Threads


class Rounds:
    def __init__(self, clocks: Clocks, members: Threads) -> None:
        self._clocks, self.members = clocks, members
        self._gathered: dict[int, Array] = {}  # by round, from 1
        self.arrivals: Counter[int] = Counter()  # by warp
        self.passes: Counter[int] = Counter()

    def arrive(self, warp: Threads, vector: Array) -> None:
        self.arrivals[warp.first // WARP] += 1
        number = self.arrivals[warp.first // WARP]
        self._gathered[number] = np.maximum(vector, self._gathered.get(number, 0))

    def leave(self, warp: Threads, number: int, live: Threads) -> None:
        """The warp has waited for the rounds up to this one."""
        if number > self.passes[warp.first // WARP]:
            self.passes[warp.first // WARP] = number
            self._clocks.acquire(warp, self._gathered.get(number, self._clocks.blank()))
        oldest = self._oldest(live)
        self._gathered = {number: vector for number, vector in self._gathered.items() if number > oldest}

    def summarize(self, summary: Summary, live: Threads) -> None:
        oldest, warps = self._oldest(live), [number for number, _ in (self.members & live).split(WARP)]
        summary.add(*((self.arrivals[warp] - oldest, self.passes[warp] - oldest) for warp in warps))
        summary.add(len(self._gathered), vectors=(vector for _, vector in sorted(self._gathered.items())))

    def _oldest(self, live: Threads) -> int:
        return min((self.passes[number] for number, _ in (self.members & live).split(WARP)), default=0)
