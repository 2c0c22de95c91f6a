"""The functions that the driver supplies: printf, assert, malloc and free."""

import re
import struct
from collections.abc import Callable

import numpy as np

from sass2mlir.binary.elf import round_up
from sass2mlir.isa.registers import File
from sass2mlir.machine.errors import FaultError, NoMeaningError
from sass2mlir.machine.instructions.operands import accesses
from sass2mlir.machine.module import HEAP
from sass2mlir.machine.spaces import WIDEST_ACCESS
from sass2mlir.machine.state import Machine
from sass2mlir.machine.threads import Threads

RETURN_ADDRESS = File.R(20)
_RESULT = File.R(4)
_CONVERSION = re.compile(rb"%([-+ #0]*(?:\d+|\*)?(?:\.(?:\d*|\*))?)(hh|h|ll|l|z|j|t)?([diouxXcpseEfFgGaA%])")
_INTEGER_CODES = {None: "i", b"hh": "b", b"h": "h"}


class _Caller:
    """One thread's arguments and memory."""

    def __init__(self, machine: Machine, thread: int) -> None:
        self.machine, self.thread = machine, Threads.span(thread, 1)

    def argument(self, register: int, width: int = 2) -> int:
        return int(self.machine.steering(File.R(register), self.thread, width)[0])

    def read(self, address: int, size: int) -> bytes:
        ((_, cells),) = accesses(self.machine, self.thread, None, np.array([address]), size)
        return self.machine.inspect(self.thread, cells).tobytes()

    def string(self, address: int) -> bytes:
        text = b""
        while (byte := self.read(address + len(text), 1)) != b"\0":
            text += byte
        return text


def serve(name: str, machine: Machine, threads: Threads) -> None:
    if name not in _SERVICES:
        raise NoMeaningError(f"the function {name}, which the cubin does not hold")
    results = np.array([_SERVICES[name](_Caller(machine, thread)) for thread in threads.ids.tolist()])
    machine.assign(_RESULT, threads, results & 0xFFFFFFFF)
    machine.assign(_RESULT + 1, threads, results >> 32)


def _printf(caller: _Caller) -> int:
    """The arguments lie in a row, each at a multiple of its size. The result is their number."""
    cursor, count = caller.argument(6), 0

    def take(code: str) -> int | float:
        nonlocal cursor, count
        size = max(struct.calcsize(code), 4)
        cursor, count = round_up(cursor, size) + size, count + 1
        number: int | float = struct.unpack_from(code, caller.read(cursor - size, size))[0]
        return number

    def convert(match: re.Match[bytes]) -> bytes:
        style, length, kind = re.sub(rb"\*", lambda _: b"%d" % take("i"), match[1]), match[2], match[3]
        if kind == b"%":
            return kind
        if kind in b"eEfFgG":
            return b"%%%s%s" % (style, kind) % take("d")
        if kind in b"aA":
            text = re.sub(r"\.?0*p", "p", float(take("d")).hex()).encode()
            return text.upper() if kind == b"A" else text
        if kind in b"sp":
            pointer = int(take("q"))
            if not pointer:
                return b"(null)" if kind == b"s" else b"(nil)"
            return b"%%%ss" % style % (caller.string(pointer) if kind == b"s" else b"%#x" % pointer)
        code = "b" if kind == b"c" else _INTEGER_CODES.get(length, "q")
        return b"%%%s%s" % (style, kind) % take(code if kind in b"di" else code.upper())

    text = _CONVERSION.sub(convert, caller.string(caller.argument(4)))
    for listener in caller.machine.grid.module.listeners:
        listener(text)
    return count


def _fail_assertion(caller: _Caller) -> int:
    claim, file = (caller.string(caller.argument(first)).decode(errors="replace") for first in (4, 6))
    raise FaultError(
        f"the assertion {claim!r} of {file!r}, line {caller.argument(8, 1)}, fails", caller.thread.first
    )


def _allocate(caller: _Caller) -> int:
    """What is freed is not used again."""
    module, size = caller.machine.grid.module, round_up(caller.argument(4), WIDEST_ACCESS)
    heap = module.memory.regions[HEAP]
    if not 0 <= size <= heap.size - module.heap_used:
        return 0
    module.heap_used += size
    return heap.address + module.heap_used - size


_SERVICES: dict[str, Callable[[_Caller], int]] = {
    "vprintf": _printf,
    "__assertfail": _fail_assertion,
    "malloc": _allocate,
    "free": lambda _: 0,
}
