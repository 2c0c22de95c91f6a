"""Which bytes of a tensor, and of shared memory, make up the box of one copy."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sass2mlir.binary.elf import round_up
from sass2mlir.launch.arrays import Array
from sass2mlir.launch.tensor_map import TensorMap
from sass2mlir.machine.hopper.swizzles import CHUNK, swizzle


class Box(NamedTuple):
    """Each array has an entry for each element of the box."""

    in_tensor: Array  # from the tensor's first byte
    in_shared: Array  # addresses
    is_inside: Array


def box_of(tensor: TensorMap, corner: Sequence[int], shared_address: int, stores: bool) -> Box:
    spans, steps, counts = list(tensor.box), list(tensor.element_strides), list(tensor.dimensions)
    if stores:  # they write whole chunks, even past the end of a row
        counts[0] = round_up(counts[0] * tensor.pitch, CHUNK) // tensor.pitch
    if tensor.interleave:
        spans[-2] = 1  # one slice of channels, whatever the box says
    else:
        steps[0] = 1
    in_tensor = np.arange(0, tensor.pitch, tensor.element.size)
    is_inside = np.ones(in_tensor.size, bool)
    axes = zip(corner, spans, steps, counts, (tensor.pitch, *tensor.strides), strict=True)
    for first, span, step, count, stride in axes:
        indices = np.arange(first, first + span, step)[:, None]
        in_tensor = (indices * stride + in_tensor).ravel()
        is_inside = ((indices >= 0) & (indices < count) & is_inside).ravel()
    offsets = np.arange(in_tensor.size) * tensor.element.size
    if tensor.swizzle and not tensor.interleave:  # a row takes the swizzle's whole span, however short it is
        rows, within = np.divmod(offsets, spans[0] * tensor.pitch)
        offsets = rows * tensor.swizzle + within
    return Box(in_tensor, swizzle(shared_address + offsets, tensor.swizzle or CHUNK), is_inside)
