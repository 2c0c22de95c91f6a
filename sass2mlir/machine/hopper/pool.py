"""What a block may resize while it runs: each warp's registers, and its shared memory."""

from collections import Counter
from functools import partial

from sass2mlir.binary.elf import round_up
from sass2mlir.isa.registers import Register
from sass2mlir.machine.errors import FaultError
from sass2mlir.machine.instructions.operands import modifiers_of, register_of
from sass2mlir.machine.observer import Signal
from sass2mlir.machine.site import Handler, Preparer, Site
from sass2mlir.machine.state import Machine
from sass2mlir.machine.threads import WARP, Threads

_GRANULE = 8
_PARTITIONS = 4  # of a multiprocessor. Each has its own registers, and one warp of every warpgroup


class _Pools:
    """Counts are of registers a thread. A pool holds only what warps of its block have given up."""

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        at_launch = round_up(machine.grid.kernel.register_count, _GRANULE)
        self._held = [at_launch] * (machine.registers.threads // WARP)
        self._free: Counter[tuple[int, int]] = Counter()

    def shrink(self, warp: Threads, count: int) -> None:
        if self._growth(warp, count) > 0:
            raise FaultError(
                f"a warp with {self._held[warp.first // WARP]} registers cannot shrink to {count}", warp.first
            )
        self._resize(warp, count)

    def grow(self, warp: Threads, count: int, answer: Register) -> None:
        def fits() -> bool:
            return self._growth(warp, count) <= self._free[self._pool(warp)]

        def reply(_: Threads) -> None:
            if granted := fits():
                self._resize(warp, count)
            self._machine.assign(answer, warp, granted)

        if self._growth(warp, count) < 0:
            raise FaultError(
                f"a warp with {self._held[warp.first // WARP]} registers cannot grow to {count}", warp.first
            )
        self._machine.scheduler.block(warp, f"the pool to let them have {count} registers", fits, reply, True)

    def _growth(self, warp: Threads, count: int) -> int:
        return count - self._held[warp.first // WARP]

    def _resize(self, warp: Threads, count: int) -> None:
        growth = self._growth(warp, count)
        self._machine.signal(
            warp, Signal.PASS if growth > 0 else Signal.ARRIVE, "pool", self._pool(warp), growth
        )
        self._free[self._pool(warp)] -= growth
        self._held[warp.first // WARP] = count

    def _pool(self, warp: Threads) -> tuple[int, int]:
        block, thread = divmod(warp.first, self._machine.block_threads)
        return block, thread // WARP % _PARTITIONS


def _set_registers(site: Site) -> Handler:
    operands = site.operation.operands
    grows = modifiers_of(site.operation, "TRY_ALLOC DEALLOC", "CTAPOOL") == ("TRY_ALLOC",)

    def resize(machine: Machine, threads: Threads) -> None:
        pools = machine.unit(_Pools)
        change = partial(pools.grow, answer=register_of(operands[0])) if grows else pools.shrink
        for _, warp in threads.split(WARP):
            change(warp, int(machine.operand(operands[-1], warp)[0]))

    return resize


def _give_up_shared_memory(_site: Site) -> Handler:
    """It lets another block start sooner. No block of the emulator waits for that."""
    return lambda *_: None


PREPARERS: dict[str, Preparer] = {"USETMAXREG": _set_registers, "USETSHMSZ": _give_up_shared_memory}
