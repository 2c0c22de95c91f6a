"""Tell an sm_90 cubin from everything else that a user might hand us, and name what it is instead."""

import re

from sass2mlir.binary.elf import ELF_MAGIC, FILE_HEADER
from sass2mlir.errors import BadInputError

HEADER_BYTES = FILE_HEADER.size
_LITTLE_ENDIAN_64 = b"\x02\x01"
_EM_CUDA = 190
_ABI_BY_OSABI = {0x33: 7, 0x41: 8}
_FATBIN_MAGIC = b"\x50\xed\x55\xba"
_EXTRACT = "take a cubin out with `sass2mlir list --extract FOLDER`"


def require_hopper_cubin(data: bytes) -> int:
    """The ELF ABI of the cubin that begins with these bytes: 7 or 8."""
    if not data.startswith(ELF_MAGIC):
        raise BadInputError(f"not a cubin: {_describe(data)}")
    if len(data) < HEADER_BYTES:
        raise BadInputError("truncated cubin: the file ends inside the ELF header")
    if is_host_elf(data):
        raise BadInputError(f"not a cubin: this is a host ELF file (machine {_machine(data)}); {_EXTRACT}")
    if data[4:6] != _LITTLE_ENDIAN_64:
        raise BadInputError("unsupported cubin: it is not 64-bit little-endian ELF")
    abi = _ABI_BY_OSABI.get(data[7])
    if abi is None:
        raise BadInputError(f"unsupported cubin: OS ABI {data[7]:#x} is neither ELF ABI 7 nor 8")
    architecture = architecture_number(data)
    if architecture != 90:
        raise BadInputError(f"unsupported architecture sm_{architecture}: only sm_90 and sm_90a are read")
    return abi


def is_host_elf(head: bytes) -> bool:
    return head.startswith(ELF_MAGIC) and len(head) >= HEADER_BYTES and _machine(head) != _EM_CUDA


def is_cubin(head: bytes) -> bool:
    """Of any architecture."""
    is_elf = head.startswith(ELF_MAGIC + _LITTLE_ENDIAN_64) and len(head) >= HEADER_BYTES
    return is_elf and _machine(head) == _EM_CUDA and head[7] in _ABI_BY_OSABI


def abi_of(head: bytes) -> int:
    return _ABI_BY_OSABI[head[7]]


def architecture_number(head: bytes) -> int:
    return head[48] if abi_of(head) == 7 else head[49]


def _machine(head: bytes) -> int:
    return int.from_bytes(head[18:20], "little")


def _describe(data: bytes) -> str:
    if not data:
        return "the file is empty"
    if data.startswith(_FATBIN_MAGIC):
        return f"this is a fatbin; {_EXTRACT}"
    if data.startswith(b"!<arch>\n"):
        return f"this is a static library; {_EXTRACT}"
    if data.startswith(b"!<thin>\n"):
        return "this is a thin archive, which only names its objects; give those instead"
    if re.search(rb"\.(version\s+\d|target\s+sm_)", data[:4096]):
        return "this is PTX; assemble it with `ptxas -arch=sm_90a`"
    return "it does not begin with the ELF magic number"
