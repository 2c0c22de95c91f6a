"""An observer that hears only the events can keep an exact copy of all the state."""

import numpy as np
import pytest

from sass2mlir.binary.cubin import Cubin
from sass2mlir.machine.emulate import emulate
from sass2mlir.machine.environment import Environment
from sass2mlir.machine.lanes import compile_formula
from sass2mlir.machine.memory import Memory, Space
from sass2mlir.machine.observer import Observer, Signal
from sass2mlir.machine.plain import evaluate
from tools.replay.suites import SUITES


class Mirror(Observer):
    """It takes from the machine only what `assign` and `combine` name."""

    def __init__(self):
        self.borrowed, self.batches = [], 0

    def begin(self, machine):
        self.machine = machine
        self.originals = (machine.registers, machine.memory, machine.shared, machine.local)
        self.copies = {each.space: Memory(each.space, each.data.copy()) for each in self.originals}
        self.rows = self.copies[Space.REGISTERS].views[4].reshape(machine.registers.values.shape)

    def end(self, machine):
        self.settle()
        self.batches += 1
        for memory in self.originals:
            assert np.array_equal(self.copies[memory.space].data, memory.data), memory.space

    def own(self, cells):
        return cells._replace(memory=self.copies[cells.memory.space])

    def settle(self):
        while self.borrowed:
            self.assign(None, self.borrowed.pop())

    def step(self, site, reached, threads):
        self.settle()

    def compute(self, site, threads, formula):
        effects, environment = site.operation.effects, self.machine.unit(Environment)
        environment.threads = threads
        reads, olds = ([self.rows[r, threads.ids] for r in each] for each in (effects.reads, effects.writes))
        for register, result in zip(
            effects.writes, compile_formula(formula)(reads, olds, environment), strict=True
        ):
            self.rows[register, threads.ids] = result

    def steer(self, threads, cells):
        assert np.array_equal(self.own(cells).read(), cells.read())

    def assign(self, threads, cells):
        self.own(cells).write(cells.read())

    def combine(self, threads, sources, results):
        self.steer(threads, sources)
        self.borrowed.append(results)

    def move(self, threads, source, destination, signed):
        assert source.offsets.shape == destination.offsets.shape and len(source.offsets) == threads.count
        values = self.own(source).read()
        self.own(destination).write(values.view(f"i{source.size}") if signed else values)

    def update(self, threads, formula, reads, writes):
        assert len(set(writes[0].offsets.tolist())) == threads.count
        results = evaluate(formula, [self.own(cells).read() for cells in reads])
        for cells, result in zip(writes, results, strict=True):
            self.own(cells).write(result)

    def multiply(self, threads, product):
        self.own(product.d).write(product.arithmetic(*(self.own(cells).read() for cells in product[1:4])))


@pytest.mark.parametrize("suite", ["warps", "memory", "atomics", "products", "constructs"])
def test_the_events_tell_everything(suite):
    for case in SUITES[suite]():
        if suite != "constructs" or case.name == "runnable-abi8":
            mirror, cubin = Mirror(), Cubin.parse(case.cubin)
            launches = [each for each in case.launches if each.kernel != "contended"]  # it is slow
            for launch in launches:
                names = [buffer.name for buffer in launch.buffers if buffer.name in case.contents]
                contents = {name: case.contents[name] for name in names}
                emulate(cubin, [launch], contents, observer=mirror, blocks=[(0, 0, 0)] if contents else None)
            assert mirror.batches == len(launches)


def test_addresses_guards_and_barriers_are_reported(emulated):
    heard = []

    class Listener(Observer):
        def steer(self, threads, cells):
            heard.append((cells.offsets[0] // (4 * cells.memory.threads)).tolist())

        def synchronize(self, threads, signal, barrier):
            heard.append((signal, threads.count, barrier))

    source = "ISETP.GE.AND P1, PT, R0, RZ, PT; @P1 MOV R4, R0; @P1 BAR.SYNC 0x3, 0x40"
    emulated(source, threads=64, observer=Listener())
    arrival = [(signal, 32, ("named", 0, 3)) for signal in (Signal.ARRIVE, Signal.WAIT)]
    arrival.append((Signal.COUNT, 32, ("named", 0, 3, 64)))
    assert heard == [[321], *arrival, *arrival, (Signal.PASS, 64, ("named", 0, 3)), [2, 3]]
