"""A witness as a launch file, with the contents of its buffers beside it."""

import dataclasses
import io
import json
from pathlib import Path

import numpy as np

from sass2mlir.binary.publish import write_atomically
from sass2mlir.equiv.findings import Witness
from sass2mlir.launch.arrays import storage_type, values
from sass2mlir.launch.contents import initial_contents
from sass2mlir.launch.file import VERSION
from sass2mlir.launch.model import POINTER_SIZE, Argument, Tensor, buffers_of


def save(witness: Witness, path: Path) -> None:
    """The launch file comes last, so that it never names a file that is not there."""
    launch, buffers = witness.launch, {}
    for number, buffer in enumerate(buffers_of([witness.launch])):
        array = witness.contents[buffer.name] if buffer.name in witness.contents else initial_contents(buffer)
        file, data = path.with_suffix(f".{number}.npy"), io.BytesIO()
        np.save(data, array)
        write_atomically(file, data.getvalue())
        buffers[buffer.name] = {
            "name": buffer.name,
            "buffer": buffer.element,
            "count": buffer.count,
            "file": file.name,
        }
    listed = {
        "kernel": launch.kernel,
        "grid": launch.grid,
        "block": launch.block,
        "dynamic_shared": launch.dynamic_shared,
        "cooperative": launch.cooperative,
        "args": [_argument(argument, buffers) for argument in launch.arguments],
    } | ({"cluster": launch.cluster} if launch.cluster else {})
    write_atomically(path, f"{json.dumps({'version': VERSION, 'launches': [listed]}, indent=1)}\n".encode())


def scalar_value(argument: Argument) -> str:
    assert argument.scalar
    return str(values(argument.scalar, np.frombuffer(argument.data, storage_type(argument.scalar)))[0])


def is_struct(argument: Argument) -> bool:
    return not argument.scalar and not (argument.pointers and len(argument.data) == POINTER_SIZE)


def _argument(argument: Argument, buffers: dict[str, dict[str, object]]) -> dict[str, object]:
    if not argument.scalar and not is_struct(argument):
        return buffers[argument.buffers[0].name]
    if argument.scalar and not argument.scalar.is_float:
        return {"name": argument.name, "scalar": argument.scalar, "value": int(scalar_value(argument))}
    pointers = [{"offset": each.offset, **buffers[each.buffer.name]} for each in argument.pointers]
    tensors = [
        {"offset": each.offset, "tensor_map": _map(each), **buffers[each.buffer.name]}
        for each in argument.tensors
    ]
    if argument.scalar and np.isfinite(value := float(scalar_value(argument))):
        return {"name": argument.name, "scalar": argument.scalar, "value": value}
    return {"name": argument.name, "bytes": argument.data.hex(), "pointers": pointers, "tensor_maps": tensors}


def _map(tensor: Tensor) -> dict[str, object]:
    names = {"element": "type", "outside": "out_of_bounds"}
    return {"start": tensor.start} | {
        names.get(key, key): value for key, value in dataclasses.asdict(tensor.map).items()
    }
