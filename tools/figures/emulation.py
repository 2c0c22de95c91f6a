"""How much of the corpus the emulator can run, and how fast it runs."""

import functools
import statistics
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from sass2mlir.binary.cubin import read_cubin
from sass2mlir.binary.function import Function
from sass2mlir.isa.control import Control
from sass2mlir.isa.decoder import decode_body
from sass2mlir.isa.variants import BODY_MASK
from sass2mlir.kernel.load import words_of
from sass2mlir.launch.file import read_launches
from sass2mlir.machine.emulate import RESIDENT_THREADS, emulate
from sass2mlir.machine.errors import NoMeaningError
from sass2mlir.machine.instructions import prepare
from sass2mlir.machine.site import Site
from tools.figures.measures import Tally
from tools.toolchain import KERNELS, compile_cubin

COVERED = "with a meaning"
_NOWHERE = Function("", True, b"", 0, (), (), (), b"")
_ROUNDS = 3


def coverage(cubin: Path) -> Tally:
    """Each distinct word gets its handler, as a run would prepare it."""
    bodies = Counter(word & BODY_MASK for each in read_cubin(cubin).functions for word in words_of(each))
    tally = Tally()
    for body, count in bodies.items():
        missing = _lack_of_meaning(body)
        tally.counts[f"{decode_body(body).opcode or 'opaque'} without" if missing else COVERED] += count
        tally.notes += [missing] * bool(missing)
    return tally


@functools.lru_cache(maxsize=1 << 20)
def _lack_of_meaning(body: int) -> str:
    site = Site(_NOWHERE, 0, 0, decode_body(body), Control())
    try:
        prepare(site)
    except NoMeaningError as error:
        return f"{site}: {error}"
    return ""


def emulation() -> Iterator[str]:
    """Processor time of a whole `emulate`, with the loading, the fills and the preparing of instructions."""
    cubin = read_cubin(compile_cubin(KERNELS / "workloads.cu"))
    (launch,) = (each for each in read_launches(KERNELS / "workloads_small.json") if each.kernel == "sgemm")
    launch = replace(launch, grid=(16, 1, 1))
    for label, threads in (("as `run` does", RESIDENT_THREADS), ("one block at a time", 1)):
        rates = []
        for _ in range(_ROUNDS):
            start = time.process_time()
            count = emulate(cubin, [launch], resident_threads=threads).instructions
            rates.append(count / (time.process_time() - start))
        millions = statistics.median(rates) / 1e6
        yield f"sgemm, {count:,} thread-instructions, {label}: {millions:.1f} million a second"
