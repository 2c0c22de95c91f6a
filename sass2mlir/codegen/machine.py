"""The measured costs, as the back end plans with them. They decide speed alone."""

import functools
from typing import NamedTuple

from sass2mlir.isa.operation import Operation
from sass2mlir.isa.timing import measured
from sass2mlir.isa.timing.measured import Latency

# The measured intervals of the memory pipe hold when all four schedulers use it at once.
_LONGEST_INTERVAL = 8
# A hit in L1 was measured. These are planned as a hit in L2, and a spill as a hit in L1 behind a queue.
_FAR = dict.fromkeys(("ATOM", "ATOMG", "LD", "LDG", "SULD", "TEX", "TLD", "TLD4", "TXD"), 250) | {"LDL": 60}


LONGEST_TURN = 12  # cycles without a yield, after which ptxas yields on a stall of 2, and not only from 3 on


class Pipe(NamedTuple):
    name: str
    interval: int  # cycles until this pipe takes another instruction
    hold: int  # and until any does


@functools.lru_cache(maxsize=1 << 16)
def pipe_of(operation: Operation) -> Pipe:
    name, interval = measured.pipe_of(operation)
    # A matrix instruction keeps the ports of the register file for all but one cycle of its interval.
    return Pipe(name, min(interval, _LONGEST_INTERVAL), max(interval - 1, 1) if name == "tensor" else 1)


@functools.lru_cache(maxsize=1 << 16)
def latencies_of(operation: Operation) -> Latency:
    read, write = measured.typical_latency(operation)
    return Latency(max(read, 1), max(write, _FAR.get(operation.opcode, 1)))
