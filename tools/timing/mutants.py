"""Faults in compiled kernels: one stall shortened, or one wait dropped, where that is safe to run."""

import itertools
import random
from collections.abc import Iterator
from typing import NamedTuple

from sass2mlir.isa import codec
from sass2mlir.isa.control import SCOREBOARDS, Control
from sass2mlir.isa.operation import WORD_BYTES
from sass2mlir.kernel.load import decode_kernel
from sass2mlir.kernel.model import Kernel
from tools.patching import with_word
from tools.timing.steering import Steering


class Mutant(NamedTuple):
    index_changed: int
    change: str
    kernel: Kernel


def mutants_of(kernel: Kernel, count: int, chance: random.Random) -> Iterator[Mutant]:
    """At most `count`, of which at most a third drop a wait."""
    steering = Steering(kernel)
    order = chance.sample(steering.reachable, len(steering.reachable))
    dropped = list(itertools.islice(_dropped_waits(kernel, steering, order), count // 3))
    yield from dropped
    yield from itertools.islice(_short_stalls(kernel, steering, order, chance), count - len(dropped))


def _dropped_waits(kernel: Kernel, steering: Steering, order: list[int]) -> Iterator[Mutant]:
    for index, board in itertools.product(order, range(SCOREBOARDS)):
        control = kernel.instructions[index].control
        if control.wait >> board & 1 and steering.may_drop(index, board):
            yield _mutant(kernel, index, f"wait SB{board}", control._replace(wait=control.wait ^ 1 << board))


def _short_stalls(
    kernel: Kernel, steering: Steering, order: list[int], chance: random.Random
) -> Iterator[Mutant]:
    for index in order:
        control = kernel.instructions[index].control
        if control.stall > 1 and steering.may_shorten(index):
            stall = chance.choice((control.stall - 1, chance.randrange(1, control.stall)))
            yield _mutant(kernel, index, f"stall {control.stall}>{stall}", control._replace(stall=stall))


def _mutant(kernel: Kernel, index: int, change: str, control: Control) -> Mutant:
    word = codec.encode(kernel.instructions[index].operation, control)
    return Mutant(index, change, decode_kernel(with_word(kernel.function, index * WORD_BYTES, word)))
