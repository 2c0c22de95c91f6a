"""Launch files, as the tools write them."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import replace

from sass2mlir.launch.model import Launch
from sass2mlir.launch.writing import with_buffers


def launch_file_of(*launches: Mapping[str, object]) -> str:
    return json.dumps({"version": 1, "launches": launches})


def with_own_buffers(launches: Iterable[Launch]) -> tuple[Launch, ...]:
    """So that one file can hold them all: there, one name is one buffer."""

    def numbered(number: int, launch: Launch) -> Launch:
        return with_buffers(launch, lambda buffer: replace(buffer, name=f"{buffer.name}{number}"))

    return tuple(numbered(*each) for each in enumerate(launches))
