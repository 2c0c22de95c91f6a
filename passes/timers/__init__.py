"""`timers`: each thread counts its passes through some regions, and the cycles that it spends in them.

regions     the instructions of each region
spare       registers that the kernel never names, and idle scoreboards
probes      the instructions that count, and those that store the counts
weaving     the kernel's code, with probes on each way into and out of a region
"""

import re
from dataclasses import dataclass
from typing import ClassVar

from sass2mlir.errors import BadInputError
from sass2mlir.ir.passes import option
from sass2mlir.isa.operation import WORD_BYTES

KERNEL, LOOPS = "kernel", "loops"
_OFFSETS = re.compile(r"(?:0x)?([0-9a-f]+)(?:-(?:0x)?([0-9a-f]+))?", re.IGNORECASE)


@dataclass(frozen=True)
class Timers:
    """Count the passes through regions, and their cycles, for `run` to print. Needs --launch. Comes last."""

    name: ClassVar[str] = "timers"
    needs: ClassVar[None] = None
    regions: str = option(KERNEL, "kernel, loops, or first and last offsets, as in loops+0x120-0x4a0")

    def __post_init__(self) -> None:
        self.wanted()

    def wanted(self) -> list[str | range]:
        """Each is a word, or the indices of some instructions."""
        return list(dict.fromkeys(map(_read, self.regions.split("+"))))


def _read(text: str) -> str | range:
    if text in (KERNEL, LOOPS):
        return text
    if not (match := _OFFSETS.fullmatch(text)):
        raise BadInputError(
            f"timers: '{text}' is no region: write {KERNEL}, {LOOPS}, or FIRST-LAST in hexadecimal"
        )
    first, last = int(match[1], 16), int(match[2] or match[1], 16)
    if first % WORD_BYTES or last % WORD_BYTES:
        raise BadInputError(f"timers: the offsets of the region {text} must be multiples of {WORD_BYTES:#x}")
    if first > last:
        raise BadInputError(f"timers: the region {text} ends before it begins")
    return range(first // WORD_BYTES, last // WORD_BYTES + 1)
