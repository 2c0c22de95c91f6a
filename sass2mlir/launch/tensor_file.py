"""Read the "tensor_map" of a launch file."""

import itertools
import operator

from sass2mlir.launch import tensor_map as limits
from sass2mlir.launch.document import Node
from sass2mlir.launch.model import Buffer, Element, Tensor
from sass2mlir.launch.tensor_map import Outside, TensorElement, TensorMap, objections

_OPTIONAL_KEYS = (
    *("type", "start", "strides", "element_strides"),
    *("interleave", "swizzle", "l2_promotion", "out_of_bounds"),
)
_UNSIGNED = {Element.I8: TensorElement.U8, Element.I16: TensorElement.U16}  # a map has no narrow signed type


def read_tensor(node: Node, buffer: Buffer, offset: int) -> Tensor:
    fields = node.fields(("dimensions", "box"), _OPTIONAL_KEYS)
    rank = len(fields["dimensions"].items())
    if not 1 <= rank <= limits.MAX_RANK:
        fields["dimensions"].expected(f"a list of 1 to {limits.MAX_RANK}")

    def numbers(key: str, count: int, lowest: int, highest: int) -> tuple[int, ...]:
        if key not in fields:
            return ()
        if len(fields[key].items()) != count:
            fields[key].expected(f"a list of {count} for a tensor of rank {rank}")
        return tuple(item.integer(lowest, highest) for item in fields[key].items())

    def size(key: str, choices: tuple[int, ...]) -> int:
        if key in fields and (fields[key].value not in choices or isinstance(fields[key].value, bool)):
            fields[key].expected(f"one of {', '.join(map(str, choices))}")
        return fields[key].integer(0, max(choices)) if key in fields else 0

    inherited = _UNSIGNED.get(buffer.element) or TensorElement(buffer.element)
    element = fields["type"].choice(TensorElement) if "type" in fields else inherited
    dimensions = numbers("dimensions", rank, 1, limits.MAX_DIMENSION)
    interleave = size("interleave", limits.INTERLEAVES)
    dense = tuple(itertools.accumulate(dimensions[:-1], operator.mul, initial=interleave or element.size))[1:]
    tensor = TensorMap(
        element,
        dimensions,
        numbers("strides", rank - 1, 0, limits.MAX_STRIDE) or dense,
        numbers("box", rank, 1, limits.MAX_BOX),
        numbers("element_strides", rank, 1, limits.MAX_ELEMENT_STRIDE) or (1,) * rank,
        interleave,
        size("swizzle", limits.SWIZZLES),
        size("l2_promotion", limits.PROMOTIONS),
        fields["out_of_bounds"].choice(Outside) if "out_of_bounds" in fields else Outside.ZERO,
    )
    start = fields["start"].integer(0, buffer.size) if "start" in fields else 0
    if cause := next(objections(tensor, start), None):
        node.fail(cause)
    if (end := start + tensor.extent) > buffer.size:
        node.fail(f"the tensor ends at byte {end}, but the buffer {buffer.name!r} has {buffer.size}")
    return Tensor(offset, buffer, tensor, start)
