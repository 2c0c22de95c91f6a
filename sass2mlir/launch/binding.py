"""An argument as the kernel receives it, once the buffers have addresses."""

from collections.abc import Callable

from sass2mlir.launch import tensor_encoding
from sass2mlir.launch.model import POINTER_SIZE, Argument, Buffer
from sass2mlir.launch.tensor_map import TENSOR_MAP_SIZE, TensorMap


def bind(
    argument: Argument,
    address_of: Callable[[Buffer], int],
    encode: Callable[[TensorMap, int], bytes] = tensor_encoding.encode,
) -> bytes:
    data = bytearray(argument.data)
    for pointer in argument.pointers:
        address = address_of(pointer.buffer) + pointer.start
        data[pointer.offset : pointer.offset + POINTER_SIZE] = address.to_bytes(POINTER_SIZE, "little")
    for tensor in argument.tensors:
        address = address_of(tensor.buffer) + tensor.start
        data[tensor.offset : tensor.offset + TENSOR_MAP_SIZE] = encode(tensor.map, address)
    return bytes(data)
