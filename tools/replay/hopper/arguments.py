"""Short ways to write a launch. A buffer may have its `contents` in place of a fill."""

import zlib
from pathlib import Path
from typing import Any

import numpy as np

from sass2mlir.launch.arrays import Array
from tools.launch_files import launch_file_of
from tools.replay.case import Case

Json = dict[str, Any]


def seeded(name: str) -> np.random.Generator:
    return np.random.default_rng(zlib.crc32(name.encode()))


def given(name: str, contents: Array) -> Json:
    element = f"{contents.dtype.kind}{8 * contents.itemsize}"
    return {"name": name, "buffer": element, "count": contents.size, "contents": contents.ravel()}


def output(name: str, count: int, element: str = "u32") -> Json:
    return {"name": name, "buffer": element, "count": count, "fill": "poison"}


def scalar(name: str, value: int, element: str = "i32") -> Json:
    return {"name": name, "scalar": element, "value": value}


def launch(kernel: str, threads: int, *arguments: Json, blocks: int = 1, is_cluster: bool = False) -> Json:
    shape = {"grid": [blocks, 1, 1], "block": [threads, 1, 1]}
    cluster = {"cluster": [blocks, 1, 1]} if is_cluster else {}
    return {"kernel": kernel, **shape, **cluster, "args": list(arguments)}


def case(name: str, cubin: Path, launched: Json, **tolerances: float) -> Case:
    contents: dict[str, Array] = {}

    def plain(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(plain, value))
        if not isinstance(value, dict):
            return value
        if "contents" in value:
            contents[value["name"]] = value["contents"]
            return {key: each for key, each in value.items() if key != "contents"} | {"fill": "zero"}
        return {key: plain(each) for key, each in value.items()}

    return Case(name, cubin.read_bytes(), launch_file_of(plain(launched)), contents, tolerances)
