"""`python -m tools.live.chain`: what `optimize` gains on three eager elementwise operations of PyTorch's."""

import json
import os
import sys
import tempfile
import time
from typing import Any

import torch

import sass2mlir
from sass2mlir.live.cache import FOLDER_VARIABLE
from sass2mlir.runtime.capturing.graph import nodes_of
from tools.live.timing import milliseconds

_LENGTH = (1 << 26) + 5  # the last block is partial
_PASSES = {"stored": "fuse", "dead": "fuse{dead=*}"}


def chain(x: Any, y: Any) -> Any:
    return (x * 1.5 + y).relu()


def main() -> int:
    """Exits with 1 unless each graph is one kernel, and gives PyTorch's bits on new values."""
    inputs = [torch.randn(_LENGTH, device="cuda") for _ in range(2)]
    chain(*inputs)
    with torch.cuda.graph(plain := torch.cuda.CUDAGraph()):
        chain(*inputs)
    results: dict[str, Any] = {"gpu": torch.cuda.get_device_name()}
    calls = {"original": plain.replay}
    for name, passes in _PASSES.items():
        start = time.perf_counter()
        with tempfile.TemporaryDirectory() as os.environ[FOLDER_VARIABLE]:
            fast = sass2mlir.optimize(chain, *inputs, passes=passes)
        seconds, calls[name] = time.perf_counter() - start, fast.replay
        print(fast.report, file=sys.stderr)
        expected = chain(*(each.normal_() for each in inputs))
        is_identical = torch.equal(fast(*inputs).view(torch.int32), expected.view(torch.int32))
        results[name] = {
            "nodes": len(nodes_of(fast._in_place.graph)),
            "identical": is_identical,
            "seconds": seconds,
        }
    times = results["milliseconds"] = milliseconds(calls)
    results["speedups"] = {name: times["original"] / times[name] for name in _PASSES}
    print(json.dumps(results, indent=1))
    return int(not all(results[name]["nodes"] == 1 and results[name]["identical"] for name in _PASSES))


if __name__ == "__main__":
    sys.exit(main())
