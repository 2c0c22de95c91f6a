"""Write a launch file that `read_launches` reads back as the same launches."""

import io
import json
import math
import os
from collections.abc import Callable, Iterable
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from sass2mlir.binary.publish import write_atomically
from sass2mlir.launch.arrays import Array, storage_type, values
from sass2mlir.launch.file import VERSION
from sass2mlir.launch.model import POINTER_SIZE, Argument, Buffer, Fill, Launch, Pointer, Tensor
from sass2mlir.launch.tensor_map import TensorMap

_Object = dict[str, object]


def write_launches(path: Path, launches: Iterable[Launch]) -> None:
    """Write the buffers' files first, so that a launch file never names one that is not there."""
    document = {"version": VERSION, "launches": [_launch(launch, path.parent) for launch in launches]}
    write_atomically(path, f"{json.dumps(document, indent=1)}\n".encode())


def write_array(path: Path, array: Array) -> None:
    data = io.BytesIO()
    np.save(data, array)
    write_atomically(path, data.getvalue())


def with_buffers(launch: Launch, changed: Callable[[Buffer], Buffer]) -> Launch:
    """The launch with each mention of a buffer changed, as to give it other contents."""

    def rebuilt(argument: Argument) -> Argument:
        pointers = tuple(replace(each, buffer=changed(each.buffer)) for each in argument.pointers)
        tensors = tuple(replace(each, buffer=changed(each.buffer)) for each in argument.tensors)
        return replace(argument, pointers=pointers, tensors=tensors)

    return replace(launch, arguments=tuple(map(rebuilt, launch.arguments)))


def describe_map(tensor: TensorMap) -> _Object:
    names = {"element": "type", "outside": "out_of_bounds"}
    return {names.get(key, key): value for key, value in asdict(tensor).items()}


def scalar_value(argument: Argument) -> str:
    assert argument.scalar
    return str(values(argument.scalar, np.frombuffer(argument.data, storage_type(argument.scalar)))[0])


def is_struct(argument: Argument) -> bool:
    return not argument.scalar and not (argument.pointers and len(argument.data) == POINTER_SIZE)


def _launch(launch: Launch, folder: Path) -> _Object:
    return {
        "kernel": launch.kernel,
        "grid": launch.grid,
        "block": launch.block,
        "dynamic_shared": launch.dynamic_shared,
        **_unless_default(cluster=launch.cluster, cooperative=launch.cooperative),
        "args": [_argument(argument, folder) for argument in launch.arguments],
    }


def _argument(argument: Argument, folder: Path) -> _Object:
    if argument.scalar:
        value = (float if argument.scalar.is_float else int)(scalar_value(argument))
        if math.isfinite(value):  # JSON has no other numbers
            return {"name": argument.name, "scalar": argument.scalar, "value": value}
    elif not is_struct(argument):
        return _pointer(argument.pointers[0], folder)
    return {"name": argument.name, "bytes": argument.data.hex()} | _unless_default(
        pointers=[{"offset": each.offset, **_pointer(each, folder)} for each in argument.pointers],
        tensor_maps=[{"offset": each.offset, **_tensor(each, folder)} for each in argument.tensors],
    )


def _pointer(pointer: Pointer, folder: Path) -> _Object:
    return _buffer(pointer.buffer, folder) | _unless_default(start=pointer.start)


def _tensor(tensor: Tensor, folder: Path) -> _Object:
    return _buffer(tensor.buffer, folder) | {"tensor_map": {"start": tensor.start} | describe_map(tensor.map)}


def _buffer(buffer: Buffer, folder: Path) -> _Object:
    source = buffer.source
    return {
        "name": buffer.name,
        "buffer": buffer.element,
        "count": buffer.count,
        **({"fill": source} if isinstance(source, Fill) else {"file": os.path.relpath(source, folder)}),
        **_unless_default(written_by_previous=buffer.written_by_previous),
    }


def _unless_default(**members: object) -> _Object:
    return {key: value for key, value in members.items() if value}
