"""mbarriers, the register pool, bulk copies and a whole pipeline."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from tools.replay.case import Case
from tools.replay.hopper.arguments import Json, case, given, launch, output, scalar, seeded
from tools.replay.hopper.operands import floats, of_every_width
from tools.toolchain import KERNELS, compile_cubin

TILE_WORDS = 1024
SAVED_WORDS = TILE_WORDS + 4  # a token follows
_STEPS = 24


def cases() -> Iterator[Case]:
    barriers, copies = _cubin("mbarriers"), _cubin("async_copies")
    for threads, sharing, many in (1, 1, (1 << 20) - 8), (32, 1, 5), (32, 4, 100), (32, 32, 3):
        arguments = [output("out", 2 * _STEPS * threads), output("words", threads, "u64")]
        steps = launch("barrier_steps", threads, *arguments, scalar("sharing", sharing), scalar("many", many))
        yield case(f"barrier_steps_{threads}_by_{sharing}", barriers, steps)
    for kernel, threads, blocks, words in (
        ("barrier_after_copies", 64, 1, 128),
        ("cluster_exchange", 32, 3, 3 * 640),
        ("register_pool", 256, 1, 256),
    ):
        arguments = [output("out", words), _words("in", words)]
        yield case(
            kernel, barriers, launch(kernel, threads, *arguments, blocks=blocks, is_cluster=blocks > 1)
        )

    pair = partial(launch, blocks=2, is_cluster=True)
    out, source = output("out", 2 * SAVED_WORDS), _words("in", 2 * TILE_WORDS)
    for launched in (
        pair("bulk_copies", 128, out, output("copies", 2 * TILE_WORDS), source),
        pair("peer_reductions", 128, out, source),
        launch("bulk_reductions", 128, _words("out", 24 * TILE_WORDS), source, scalar("bytes", 4096)),
    ):
        yield case(launched["kernel"], copies, launched)
    yield from (tma_pipeline("ok"), mbar_pipeline("ok"), wgmma_in_flight("ok"))


def tma_pipeline(variant: str) -> Case:
    """The last of its five steps overhangs the operands."""
    operands = [
        given(name, floats(seeded(name), "f16", rows * 296, -4, 1))
        | {"tensor_map": {"type": "f16", "dimensions": [296, rows], "box": [64, rows], "swizzle": 128}}
        for name, rows in (("a", 64), ("b", 16))
    ]
    launched = launch(f"tma_pipeline_{variant}", 160, output("out", 64 * 16), *operands, scalar("steps", 5))
    return case(launched["kernel"], _cubin("tma_pipeline"), launched)


def mbar_pipeline(variant: str) -> Case:
    launched = launch(
        f"mbar_pipeline_{variant}", 64, output("out", 32), _words("in", 192), scalar("steps", 5)
    )
    return case(launched["kernel"], _cubin("mbar_pipeline"), launched)


def wgmma_in_flight(variant: str) -> Case:
    left = given("a", floats(seeded("a"), "f16", 4096, -4, 1))
    launched = launch(f"wgmma_regs_{variant}", 128, output("out", 512), left, scalar("steps", 4))
    return case(launched["kernel"], _cubin("wgmma_inflight"), launched)


def _cubin(source: str) -> Path:
    return compile_cubin(KERNELS / f"{source}.cu")


def _words(name: str, count: int) -> Json:
    return given(name, of_every_width(seeded(name), 4 * count))
