"""How fast the machine is. These figures decide speed alone: what is safe is in `isa.timing.distances`."""

import functools
from typing import NamedTuple

from sass2mlir.isa.operation import Operation
from sass2mlir.isa.timing.units import unit_of


class Pipe(NamedTuple):
    name: str
    interval: int
    hold: int = 1


_LATENCIES = {
    "LDG": (20, 400),
    "LD": (20, 400),
    "LDL": (20, 60),
    "LDS": (12, 32),
    "LDSM": (12, 36),
    "MUFU": (8, 20),
}


@functools.lru_cache(maxsize=1 << 16)
def pipe_of(operation: Operation) -> Pipe:
    unit = unit_of(operation.opcode, operation.modifiers)
    if operation.opcode == "MUFU":
        return Pipe("xu", 8)
    return Pipe("tensor" if unit.matrix else unit.name, unit.interval) if unit else Pipe("branch", 1)


def latencies_of(operation: Operation) -> tuple[int, int]:
    return _LATENCIES.get(operation.opcode, (12, 30))
