"""FlashAttention-2's plain forward kernels: their launch in PyTorch 2.11, and what they should compute."""

import math
import struct
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from sass2mlir.launch.arrays import Array, values
from sass2mlir.launch.model import Buffer, Launch

ELEMENTS = {64: "f16", 128: "bf16"}  # by head size
_CUTLASS_TYPES = {"f16": "half_t", "bf16": "bfloat16_t"}
_QUERY_TILE = 128
KEY_TILES = {64: 128, 128: 64}
_WARPS = 4
_HEADS = 8
_STRUCT_SIZE = 472  # of Flash_fwd_params
_POINTER_OFFSETS = {"q": 0, "k": 8, "v": 16, "o": 112, "lse": 160}
_CAUSAL_OFFSET = 441
_SAMPLED_ROWS = 32  # of each head of each sequence


class Errors(NamedTuple):
    """Relative, in the 2-norm."""

    output: float
    log_sum: float


def stem_of(head_size: int, causal: bool) -> str:
    """Of the file that holds its cubin."""
    return f"fa2_d{head_size}_{ELEMENTS[head_size]}{'_causal' * causal}"


def launch(head_size: int, causal: bool, batch: int, length: int, heads: int = _HEADS) -> dict[str, object]:
    """For dense tensors of shape [batch, length, heads, head_size]. The length is a multiple of 128."""
    rows = batch * length * heads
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
    parameters = _parameters(head_size, causal, batch, length, heads)
    return {
        "kernel": _mangled_name(head_size, causal),
        "grid": [length // _QUERY_TILE, batch, heads],
        "block": [32 * _WARPS, 1, 1],
        "dynamic_shared": 2 * head_size * (_QUERY_TILE + 2 * KEY_TILES[head_size]),  # a tile of Q, K and V
        "args": [{"name": "params", "bytes": parameters.hex(), "pointers": pointers}],
    }


def errors_against_reference(launch: Launch, runs: Sequence[Mapping[Buffer, Array]]) -> list[Errors]:
    """Of each run's buffers against float64, on a seeded sample of the queries."""
    tiles, batch, heads = launch.grid
    length, is_causal = tiles * _QUERY_TILE, launch.arguments[0].data[_CAUSAL_OFFSET]
    named = [{buffer.name: values(buffer.element, array) for buffer, array in run.items()} for run in runs]
    random, squares, sizes = np.random.default_rng(0), np.zeros((len(runs), 2)), np.zeros(2)
    for sequence, head in np.ndindex(batch, heads):
        rows = np.append(random.integers(length, size=_SAMPLED_ROWS - 2), [0, length - 1])
        q, k, v, *outputs = (
            tensor.reshape(batch, length, heads, -1)[sequence, :, head].astype(float)
            for tensor in (*(named[0][name] for name in "qkv"), *(run["o"] for run in named))
        )
        weights = np.exp(q[rows] @ k.T / math.sqrt(q.shape[1]))
        if is_causal:
            weights *= np.arange(length) <= rows[:, None]
        expected = (weights @ v / weights.sum(axis=1)[:, None], np.log(weights.sum(axis=1)))
        sizes += [np.square(each).sum() for each in expected]
        for square, run, output in zip(squares, named, outputs, strict=True):
            found = (output[rows], run["lse"].reshape(batch, heads, length)[sequence, head, rows])
            square += [np.square(a - b).sum() for a, b in zip(found, expected, strict=True)]
    return [Errors(*errors) for errors in np.sqrt(squares / sizes).tolist()]


def _parameters(head_size: int, causal: bool, batch: int, length: int, heads: int) -> bytes:
    strides = (length * heads * head_size, heads * head_size, head_size)  # of a batch, a row and a head
    scale = head_size**-0.5
    fields: list[tuple[int, str, tuple[float, ...]]] = [
        (24, "9q", tuple(stride for stride in strides for _ in "qkv")),
        (96, "3i", (heads, heads, 1)),  # heads of Q, heads of K and V, their ratio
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
    for offset, layout, numbers in fields:
        struct.pack_into(f"<{layout}", data, offset, *numbers)
    return bytes(data)


def _mangled_name(head_size: int, causal: bool) -> str:
    def flags(*values: bool) -> str:
        return "".join(f"Lb{value:d}E" for value in values)

    shape = "".join(f"Li{size}E" for size in (head_size, _QUERY_TILE, KEY_TILES[head_size], _WARPS))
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
