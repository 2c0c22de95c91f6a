import random

import numpy as np

from sass2mlir.machine.threads import Threads


def test_sets_of_threads_agree_with_python_s():
    chance = random.Random(0)
    for _ in range(200):
        a, b = (sorted(chance.sample(range(200), chance.choice((1, 3, 60, 199)))) for _ in "ab")
        first, second = (Threads.of(sum(1 << thread for thread in each)) for each in (a, b))
        assert np.arange(200)[first.index].tolist() == a
        warps = sorted({thread // 32 for thread in a})
        assert first.whole_warps.ids.tolist() == [32 * warp + lane for warp in warps for lane in range(32)]
        assert first.where(np.isin(a, b)) == first & second
        assert second.lanes_beside(first).tolist() == [
            sum(1 << u % 32 for u in b if u // 32 == t // 32) for t in a
        ]
        parts = [(warp, [thread for thread in a if thread // 32 == warp]) for warp in warps]
        assert [(number, part.ids.tolist()) for number, part in first.split(32)] == parts
