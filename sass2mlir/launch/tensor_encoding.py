"""A tensor map's 128 bytes, as the driver writes them and as a kernel edits them with `tensormap.replace`."""

from typing import NamedTuple

from sass2mlir.launch.tensor_map import (
    INTERLEAVES,
    MAX_RANK,
    PROMOTIONS,
    SWIZZLES,
    TENSOR_MAP_SIZE,
    Outside,
    TensorElement,
    TensorMap,
)


class _Field(NamedTuple):
    first: int
    width: int

    def get(self, word: int) -> int:
        return word >> self.first & (1 << self.width) - 1

    def put(self, value: int) -> int:
        return (value & (1 << self.width) - 1) << self.first


def _row(first: int, width: int, count: int) -> tuple[_Field, ...]:
    return tuple(_Field(first + index * width, width) for index in range(count))


_ADDRESS = _Field(0, 64)
_KIND = _Field(64, 4)
_TILED = (0, 2)  # the driver writes the first, and cuBLAS and cuDNN the second
_RANK = _Field(68, 3)  # counts are stored less one
_ELEMENT = _Field(71, 4)
_INTERLEAVE = _Field(75, 2)
_SWIZZLE = _Field(77, 2)
_FILLS_NAN = _Field(79, 1)
_ROUNDS_TO_TF32 = _Field(80, 1)
_PROMOTION = _Field(81, 2)
_STRIDES = tuple(zip(_row(96, 32, 4), _row(224, 4, 4), strict=True))  # low and high bits, in units of 16
_DIMENSIONS = _row(256, 32, 5)
_ELEMENT_STRIDES = _row(416, 3, 5)
_BOX = _row(440, 8, 5)
# `tensormap.replace` leaves these two alone, and copies work without them.
_BOX_SIZE = _Field(512, 32)
_ATOM_SIZE = _Field(576, 32)

BOX_WORDS = [2, 13, 14]  # of 32 bits: those that decide what a copy does in shared memory

_TF32 = {TensorElement.TF32: TensorElement.F32, TensorElement.TF32_FTZ: TensorElement.F32_FTZ}
_ELEMENT_CODES = {
    each: (list(TensorElement).index(_TF32.get(each, each)), each in _TF32) for each in TensorElement
}


def encode(tensor: TensorMap, address: int) -> bytes:
    element, rounds = _ELEMENT_CODES[tensor.element]
    values = {
        _ADDRESS: address,
        _RANK: tensor.rank - 1,
        _ELEMENT: element,
        _INTERLEAVE: INTERLEAVES.index(tensor.interleave),
        _SWIZZLE: SWIZZLES.index(tensor.swizzle),
        _FILLS_NAN: tensor.outside is Outside.NAN,
        _ROUNDS_TO_TF32: rounds,
        _PROMOTION: PROMOTIONS.index(tensor.l2_promotion),
        _BOX_SIZE: tensor.nominal_box_size,
        _ATOM_SIZE: 8 * tensor.swizzle or 16,
    }
    for (low, high), stride in zip(_STRIDES, tensor.strides, strict=False):
        values |= {low: stride >> 4, high: stride >> 36}
    counted = (_DIMENSIONS, tensor.dimensions), (_BOX, tensor.box), (_ELEMENT_STRIDES, tensor.element_strides)
    for fields, counts in counted:
        values |= {field: count - 1 for field, count in zip(fields, counts, strict=False)}
    return sum(field.put(value) for field, value in values.items()).to_bytes(TENSOR_MAP_SIZE, "little")


def decode(data: bytes) -> tuple[TensorMap, int]:
    """The map and its address. Raises ValueError for bytes that are no tiled tensor map."""
    word = int.from_bytes(data, "little")
    rank, code = _RANK.get(word) + 1, (_ELEMENT.get(word), _ROUNDS_TO_TF32.get(word))
    element = next((each for each in TensorElement if _ELEMENT_CODES[each] == code), None)
    if _KIND.get(word) not in _TILED:
        raise ValueError("it is not of the tiled kind")
    if rank > MAX_RANK or element is None or _INTERLEAVE.get(word) >= len(INTERLEAVES):
        raise ValueError("its rank, type or interleave does not exist")

    def counts(fields: tuple[_Field, ...]) -> tuple[int, ...]:
        return tuple(field.get(word) + 1 for field in fields[:rank])

    tensor = TensorMap(
        element,
        counts(_DIMENSIONS),
        tuple(low.get(word) << 4 | high.get(word) << 36 for low, high in _STRIDES[: rank - 1]),
        counts(_BOX),
        counts(_ELEMENT_STRIDES),
        INTERLEAVES[_INTERLEAVE.get(word)],
        SWIZZLES[_SWIZZLE.get(word)],
        PROMOTIONS[_PROMOTION.get(word)],
        Outside.NAN if _FILLS_NAN.get(word) else Outside.ZERO,
    )
    return tensor, _ADDRESS.get(word)
