"""The driver's own copy of a module's cubin.

The driver keeps what it has loaded, even if it compiled that itself, and has no call that gives it back.
No offset is assumed here. Modules of known contents are loaded, and a chain of pointers that leads from each
one's handle to its own contents is then followed from other handles. Where there is none, nothing is found.
"""

import contextlib
import ctypes
import functools
import struct
from collections.abc import Callable, Iterator

from cuda.bindings import driver as cuda

from sass2mlir.binary.cubin import MAX_CUBIN_BYTES
from sass2mlir.binary.elf import FILE_HEADER, FileHeader
from sass2mlir.binary.identify import is_cubin
from sass2mlir.binary.outline import Outline
from sass2mlir.errors import BadInputError
from sass2mlir.runtime.capturing.finding.process import OwnMemory
from sass2mlir.runtime.driver import DriverError, call

Chain = tuple[int, ...]  # the offset of a pointer in each struct on the way

_WORD = 8
_STRUCT_BYTES = 1024
_MAX_CHAIN = 3
_SAMPLES = 3
# The variable needs a relocation, so a copy that the driver has patched is not taken for the cubin.
SAMPLE = """
.version 7.0
.target sm_75
.address_size 64
.visible .global .u32 variable;
.visible .entry sample() {{
    st.global.u32 [variable], {number};
    ret;
}}
"""


def retained_cubins(module: int) -> set[bytes]:
    chains = _chains()
    with OwnMemory() as memory:
        return {cubin for chain in chains if (cubin := _cubin_at(memory, _follow(memory, module, chain)))}


@functools.cache
def _chains() -> frozenset[Chain]:
    try:
        cubins = [_assemble(SAMPLE.format(number=number + 1)) for number in range(_SAMPLES)]
        return frozenset(filter(None, (_learn(cubins, load) for load in (_as_module, _as_library))))
    except (DriverError, OSError):
        return frozenset()


def _learn(cubins: list[bytes], load: Callable[[int, contextlib.ExitStack], int]) -> Chain | None:
    """The samples are loaded together, so that a chain to the newest or the next module fails for one."""
    with contextlib.ExitStack() as stack:
        modules = []
        for cubin in cubins:
            given = ctypes.create_string_buffer(cubin)
            modules.append(load(ctypes.addressof(given), stack))
            ctypes.memset(given, 0, len(cubin))  # a chain to the caller's bytes could outlive them
        memory, pairs = stack.enter_context(OwnMemory()), list(zip(modules, cubins, strict=True))
        for chain in _chains_to(memory, *pairs[0]):
            if all(_cubin_at(memory, _follow(memory, module, chain)) == cubin for module, cubin in pairs):
                return chain
    return None


def _chains_to(memory: OwnMemory, start: int, cubin: bytes) -> Iterator[Chain]:
    """The shortest first, and of those the one with the lowest offsets, which lie inside their structs."""
    level: list[tuple[Chain, bytes]] = [((), memory.read(start, _STRUCT_BYTES))]
    seen = {start}
    for _ in range(_MAX_CHAIN):
        structs, level = level, []
        for chain, data in structs:
            for index, address in enumerate(struct.unpack_from(f"<{len(data) // _WORD}Q", data)):
                target, longer = memory.read(address, _STRUCT_BYTES), (*chain, index * _WORD)
                if target.startswith(cubin[:_STRUCT_BYTES]):
                    yield longer
                elif target and address not in seen:
                    seen.add(address)
                    level.append((longer, target))


def _follow(memory: OwnMemory, address: int, chain: Chain) -> int:
    for offset in chain:
        address = int.from_bytes(memory.read(address + offset, _WORD), "little")
    return address


def _cubin_at(memory: OwnMemory, address: int) -> bytes | None:
    if not is_cubin(head := memory.read(address, FILE_HEADER.size)):
        return None
    header = FileHeader(*FILE_HEADER.unpack(head))
    size = max(
        header.sections_at + header.section_count * header.section_bytes,
        header.segments_at + header.segment_count * header.segment_bytes,
    )
    data = memory.read(address, min(size, MAX_CUBIN_BYTES))
    try:
        return data if Outline(data).size() == size else None
    except BadInputError:
        return None


def _assemble(ptx: str) -> bytes:
    state, text = call(cuda.cuLinkCreate, 0, [], []), ptx.encode() + b"\0"
    try:
        kind = cuda.CUjitInputType.CU_JIT_INPUT_PTX
        call(cuda.cuLinkAddData, state, kind, text, len(text), b"sample", 0, [], [])
        address, size = call(cuda.cuLinkComplete, state)
        data = ctypes.string_at(int(address), size)
        return data[: Outline(data).size()]
    finally:
        cuda.cuLinkDestroy(state)


def _as_module(image: int, stack: contextlib.ExitStack) -> int:
    module = call(cuda.cuModuleLoadData, image)
    stack.callback(cuda.cuModuleUnload, module)
    call(cuda.cuModuleGetFunction, module, b"sample")
    return int(module)


def _as_library(image: int, stack: contextlib.ExitStack) -> int:
    """As the CUDA runtime loads its kernels."""
    library = call(cuda.cuLibraryLoadData, image, [], [], 0, [], [], 0)
    stack.callback(cuda.cuLibraryUnload, library)
    function = call(cuda.cuKernelGetFunction, call(cuda.cuLibraryGetKernel, library, b"sample"))
    return int(call(cuda.cuFuncGetModule, function))
