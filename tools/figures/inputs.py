"""The cubins that the figures are measured on."""

import random
from pathlib import Path

from sass2mlir.binary.cubin import read_cubin
from sass2mlir.isa.operation import WORD_BYTES
from tools.corpus import MANIFEST, cubins

_LARGEST_SAMPLED = 100_000  # instructions; a few giants would otherwise be the whole sample


def instructions_in(cubin: Path) -> int:
    return sum(len(function.text) for function in read_cubin(cubin).functions) // WORD_BYTES


def cubins_of(library: str, sample_size: int, seed: int) -> list[Path]:
    """Every cubin of a `whole` library. Of another, cubins at random until they hold `sample_size`."""
    everything = cubins(library)
    if MANIFEST[library]["use"] == "whole":
        return everything
    chosen, size = [], 0
    for cubin in random.Random(seed).sample(everything, len(everything)):
        if size >= sample_size:
            break
        if (count := instructions_in(cubin)) <= _LARGEST_SAMPLED:
            chosen.append(cubin)
            size += count
    return chosen
