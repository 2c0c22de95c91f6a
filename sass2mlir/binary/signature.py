"""One more parameter for a kernel: in its attributes, and in the constant bank that receives it."""

import struct
from collections.abc import Mapping
from dataclasses import replace

from sass2mlir.binary.attributes import SIZED, Id, parameters
from sass2mlir.binary.elf import Elf
from sass2mlir.binary.function import PARAMETERS, Attribute, Function
from sass2mlir.binary.relayout import lay_out
from sass2mlir.errors import RefusalError

_POINTER = 8
_MOST_BYTES = 4096  # beyond these, every parameter is described in another format
_RECORD = struct.Struct("<IHHI")  # 0, the ordinal, the offset, and the size above some flags
_POINTER_FLAGS = _POINTER << 18 | 0x1F000
_BANK = ".nv.constant0."


def with_pointer(function: Function) -> Function:
    """The pointer comes last, so no other parameter moves."""
    known = parameters(function)
    ids = [each.id for each in function.attributes]
    if (
        not {Id.KPARAM_INFO, Id.PARAM_CBANK, Id.CBANK_PARAM_SIZE}.issubset(ids)
        and Id.KPARAM_INFO_V2 not in ids
    ):
        raise RefusalError("it declares no parameters, behind which one more could go")
    end = max(offset + size for offset, size in known)
    offset = end + -end % _POINTER
    if offset + _POINTER > _MOST_BYTES or Id.KPARAM_INFO_V2 in ids:
        raise RefusalError(f"its parameters take {end} bytes, and one more must fit in {_MOST_BYTES}")
    total = (offset + _POINTER).to_bytes(2, "little")
    attributes = [
        each._replace(payload=each.payload[:-2] + total)
        if each.id in (Id.PARAM_CBANK, Id.CBANK_PARAM_SIZE)
        else each
        for each in function.attributes
    ]
    record = _RECORD.pack(0, len(known), offset, _POINTER_FLAGS)
    attributes.insert(ids.index(Id.KPARAM_INFO), Attribute(SIZED, Id.KPARAM_INFO.value, record))
    return replace(function, attributes=tuple(attributes))


def bank_sizes(image: bytes) -> dict[str, int]:
    """Of bank 0, by kernel."""
    elf = Elf(image)
    named = zip(elf.names, elf.sections, strict=True)
    return {name.removeprefix(_BANK): section.size for name, section in named if name.startswith(_BANK)}


def with_banks(image: bytes, functions: Mapping[str, Function]) -> bytes:
    """The file, with the bank of each of these kernels long enough for its parameters."""
    elf, contents = Elf(image), {}
    for index, name in enumerate(elf.names):
        if name.startswith(_BANK) and (function := functions.get(name.removeprefix(_BANK))):
            contents[index] = elf.contents(index).ljust(PARAMETERS + sum(parameters(function)[-1]), b"\0")
    return lay_out(elf, contents, list(elf.sections))
