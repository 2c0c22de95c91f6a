"""The launch of FlashAttention-2's plain forward kernels, as PyTorch 2.11 builds and calls them."""

import math
import struct

ELEMENTS = {64: "f16", 128: "bf16"}  # by head size
_CUTLASS_TYPES = {"f16": "half_t", "bf16": "bfloat16_t"}
_QUERY_TILE = 128
_KEY_TILES = {64: 128, 128: 64}
_WARPS = 4
_HEADS = 8
_STRUCT_SIZE = 472  # of Flash_fwd_params
_POINTER_OFFSETS = {"q": 0, "k": 8, "v": 16, "o": 112, "lse": 160}


def launch(head_size: int, causal: bool, batch: int, length: int) -> dict[str, object]:
    """For dense tensors of shape [batch, length, 8, head_size]. The length is a multiple of 128."""
    rows = batch * length * _HEADS
    pointers = [
        {
            "offset": offset,
            "name": name,
            "buffer": "f32" if name == "lse" else ELEMENTS[head_size],
            "count": rows if name == "lse" else rows * head_size,
            "fill": "poison" if name in ("o", "lse") else "normal",
        }
        for name, offset in _POINTER_OFFSETS.items()
    ]
    parameters = _parameters(head_size, causal, batch, length)
    return {
        "kernel": _mangled_name(head_size, causal),
        "grid": [length // _QUERY_TILE, batch, _HEADS],
        "block": [32 * _WARPS, 1, 1],
        "dynamic_shared": 2 * head_size * (_QUERY_TILE + 2 * _KEY_TILES[head_size]),  # a tile of Q, K and V
        "args": [{"name": "params", "bytes": parameters.hex(), "pointers": pointers}],
    }


def _parameters(head_size: int, causal: bool, batch: int, length: int) -> bytes:
    strides = (length * _HEADS * head_size, _HEADS * head_size, head_size)  # of a batch, a row and a head
    scale = head_size**-0.5
    fields: list[tuple[int, str, tuple[float, ...]]] = [
        (24, "9q", tuple(stride for stride in strides for _ in "qkv")),
        (96, "3i", (_HEADS, _HEADS, 1)),  # heads of Q, heads of K and V, their ratio
        (128, "3q", strides),  # of O
        (176, "5i", (batch, length, length, 0, head_size)),  # the zero: no new keys to append
        (196, "3i", (length, length, head_size)),  # the same, rounded up to tiles
        (216, "2f", (scale, scale * math.log2(math.e))),
        (372, "fI2f", (1, 255, 1, scale)),  # no dropout: the share kept, as a byte, its inverse, that scaled
        (388, "2i", (length, 0) if causal else (-1, -1)),  # the window, left and right
        (440, "3?", (ELEMENTS[head_size] == "bf16", causal, True)),  # the last: key lengths are cumulative
        (444, "i", (1,)),  # splits
    ]
    data = bytearray(_STRUCT_SIZE)
    for offset, layout, values in fields:
        struct.pack_into(f"<{layout}", data, offset, *values)
    return bytes(data)


def _mangled_name(head_size: int, causal: bool) -> str:
    def flags(*values: bool) -> str:
        return "".join(f"Lb{value:d}E" for value in values)

    shape = "".join(f"Li{size}E" for size in (head_size, _QUERY_TILE, _KEY_TILES[head_size], _WARPS))
    element = _CUTLASS_TYPES[ELEMENTS[head_size]]
    traits = (
        f"I{shape}{flags(False, False)}N7cutlass{len(element)}{element}E19Flash_kernel_traitsI{shape}S3_EE"
    )
    # Dropout, causal, local, ALiBi, even lengths, even head size, soft cap, returning the softmax.
    variant = flags(False, causal, False, False, True, True, False, False)
    return (
        f"_ZN13pytorch_flash16flash_fwd_kernelI23Flash_fwd_kernel_traits{traits}{variant}"
        "EEvNS_16Flash_fwd_paramsE"
    )
