"""An observer hears of every byte that asynchronous work changes, and of what ends each wait."""

import numpy as np
import pytest

from sass2mlir.machine.observer import Observer, Signal
from tools.replay.hopper import synchronization, tensors


@pytest.fixture(scope="module")
def cases():
    return {case.name: case for module in (synchronization, tensors) for case in module.cases()}


class Auditor(Observer):
    def begin(self, machine):
        self.before = {memory: memory.data.copy() for memory in (machine.shared, machine.memory)}
        self.reported = {memory: np.zeros(memory.data.size, bool) for memory in self.before}
        self.arrivals, self.passes = set(), []

    def assign(self, threads, cells):
        if cells.memory in self.reported:
            self.reported[cells.memory][cells.offsets[..., None] + np.arange(cells.size)] = True

    def move(self, threads, source, destination, signed):
        self.assign(threads, destination)

    def update(self, threads, formula, reads, writes):
        for cells in writes:
            self.assign(threads, cells)

    def synchronize(self, threads, signal, barrier):
        if signal is Signal.ARRIVE:
            self.arrivals.add(barrier)
        elif signal is Signal.PASS:
            self.passes.append((barrier, barrier in self.arrivals))


@pytest.mark.parametrize(
    ("name", "kinds"),
    [
        ("tma_pipeline_ok", {"mbarrier", "wgmma"}),
        ("barrier_after_copies", {"mbarrier"}),
        ("peer_reductions", {"mbarrier", "cluster"}),
        ("tensor_multicast", {"mbarrier", "cluster"}),
        ("tensor_load_nan_tf32", {"mbarrier"}),
        ("tensor_add_3d", set()),
    ],
)
def test_nothing_goes_unreported(run, cases, name, kinds):
    auditor = Auditor()
    run(cases[name], observer=auditor)
    for memory, before in auditor.before.items():
        changed = memory.data != before
        assert changed.any()
        assert auditor.reported[memory][changed].all()
    assert kinds <= {barrier[0] for barrier, _ in auditor.passes}
    # A fresh mbarrier counts as having ended a phase of parity 1.
    unexplained = [barrier for barrier, has_arrived in auditor.passes if not has_arrived]
    assert [barrier for barrier in unexplained if (barrier[0], barrier[-1]) != ("mbarrier", 1)] == []
