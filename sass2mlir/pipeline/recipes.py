"""What `tune` tries."""

import itertools
from collections.abc import Iterator

from sass2mlir.binary.function import Function
from sass2mlir.ir.passes import Pass
from sass2mlir.launch.model import Dimensions
from sass2mlir.passes.pad import Pad


def recipes(function: Function, blocks: tuple[Dimensions, ...], seed: int) -> Iterator[tuple[Pass, ...]]:
    """An endless seeded stream of pass lists for one kernel, the most promising first."""
    return ((Pad(seed=number),) for number in itertools.count(seed << 16))
