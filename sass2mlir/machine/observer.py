"""How a run is watched. Every change to a register or to memory comes with exactly one event.

Events follow the `step` or `complete` that causes them. All but `assign` come before the change, and all the
sources of one event are read before any of its destinations is written. Nothing writes RZ, URZ, PT or UPT.
"""

from collections.abc import Callable, Hashable, Sequence
from enum import Enum, auto
from typing import TYPE_CHECKING, NamedTuple

from sass2mlir.isa.meaning.formula import Formula
from sass2mlir.launch.arrays import Array
from sass2mlir.machine.memory import Cells
from sass2mlir.machine.site import Site
from sass2mlir.machine.threads import Threads

if TYPE_CHECKING:
    from sass2mlir.machine.state import Machine


class Product(NamedTuple):
    """Dot products: `d[i] = arithmetic(a[i], b[i], c[i])`, where i runs over all axes but the last.

    Those axes broadcast. The last one holds a row of A, a column of B, and the one or two cells of a sum.
    """

    arithmetic: Callable[[Array, Array, Array], Array]  # hashable, and equal where the function is the same
    a: Cells
    b: Cells
    c: Cells
    d: Cells


class Signal(Enum):
    ARRIVE = auto()  # the threads count towards the barrier
    WAIT = auto()  # they stop until it opens
    PASS = auto()  # it has opened for them
    COUNT = auto()  # a named barrier counts their warps. Its tuple then ends in the count that it awaits


class Observer:
    """Override what you need."""

    def begin(self, machine: "Machine") -> None:
        """Some blocks start, with fresh registers, shared memory and stacks."""

    def end(self, machine: "Machine") -> None:
        """They have ended, and so has their asynchronous work."""

    def step(self, site: Site, reached: Threads, threads: Threads) -> None:
        """Some threads have reached an instruction. The guard holds for `threads`, which may be none."""

    def complete(self, site: Site, threads: Threads) -> None:
        """Work that these threads started at an earlier step takes effect now."""

    def compute(self, site: Site, threads: Threads, formula: Formula) -> None:
        """Each thread gives `effects.writes` its formula's results. If they are uniform, whole warps do."""

    def steer(self, threads: Threads, cells: Cells) -> None:
        """These values decide what happens: a path, an address, a lane, or the guard of a non-formula."""

    def assign(self, threads: Threads, cells: Cells) -> None:
        """These cells have just received values that follow from the launch and from what has steered."""

    def move(self, threads: Threads, source: Cells, destination: Cells, signed: bool) -> None:
        """Both have one shape, whose first axis runs over the threads. A narrower source is extended."""

    def update(
        self, threads: Threads, formula: Formula, reads: Sequence[Cells], writes: Sequence[Cells]
    ) -> None:
        """An atomic operation, by threads whose addresses differ. Each of the cells is over the threads."""

    def combine(self, threads: Threads, sources: Cells, results: Cells) -> None:
        """A vote, match or reduction: a result follows from its lane and the sources of its warp's threads.

        The sources are over the threads. So are the results, or over their whole warps if they are uniform.
        """

    def multiply(self, threads: Threads, product: Product) -> None:
        """A matrix instruction."""

    def synchronize(self, threads: Threads, signal: Signal, barrier: Hashable) -> None:
        """The barrier is a tuple that begins with its kind, such as `("named", block, number)`."""
