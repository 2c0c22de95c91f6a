"""What common library functions do with the pointers that they are given.

Without this, `cudaMalloc(&p)` would let the whole frame escape. None of these keeps a pointer, unless it
says so, or launches a kernel that it is given. All the arguments that are not named are only read.
"""

import functools
import re
from typing import NamedTuple

from sass2mlir.host.image import WORD
from sass2mlir.host.machine import Machine
from sass2mlir.host.values import UNKNOWN, Value, is_stack, made_from, number


class Sized(NamedTuple):
    """As many bytes as this argument says."""

    argument: int


class Effects(NamedTuple):
    writes: tuple[tuple[int, int | Sized], ...] = ()  # each argument that is written through, and how far
    copies: int | None = None  # the argument from which the written bytes come
    keeps: bool = False  # whether it may write there again later
    returns_first: bool = False  # whether the result may point where the first argument does


def _writing(*sizes: int) -> Effects:
    return Effects(tuple((argument, size) for argument, size in enumerate(sizes) if size))


_STRING = r"_ZNK?St7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE"
_EFFECTS = {
    r"cudaMalloc(Managed|Host|Async)?|cudaHostAlloc|cudaHostGetDevicePointer|cudaGetSymbol(Address|Size)"
    r"|cuda(Event|Stream)Create(WithFlags|WithPriority)?|time|posix_memalign": _writing(WORD),
    r"cudaMallocPitch|cudaMemGetInfo": _writing(WORD, WORD),
    r"cudaGetDevice(Count)?|cudaDeviceGetAttribute|cudaEventElapsedTime(_v2)?|cuda(Driver|Runtime)GetVersion"
    r"|cudaOccupancyMaxActive(BlocksPerMultiprocessor(WithFlags)?|Clusters)": _writing(4),
    r"cudaFuncGetAttributes": _writing(144),
    r"cudaGetDeviceProperties(_v2)?": Effects(((0, 1008),)),
    r"gettimeofday": _writing(16, WORD),
    r"clock_gettime": _writing(0, 16),
    r"strto(u?ll?|[fd])|__isoc23_strtou?ll?": _writing(0, WORD),
    r"cudaMemcpy": Effects(((0, Sized(2)),), copies=1),
    r"cudaMemcpyAsync": Effects(((0, Sized(2)),), copies=1, keeps=True),
    r"cudaMemcpyFromSymbol": Effects(((0, Sized(2)),)),
    r"(__)?mem(cpy|move)(_chk)?": Effects(((0, Sized(2)),), copies=1, returns_first=True),
    r"(__)?memset(_chk)?": Effects(((0, Sized(2)),), returns_first=True),
    r"(__)?snprintf(_chk)?": Effects(((0, Sized(1)),)),
    _STRING + r"([CD][12]E|9_M_createE|10_M_disposeE|5c_strEv|4sizeEv).*": Effects(
        ((0, 32), (1, 32)), keeps=True, returns_first=True
    ),
    r"cudaFree(Host|Async)?|cudaMemset(Async)?|cudaSetDevice|cudaDevice(Synchronize|Reset)"
    r"|cuda(Get|PeekAt)LastError|cudaGetError(String|Name)|cudaEvent(Record|Synchronize|Destroy|Query)"
    r"|cudaStream(Synchronize|Destroy|WaitEvent|Query)|cudaFuncSet(Attribute|CacheConfig|SharedMemConfig)"
    r"|__cudaRegister(Function|Var|ManagedVar|FatBinary|FatBinaryEnd)|__cxa_guard_(acquire|release|abort)"
    r"|(__)?f?printf(_chk)?|f?puts|putchar|f?putc|fwrite|fflush|perror|strlen|strn?cmp|memcmp|ato(i|ll?|f)|getenv"
    r"|[mc]alloc|free|_Zn[wa]m|_Zd[la]Pvm?|s?rand(om)?|drand48|clock|__errno_location|__tls_get_addr"
    r"|(sqrt|exp|log2?|pow|sin|cos|tanh?|ceil|floor|round|fabs|fmax|fmin)f?|_ZNSaIcE[CD][12]Ev"
    r"|_ZNSt6chrono3_V212(system|steady)_clock3nowEv|__assert_fail|exit|abort|_ZSt\d+__throw_\w+": Effects(),
    r"_ZNSolsE[bdfijlmxy]|_ZNSolsEPFRSoS_E|_ZNSo(3putEc|5flushEv|9_M_insertI\w+)|_ZSt4endlI\w+"
    r"|_ZStlsISt11char_traitsIcEERSt13basic_ostreamIcT_ES5_(PKc|c)|_ZSt16__ostream_insertI\w+": Effects(
        returns_first=True  # a stream on the stack has escaped already, when it was constructed
    ),
}


def plain_name(name: str) -> str:
    """Without the suffix of the variants for a default stream per thread."""
    return name.removesuffix("_ptsz").removesuffix("_ptds")


@functools.lru_cache(1 << 12)
def effects_of(name: str) -> Effects | None:
    return next((effects for names, effects in _EFFECTS.items() if re.fullmatch(names, name)), None)


def apply(machine: Machine, effects: Effects) -> Value:
    """Do what the function does to memory, and give its result."""
    arguments = machine.arguments()
    for argument, extent in effects.writes:
        target = arguments[argument]
        size = number(arguments[extent.argument]) if isinstance(extent, Sized) else extent
        if effects.copies is not None:
            _leak_contents(machine, arguments[effects.copies], size)
        if not effects.keeps:
            machine.clobber(target, size)
        elif isinstance(target, int) and is_stack(target) and size is not None:
            machine.expose((target, target + size))
        else:
            machine.leak(target, "is passed to a library")
    return made_from(arguments[0]) if effects.returns_first else UNKNOWN


def _leak_contents(machine: Machine, source: Value, size: int | None) -> None:
    if isinstance(source, int) and size is not None:
        held = made_from(*machine.state.contents((source, source + size)))
    else:
        held = made_from(machine.load(made_from(source), WORD))
    machine.leak(held, "is copied to where it is not followed")
