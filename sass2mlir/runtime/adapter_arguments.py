"""What a caller may hand to the adapter, in the terms of a launch."""

import ctypes
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from cuda.bindings import driver as cuda

from sass2mlir.binary.attributes import Parameter
from sass2mlir.errors import BadInputError
from sass2mlir.launch.model import POINTER_SIZE, Argument, Dimensions
from sass2mlir.launch.tensor_map import TENSOR_MAP_SIZE

_BY_VALUE = (bytes, bytearray, ctypes._SimpleCData, ctypes.Structure, ctypes.Union, ctypes.Array)


def arguments_of(
    kernel: str, values: Sequence[object], parameters: Sequence[Parameter]
) -> tuple[Argument, ...]:
    """A wrong count or size is left to `require_fit`."""
    arguments = []
    for index, value in enumerate(values):
        try:
            data = _bytes_of(value, parameters[index].size if index < len(parameters) else POINTER_SIZE)
        except ValueError as error:
            raise BadInputError(f"argument {index} of {kernel}: {error}") from None
        arguments.append(Argument(str(index), data))
    return tuple(arguments)


def dimensions_of(name: str, shape: int | Sequence[int]) -> Dimensions:
    sizes: Any = shape if np.iterable(shape) else [shape]
    if not 1 <= len(sizes) <= 3 or not all(isinstance(size, int | np.integer) for size in sizes):
        raise BadInputError(f"the {name} is one to three integers, not {shape!r}")
    x, y, z = [*map(operator.index, sizes), 1, 1][:3]
    return x, y, z


def _bytes_of(value: Any, size: int) -> bytes:
    if isinstance(value, np.generic):
        return value.tobytes()
    if isinstance(value, _BY_VALUE):
        return bytes(value)
    if isinstance(value, cuda.CUtensorMap):
        return ctypes.string_at(value.getPtr(), TENSOR_MAP_SIZE)
    if isinstance(value, int):
        if not -(1 << 8 * size) <= 2 * value < 2 << 8 * size:
            raise ValueError(f"{value} does not fit in {size} bytes")
        return value.to_bytes(size, "little", signed=value < 0)
    return _address_of(value).to_bytes(POINTER_SIZE, "little")


def _address_of(value: Any) -> int:
    if isinstance(value, cuda.CUdeviceptr):
        return int(value)
    if getattr(value, "is_cuda", False):  # PyTorch's array interface refuses a tensor that has a gradient
        return int(value.data_ptr())
    if hasattr(value, "__cuda_array_interface__"):
        return int(value.__cuda_array_interface__["data"][0])
    if isinstance(value, float):
        raise ValueError(f"a cubin records no types, so say which this is, as in numpy.float32({value})")
    raise ValueError(f"this {type(value).__name__} is neither a value nor an array on the GPU")
