"""Tensor maps as the driver encodes them."""

import ctypes

from cuda.bindings import driver as cuda

from sass2mlir.launch.tensor_map import INTERLEAVES, PROMOTIONS, SWIZZLES, TENSOR_MAP_SIZE, Outside, TensorMap
from sass2mlir.runtime.driver import call

_TYPE_NAMES = {"u": "UINT", "i": "INT", "f": "FLOAT", "b": "BFLOAT", "t": "TFLOAT"}


def encode_with_driver(tensor: TensorMap, address: int) -> bytes:
    element = _TYPE_NAMES[tensor.element[0]] + tensor.element.lstrip("uifbt").upper()
    encoded = call(
        cuda.cuTensorMapEncodeTiled,
        getattr(cuda.CUtensorMapDataType, f"CU_TENSOR_MAP_DATA_TYPE_{element}"),
        tensor.rank,
        address,
        list(map(cuda.cuuint64_t, tensor.dimensions)),
        list(map(cuda.cuuint64_t, tensor.strides or (0,))),  # an empty list would be a null pointer
        list(map(cuda.cuuint32_t, tensor.box)),
        list(map(cuda.cuuint32_t, tensor.element_strides)),
        cuda.CUtensorMapInterleave(INTERLEAVES.index(tensor.interleave)),
        cuda.CUtensorMapSwizzle(SWIZZLES.index(tensor.swizzle)),
        cuda.CUtensorMapL2promotion(PROMOTIONS.index(tensor.l2_promotion)),
        cuda.CUtensorMapFloatOOBfill(int(tensor.outside is Outside.NAN)),
    )
    return ctypes.string_at(encoded.getPtr(), TENSOR_MAP_SIZE)
