"""64-bit hashes of buffers, taken on the GPU, so that comparing outputs copies nothing to the host.

Each word is mixed with its index by a bijection, and the results are summed. So a change to one word always
changes the hash, and any other change does but for a chance of about 2**-64.
"""

import struct
from collections.abc import Iterable

import numpy as np
from cuda.bindings import driver as cuda

from sass2mlir.launch.arrays import Array
from sass2mlir.launch.model import Launch
from sass2mlir.runtime.driver import DriverError, Gpu, blaming, call
from sass2mlir.runtime.memory import allocate
from sass2mlir.runtime.module import KernelCall

_STEP, _MULTIPLIER = 0x9E3779B97F4A7C15, 0xD6E8FEB86659FD93  # both odd
_WORD = 8
_THREADS, _BLOCKS_PER_MULTIPROCESSOR = 256, 8

# The items are the whole words, and then each byte that is left over.
PTX = f"""
.version 8.0
.target sm_90
.address_size 64
.visible .entry fingerprint(.param .u64 p_data, .param .u64 p_size, .param .u64 p_total) {{
    .reg .pred stop, whole;
    .reg .b32 block, threads, thread, blocks, low, high, distance;
    .reg .b64 data, size, total, words, items, item, stride, at, x, y, sum;
    ld.param.u64 data, [p_data];
    ld.param.u64 size, [p_size];
    ld.param.u64 total, [p_total];
    cvta.to.global.u64 data, data;
    cvta.to.global.u64 total, total;
    shr.u64 words, size, 3;
    and.b64 items, size, 7;
    add.u64 items, items, words;
    mov.u32 block, %ctaid.x;
    mov.u32 threads, %ntid.x;
    mov.u32 thread, %tid.x;
    mov.u32 blocks, %nctaid.x;
    cvt.u64.u32 item, thread;
    mad.wide.u32 item, block, threads, item;
    mul.wide.u32 stride, blocks, threads;
    mov.u64 sum, 0;
next:
    setp.ge.u64 stop, item, items;
    @stop bra gather;
    setp.lt.u64 whole, item, words;
    min.u64 at, item, words;
    mad.lo.u64 at, at, 7, item;
    add.u64 at, at, data;
    @whole ld.global.u64 x, [at];
    @!whole ld.global.u8 x, [at];
    mad.lo.u64 x, item, {_STEP:#x}, x;
    shr.u64 y, x, 32;
    xor.b64 x, x, y;
    mul.lo.u64 x, x, {_MULTIPLIER:#x};
    shr.u64 y, x, 32;
    xor.b64 x, x, y;
    mul.lo.u64 x, x, {_MULTIPLIER:#x};
    shr.u64 y, x, 32;
    xor.b64 x, x, y;
    add.u64 sum, sum, x;
    add.u64 item, item, stride;
    bra next;
gather:
    mov.u32 distance, 16;
fold:
    mov.b64 {{low, high}}, sum;
    shfl.sync.bfly.b32 low, low, distance, 31, 0xffffffff;
    shfl.sync.bfly.b32 high, high, distance, 31, 0xffffffff;
    mov.b64 y, {{low, high}};
    add.u64 sum, sum, y;
    shr.u32 distance, distance, 1;
    setp.eq.u32 stop, distance, 0;
    @!stop bra fold;
    and.b32 thread, thread, 31;
    setp.eq.u32 stop, thread, 0;
    @stop red.global.add.u64 [total], sum;
    ret;
}}
"""


def fingerprint_of(data: Array) -> int:
    """Of bytes, on the host."""
    whole = data.size - data.size % _WORD
    items = np.concatenate([data[:whole].view("<u8"), data[whole:].astype(np.uint64)])
    items += np.arange(items.size, dtype=np.uint64) * np.uint64(_STEP)
    for _ in range(2):
        items = (items ^ items >> 32) * np.uint64(_MULTIPLIER)
    return int((items ^ items >> 32).sum())


class Fingerprinter:
    """`enqueue` hashes regions as they are at that point of the stream, and `collect` returns the hashes."""

    def __init__(self, gpu: Gpu, capacity: int) -> None:
        self._gpu, self._capacity, self._count = gpu, max(capacity, 1), 0
        self._totals = allocate(_WORD * self._capacity)
        blocks = gpu.multiprocessors * _BLOCKS_PER_MULTIPROCESSOR
        self._launch = Launch("fingerprint", (blocks, 1, 1), (_THREADS, 1, 1))
        with blaming("the kernel that hashes buffers"):
            module = call(cuda.cuModuleLoadData, PTX.encode() + b"\0")
            self._function = call(cuda.cuModuleGetFunction, module, b"fingerprint")
            self._test(blocks * _THREADS)

    def enqueue(self, regions: Iterable[tuple[int, int]]) -> None:
        """Each is an address and a size."""
        if not self._count:
            call(cuda.cuMemsetD8Async, self._totals, 0, _WORD * self._capacity, self._gpu.stream)
        for address, size in regions:
            assert self._count < self._capacity
            values = (struct.pack("<Q", each) for each in (address, size, self._totals + _WORD * self._count))
            KernelCall(self._gpu.stream, self._function, self._launch, values).enqueue()
            self._count += 1

    def collect(self) -> tuple[int, ...]:
        totals, count, self._count = np.empty(self._capacity, np.uint64), self._count, 0
        self._gpu.wait()  # first, because a copy to the host would wait for a hung kernel without a limit
        call(cuda.cuMemcpyDtoHAsync, totals.ctypes.data, self._totals, totals.nbytes, self._gpu.stream)
        self._gpu.wait()
        return tuple(totals[:count].tolist())

    def _test(self, threads: int) -> None:
        """A hash that ignored its input would call every candidate right."""
        data = np.frombuffer(np.random.default_rng(0).bytes(2 * _WORD * threads + 43), np.uint8)
        address = allocate(data.size)
        call(cuda.cuMemcpyHtoDAsync, address, data.ctypes.data, data.size, self._gpu.stream)
        self.enqueue([(address, data.size)])
        if self.collect() != (fingerprint_of(data),):
            raise DriverError("it disagrees with the same hash on the host")
        call(cuda.cuMemFree, address)
