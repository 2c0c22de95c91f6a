"""Mine the distances that ptxas leaves between dependent instructions: `python -m tools.mine_distances`.

For each link, the table gets the least distance seen on any path. That distance is *firm* if ptxas insists on
it: several times it let the warp idle before an instruction whose only link at its least distance was that.
"""

import itertools
import random
import sys
from collections import Counter
from collections.abc import Iterable, Iterator

from sass2mlir.binary.cubin import read_cubin
from sass2mlir.contracts.completion import fences
from sass2mlir.contracts.completion.code import Code, code_of
from sass2mlir.contracts.completion.dependencies import dependencies
from sass2mlir.errors import RefusalError
from sass2mlir.isa.control import MAX_STALL
from sass2mlir.isa.timing.distances import TABLE
from sass2mlir.isa.timing.links import Link
from sass2mlir.kernel.load import decode_kernel
from sass2mlir.kernel.model import Kernel
from tools import dependent_kernels
from tools.concurrency import subjects
from tools.corpus import cubins
from tools.toolchain import KERNELS, compile_cubin

SEED = 90
# By library: the instructions to mine, and the most kernels to take from one cubin.
SAMPLES = {
    "nvjpeg": (100_000, 1000),
    "nvjpeg-cu12": (100_000, 1000),
    "curand": (300_000, 1000),
    "fa3": (400_000, 1),
    "npp": (700_000, 8),
    "cublas": (2_000_000, 2),
    "torch": (2_000_000, 4),
    "cudnn": (600_000, 1),
    "cusparselt": (400_000, 2),
    "nccl": (300_000, 3),
    # ptxas 11.8 and 12.1 leave less after some branches and barriers.
    "npp-cu11": (400_000, 12),
    "cublas-cu12": (600_000, 4),
}
# ptxas crashes on some kernel of each seed that is left out.
CHAIN_SEEDS = sorted(set(range(28)) - {1, 7, 8, 12, 13, 14, 16, 19, 20, 21, 26, 27})
CHAINS_PER_CUBIN = 200
# For calls and rare instructions, which the libraries seldom have.
OWN_KERNELS = (
    *((name,) for name in ("control_flow", "mbar_pipeline", "printf_table", "rare_instructions", "runnable")),
    *((name, "-rdc=true") for name in ("control_flow", "printf_table")),
)
IDLE_STALL = 3  # a stall of 2 may be no more than the issue rate of a pipe
FIRM_WITNESSES = 6
STRAY_ODDS = 1000
# Idling cannot show that 2 cycles are needed. It takes this many sightings with none at 1.
FIRM_SIGHTINGS = 200
SLOWEST_ISSUE = 4  # up to here, the distance to an overwriting instruction may only show the rate of its pipe
HEADER = """\
# The least issue distances, in cycles, that ptxas leaves. Written by tools/mine_distances.py.
# firm: ptxas idles to keep this distance. seen: it was never closer, but may only have had no reason to be.
# kind     earlier                  later                  cycles      sightings at that distance
"""


class Evidence:
    def __init__(self) -> None:
        self.sightings: Counter[tuple[Link, int]] = Counter()
        # For the instructions that ptxas idled before: all their links, with the distance of each.
        self.idled: Counter[frozenset[tuple[Link, int]]] = Counter()

    def add(self, code: Code) -> None:
        # DMMA reads a long operand in stages, and so does a wgmma whose operand is written after its fence.
        # There, the distance to one register proves nothing of another.
        if next(fences.findings(code), None):
            return
        found = [dependency for dependency in dependencies(code) if dependency[0][2] != "dmma.R"]
        self.sightings.update(dependency[:2] for dependency in found)
        reasons = {index: set[tuple[Link, int]]() for index in _after_idling(code)}
        for link, distance, first, second in found:
            if (index := first + 1 if link[0] == "stall" else second) in reasons:
                reasons[index].add((link, distance))
        self.idled.update(map(frozenset, reasons.values()))

    def _is_stray(self, link: Link, distance: int) -> bool:
        """A lone sighting far below a crowd may lie on a path that no input takes."""
        crowd = max(self.sightings[link, farther] for farther in range(distance, distance + MAX_STALL))
        return self.sightings[link, distance] == 1 and crowd >= STRAY_ODDS

    def table(self) -> str:
        least: dict[Link, int] = {}
        for link, distance in sorted(self.sightings):
            if not self._is_stray(link, distance):
                least.setdefault(link, distance)
        witnesses: Counter[Link] = Counter()
        for reasons, count in self.idled.items():
            binding = [link for link, distance in reasons if distance == least[link]]
            if len(binding) == 1:
                witnesses[binding[0]] += count
        rows = []
        for link, cycles in least.items():
            seen = self.sightings[link, cycles]
            firm = witnesses[link] >= FIRM_WITNESSES or (cycles == 2 and seen >= FIRM_SIGHTINGS)
            firm = firm and not _may_be_accident(link, cycles)
            rows.append(
                f"{link[0]:10} {link[1]:24} {link[2]:24} {cycles:2} {'firm' if firm else 'seen'} {seen:8}\n"
            )
        return HEADER + "".join(rows)


def _may_be_accident(link: Link, cycles: int) -> bool:
    """A slow writer has little to overtake, so idling before one is more likely for its own pipe."""
    kind, _, later = link
    return kind in ("war", "waw") and (cycles <= SLOWEST_ISSUE or later in ("medium", "slow", "late"))


def _after_idling(code: Code) -> Iterator[int]:
    """The instructions that follow a long stall, and wait on no scoreboard that could be its reason."""
    for index, (before, control) in enumerate(itertools.pairwise(code.controls), 1):
        if before.stall >= IDLE_STALL and not control.wait:
            yield index


def mine(kernels: Iterable[Kernel]) -> str:
    evidence = Evidence()
    for kernel in kernels:
        try:
            evidence.add(code_of(kernel))
        except RefusalError as refusal:
            print(f"{kernel.name}: {refusal}", file=sys.stderr)
    return evidence.table()


def sample(library: str, instructions: int, per_cubin: int, seed: int = SEED) -> Iterator[Kernel]:
    chance = random.Random(seed)
    paths = cubins(library)
    for path in chance.sample(paths, len(paths)):
        functions = read_cubin(path).functions
        for function in chance.sample(functions, min(per_cubin, len(functions))):
            kernel = decode_kernel(function)
            yield kernel
            instructions -= len(kernel.instructions)
        if instructions <= 0:
            return


def chains(seeds: Iterable[int], kernels: int = CHAINS_PER_CUBIN) -> Iterator[Kernel]:
    """Our own kernels, from both compilers in turn."""
    for seed in seeds:
        cubin = compile_cubin(dependent_kernels.source(seed, kernels), abi=8 - seed % 2)
        yield from map(decode_kernel, read_cubin(cubin).functions)


def _corpus() -> Iterator[Kernel]:
    yield from _own()
    for library, limits in SAMPLES.items():
        print(f"mining {library}", file=sys.stderr)
        yield from sample(library, *limits)
    yield from chains(CHAIN_SEEDS)


def _own() -> Iterator[Kernel]:
    for (name, *options), abi in itertools.product(OWN_KERNELS, (7, 8)):
        cubin = compile_cubin(KERNELS / f"{name}.cu", *options, abi=abi)
        yield from map(decode_kernel, read_cubin(cubin).functions)
    if not (built := list(subjects.triton())):
        raise SystemExit("install Triton: no library invalidates an mbarrier, as its kernels do")
    yield from (each.kernel for each in built)


if __name__ == "__main__":
    TABLE.write_text(mine(_corpus()))
