"""A kernel's parameter bytes as arguments, with their pointers and tensor maps resolved to buffers."""

from sass2mlir.launch import tensor_encoding
from sass2mlir.launch.model import POINTER_SIZE, Argument, Element, Launch, Pointer, Tensor
from sass2mlir.launch.tensor_map import TENSOR_MAP_ALIGNMENT, TENSOR_MAP_SIZE, TensorMap, objections
from sass2mlir.runtime.capturing.buffers import Buffers
from sass2mlir.runtime.capturing.kernel import CapturedKernel
from sass2mlir.runtime.driver import DriverError
from sass2mlir.runtime.tensor_maps import encode_with_driver

# A cubin does not record types, and an integer keeps every bit.
_SCALARS = {element.size: element for element in (Element.I8, Element.I16, Element.I32, Element.I64)}


def launch_of(kernel: CapturedKernel, buffers: Buffers) -> Launch:
    arguments = tuple(_argument(f"p{index}", data, buffers) for index, data in enumerate(kernel.parameters))
    shape = kernel.grid, kernel.block, kernel.dynamic_shared
    return Launch(kernel.name, *shape, arguments, kernel.cluster, kernel.cooperative)


def _argument(name: str, data: bytes, buffers: Buffers) -> Argument:
    """What is resolved is cleared, so that no address of this process is left behind."""
    rest, tensors, pointers = bytearray(data), [], []
    taken: set[int] = set()

    def take(offset: int, size: int) -> None:
        rest[offset : offset + size] = bytes(size)
        taken.update(range(offset, offset + size))

    for offset in range(0, len(data) - TENSOR_MAP_SIZE + 1, TENSOR_MAP_ALIGNMENT):
        if offset not in taken and (tensor := _tensor(data, offset, buffers)):
            tensors.append(tensor)
            take(offset, TENSOR_MAP_SIZE)
    # A packed struct can have a pointer anywhere, but the aligned places have the first claim.
    for offset in sorted(range(len(data) - POINTER_SIZE + 1), key=lambda offset: offset % POINTER_SIZE != 0):
        if taken.isdisjoint(range(offset, offset + POINTER_SIZE)):
            address = int.from_bytes(data[offset : offset + POINTER_SIZE], "little")
            if allocation := buffers.find(address):
                pointers.append(Pointer(offset, buffers.over(allocation), address - allocation.address))
                take(offset, POINTER_SIZE)
    scalar = None if pointers else _SCALARS.get(len(data))
    return Argument(name, bytes(rest), tuple(pointers), scalar, tuple(tensors))


def _tensor(data: bytes, offset: int, buffers: Buffers) -> Tensor | None:
    """A map that a launch file cannot describe stays as bytes, and its address is found as a pointer."""
    encoded = data[offset : offset + TENSOR_MAP_SIZE]
    try:
        tensor, address = tensor_encoding.decode(encoded)
    except ValueError:
        return None
    allocation = buffers.find(address)
    if allocation is None or address + tensor.extent > allocation.end:
        return None
    start = address - allocation.address
    if any(objections(tensor, start)) or not _encodes_to(tensor, address, encoded):
        return None
    element = Element(tensor.element.removeprefix("t").removesuffix("_ftz"))
    return Tensor(offset, buffers.over(allocation, element), tensor, start)


def _encodes_to(tensor: TensorMap, address: int, encoded: bytes) -> bool:
    try:
        return encoded == tensor_encoding.encode(tensor, address) or encoded == encode_with_driver(
            tensor, address
        )
    except DriverError:
        return False
