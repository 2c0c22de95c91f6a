"""Tell an sm_90 cubin from everything else that a user might hand us, and name what it is instead."""

import re
import struct

from sass2mlir.errors import BadInputError

HEADER_BYTES = 64
_EM_CUDA = 190
_ABI_BY_OSABI = {0x33: 7, 0x41: 8}
_FATBIN_MAGIC = b"\x50\xed\x55\xba"
_EXTRACT = "extract its cubins with `cuobjdump -xelf sm_90`"


def require_hopper_cubin(data: bytes) -> int:
    """The ELF ABI of the cubin that begins with these bytes: 7 or 8."""
    if not data.startswith(b"\x7fELF"):
        raise BadInputError(f"not a cubin: {_describe(data)}")
    if len(data) < HEADER_BYTES:
        raise BadInputError("truncated cubin: the file ends inside the ELF header")
    (machine,), (flags,) = struct.unpack_from("<H", data, 18), struct.unpack_from("<I", data, 48)
    if machine != _EM_CUDA:
        raise BadInputError(f"not a cubin: this is a host ELF file (machine {machine}); {_EXTRACT}")
    if data[4:6] != b"\x02\x01":
        raise BadInputError("unsupported cubin: it is not 64-bit little-endian ELF")
    abi = _ABI_BY_OSABI.get(data[7])
    if abi is None:
        raise BadInputError(f"unsupported cubin: OS ABI {data[7]:#x} is neither ELF ABI 7 nor 8")
    architecture = (flags if abi == 7 else flags >> 8) & 0xFF
    if architecture != 90:
        raise BadInputError(f"unsupported architecture sm_{architecture}: only sm_90 and sm_90a are read")
    return abi


def _describe(data: bytes) -> str:
    if not data:
        return "the file is empty"
    if data.startswith(_FATBIN_MAGIC):
        return f"this is a fatbin; {_EXTRACT}"
    if data.startswith(b"!<arch>\n"):
        return f"this is a static library; {_EXTRACT}"
    if re.search(rb"\.(version\s+\d|target\s+sm_)", data[:4096]):
        return "this is PTX; assemble it with `ptxas -arch=sm_90a`"
    return "it does not begin with the ELF magic number"
