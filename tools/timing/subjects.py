"""The kernels that are mutated, with short launches at low and at full occupancy."""

from collections.abc import Iterator
from typing import NamedTuple

from tools.timing.folder import Json

OCCUPANCIES = ("low", "full")
_THREADS = 132 * 2048  # as many as an H100 holds
_TRIPS = 47  # leaves a remainder for every stage of an unrolled loop


class Subject(NamedTuple):
    source: str
    options: tuple[str, ...]
    kernel: str

    @property
    def name(self) -> str:
        return "".join((self.kernel, *self.options))


def subjects() -> Iterator[Subject]:
    for kernel in ("nbody", "horner_f32", "horner_f64", "sgemm", "oscillator"):
        yield from (Subject("workloads.cu", options, kernel) for options in ((), ("-fmad=false",)))
    for kernel in ("integers", "halves", "packed", "specials", "matrices"):
        yield Subject("arithmetic.cu", (), kernel)


def launch_file(kernel: str, occupancy: str) -> Json:
    """Low is one block, of one warp if the kernel allows it."""
    full = occupancy == "full"
    width = 256 if full or kernel == "nbody" else 32
    threads = _THREADS if full else width
    grid, block = [threads // width, 1, 1], [width, 1, 1]
    trips = _scalar("trips", _TRIPS)
    match kernel:
        case "nbody":
            arguments = [_input("body", 4 * threads), _output(4 * threads), _scalar("n", 256)]
        case "horner_f32" | "horner_f64":
            kind = kernel[-3:]
            arguments = [
                _input("x", 4 * threads, kind),
                _input("c", 64, kind),
                _output(4 * threads, kind),
                trips,
            ]
        case "sgemm":
            side = 16 if full else 1
            grid, block, n, k = [side, side, 1], [256, 1, 1], 128 * side, 32
            arguments = [
                _input("a", n * k),
                _input("b", n * k),
                _output(n * n),
                _scalar("n", n),
                _scalar("k", k),
            ]
        case "oscillator":
            step = {"name": "h", "scalar": "f32", "value": 0.1}
            arguments = [_input("start", 2 * threads), _output(2 * threads), step, trips]
        case _:
            arguments = [_input("in", 4 * threads), _output(threads, "u32"), trips]
    return {"version": 1, "launches": [{"kernel": kernel, "grid": grid, "block": block, "args": arguments}]}


def _input(name: str, count: int, kind: str = "f32") -> Json:
    return {"name": name, "buffer": kind, "count": count, "fill": "uniform"}


def _output(count: int, kind: str = "f32") -> Json:
    return {"name": "out", "buffer": kind, "count": count, "fill": "poison"}


def _scalar(name: str, value: int) -> Json:
    return {"name": name, "scalar": "i32", "value": value}
