"""Record what the driver makes of random tensor maps, good and bad. It needs a GPU.

python -m tools.replay.hopper.driver_maps [FILE]
"""

import json
import random
import sys
from collections.abc import Iterator
from pathlib import Path

from cuda.bindings import driver as cuda

from sass2mlir.launch import tensor_map as limits
from sass2mlir.launch.tensor_map import Outside, TensorElement, TensorMap
from sass2mlir.runtime.driver import DriverError, Gpu, call
from sass2mlir.runtime.tensor_maps import encode_with_driver
from tools.toolchain import ROOT

VERSION = 1
RECORDING = ROOT / "tests/hopper/driver_maps.json"
COUNT = 2000


def samples() -> Iterator[tuple[TensorMap, int]]:
    """Maps and their addresses. Each number is within its own range."""
    draw = random.Random(VERSION)

    def up_to(most: int) -> int:
        return min(draw.randint(1, 1 << draw.randint(0, most.bit_length())), most)

    def aligned(value: int) -> int:
        return value & -draw.choices((32, 16, 8), (30, 6, 1))[0]

    for _ in range(COUNT):
        rank, element = draw.randint(1, limits.MAX_RANK), draw.choice(list(TensorElement))
        is_small = draw.random() < 0.6
        row = draw.choice((16, 16, 32, 32, 48, 64, 128, 256, 24))
        tensor = TensorMap(
            element,
            tuple(up_to(1 << 20 // rank if is_small else limits.MAX_DIMENSION) for _ in range(rank)),
            tuple(aligned(up_to(1 << 18 if is_small else limits.MAX_STRIDE)) for _ in range(rank - 1)),
            (row // element.size, *(up_to(limits.MAX_BOX) for _ in range(rank - 1))),
            tuple(up_to(limits.MAX_ELEMENT_STRIDE) if draw.random() < 0.3 else 1 for _ in range(rank)),
            draw.choices(limits.INTERLEAVES, (4, 1, 1))[0],
            draw.choice(limits.SWIZZLES),
            draw.choice(limits.PROMOTIONS),
            draw.choices(list(Outside), (5, 1))[0],
        )
        yield tensor, aligned(0x7F00_0000_0000 + draw.getrandbits(12))
    for box in (256, 227, 1), (256, 228, 1), (4, 139, 105), (4, 102, 143):  # round the limit of its size
        yield TensorMap(TensorElement.U32, (1, 1, 1), (16, 16), box, (1, 1, 1)), 0x7F00_0000_0000


def recorded() -> list[bytes | None]:
    """For each sample, the driver's bytes, or None if it refused."""
    document = json.loads(RECORDING.read_text())
    if document["version"] != VERSION:
        raise ValueError(f"{RECORDING} is not of version {VERSION}")
    return [text and bytes.fromhex(text) for text in document["maps"]]


def record(path: Path) -> None:
    def attempt(tensor: TensorMap, address: int) -> str | None:
        try:
            return encode_with_driver(tensor, address).hex()
        except DriverError:
            return None

    with Gpu(time_limit=1) as gpu:
        source = {"gpu": gpu.name, "driver": call(cuda.cuDriverGetVersion)}
        document = {"version": VERSION, **source, "maps": [attempt(*sample) for sample in samples()]}
    path.write_text(f"{json.dumps(document, indent=0)}\n")


if __name__ == "__main__":
    record(Path(sys.argv[1]) if sys.argv[1:] else RECORDING)
