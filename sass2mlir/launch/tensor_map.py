"""A tiled tensor map: how a tensor lies in global memory, and the box that one copy moves."""

import enum
import math
from collections.abc import Iterator
from dataclasses import dataclass

TENSOR_MAP_SIZE = 128
TENSOR_MAP_ALIGNMENT = 64
MAX_RANK = 5
MAX_DIMENSION = 1 << 32
MAX_STRIDE = (1 << 40) - 1
MAX_BOX = 256
MAX_BOX_SIZE = 228 << 10
MAX_ELEMENT_STRIDE = 8
# In bytes, and in the order of their codes, which is the same for the driver and the hardware.
INTERLEAVES = (0, 16, 32)
SWIZZLES = (0, 32, 64, 128)
PROMOTIONS = (0, 64, 128, 256)


class TensorElement(enum.StrEnum):
    """In the order of `tensormap.replace`'s codes."""

    U8 = "u8"
    U16 = "u16"
    U32 = "u32"
    I32 = "i32"
    U64 = "u64"
    I64 = "i64"
    F16 = "f16"
    F32 = "f32"
    F32_FTZ = "f32_ftz"
    F64 = "f64"
    BF16 = "bf16"
    TF32 = "tf32"
    TF32_FTZ = "tf32_ftz"

    @property
    def size(self) -> int:
        return int(self.strip("iubftz_")) // 8

    @property
    def is_float(self) -> bool:
        return "f" in self


class Outside(enum.StrEnum):
    """What a load gives for an element that is out of bounds."""

    ZERO = "zero"
    NAN = "nan"


@dataclass(frozen=True, slots=True)
class TensorMap:
    """Every tuple starts at the innermost dimension, which is contiguous and so has no entry in `strides`."""

    element: TensorElement
    dimensions: tuple[int, ...]
    strides: tuple[int, ...]  # in bytes
    box: tuple[int, ...]
    element_strides: tuple[int, ...]
    interleave: int = 0
    swizzle: int = 0
    l2_promotion: int = 0
    outside: Outside = Outside.ZERO

    @property
    def rank(self) -> int:
        return len(self.dimensions)

    @property
    def pitch(self) -> int:
        """The bytes of one step in the innermost dimension."""
        return self.interleave or self.element.size

    @property
    def alignment(self) -> int:
        """Of its address and of its strides."""
        return max(self.interleave, 16)

    @property
    def extent(self) -> int:
        """The bytes from its first element to the end of its last."""
        outer = zip(self.dimensions[1:], self.strides, strict=True)
        return self.dimensions[0] * self.pitch + sum((count - 1) * stride for count, stride in outer)

    @property
    def nominal_box_size(self) -> int:
        """As the driver counts it. With element strides or an interleave, a copy moves another number."""
        steps = zip(self.box, self.element_strides, strict=True)
        return self.element.size * math.prod(span // step for span, step in steps)


def objections(tensor: TensorMap, address: int) -> Iterator[str]:
    """Why the driver would refuse it, given that each number is within its own range."""
    row = tensor.box[0] * tensor.element.size
    if address % tensor.alignment:
        yield f"the tensor starts at byte {address}, which is no multiple of {tensor.alignment}"
    for stride in tensor.strides:
        if stride % tensor.alignment:
            yield f"the stride {stride} is no multiple of {tensor.alignment} bytes"
    if tensor.outside is Outside.NAN and not tensor.element.is_float:
        yield f"{tensor.element} has no NaN to fill with"
    if row % 16:
        yield f"a row of the box has {row} bytes, which is no multiple of 16"
    if not tensor.interleave and 0 < tensor.swizzle < row:
        yield f"a row of the box has {row} bytes, and the swizzle spans only {tensor.swizzle}"
    if tensor.interleave and tensor.rank < 3:
        yield "an interleaved tensor has at least 3 dimensions"
    if tensor.nominal_box_size > MAX_BOX_SIZE:
        yield f"the box has {tensor.nominal_box_size} bytes, and the limit is {MAX_BOX_SIZE}"
