"""A context and a stream on a Hopper GPU. Every driver call goes through here, and is checked."""

import contextlib
import time
from collections.abc import Callable, Iterator
from typing import Any

from cuda.bindings import driver as cuda

from sass2mlir.errors import BadInputError

Handle = Any  # the bindings have no type stubs
_HOPPER = (9, 0)


class DriverError(BadInputError):
    """The driver refused a call, or a kernel failed on the GPU."""


def call(function: Callable[..., tuple[Any, ...]], *arguments: object) -> Any:
    """Check the status that the bindings return first, and give back the rest."""
    try:
        status, *results = function(*arguments)
    except RuntimeError as error:
        raise DriverError(f"this NVIDIA driver has no {function.__name__}: it is too old") from error
    if status != cuda.CUresult.CUDA_SUCCESS:
        raise DriverError(f"{function.__name__} failed with {status.name}")
    return results[0] if len(results) == 1 else results


@contextlib.contextmanager
def blaming(subject: str) -> Iterator[None]:
    """Say what the driver was working on, if it fails."""
    try:
        yield
    except DriverError as error:
        raise DriverError(f"{subject}: {error}") from error


@contextlib.contextmanager
def entered(context: Handle) -> Iterator[None]:
    """Work in someone else's context, whichever is current on this thread."""
    call(cuda.cuCtxPushCurrent, context)
    try:
        yield
    finally:
        cuda.cuCtxPopCurrent()


class Gpu:
    """Everything allocated or loaded inside `with Gpu(...)` belongs to its context, and goes with it."""

    def __init__(self, time_limit: float) -> None:
        self._time_limit = time_limit
        self._device = _find_hopper()
        self._is_busy = False
        self.name = _name(self._device)
        self.cache_size = _attribute(self._device, "L2_CACHE_SIZE")
        self.multiprocessors = _attribute(self._device, "MULTIPROCESSOR_COUNT")

    def __enter__(self) -> "Gpu":
        self._context = call(cuda.cuCtxCreate, None, 0, self._device)
        self.stream = call(cuda.cuStreamCreate, cuda.CUstream_flags.CU_STREAM_NON_BLOCKING)
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if failure is None:
            call(cuda.cuCtxDestroy, self._context)
        elif not self._is_busy:  # it would wait for a kernel that may never end
            with contextlib.suppress(DriverError):  # the first failure is the one to report
                call(cuda.cuCtxDestroy, self._context)

    def wait(self) -> None:
        """Poll, because neither Ctrl-C nor a time limit gets through a blocking call."""
        start, self._is_busy = time.monotonic(), True
        while cuda.cuStreamQuery(self.stream)[0] == cuda.CUresult.CUDA_ERROR_NOT_READY:
            waited = time.monotonic() - start
            if waited > self._time_limit:
                raise DriverError(f"still running after {self._time_limit:g} s (--timeout allows more)")
            time.sleep(min(waited / 16, 0.01))
        self._is_busy = False
        call(cuda.cuCtxSynchronize)  # reports a fault, and hands printf's text to the host


def initialize() -> None:
    try:
        (status,) = cuda.cuInit(0)
    except RuntimeError as error:
        raise DriverError("this needs a Hopper GPU, and no NVIDIA driver is installed") from error
    if status != cuda.CUresult.CUDA_SUCCESS:
        raise DriverError(f"this needs a Hopper GPU, and the NVIDIA driver answers {status.name}")


def _find_hopper() -> Handle:
    initialize()
    devices = [call(cuda.cuDeviceGet, index) for index in range(call(cuda.cuDeviceGetCount))]
    for device in devices:
        if tuple(_attribute(device, f"COMPUTE_CAPABILITY_{part}") for part in ("MAJOR", "MINOR")) == _HOPPER:
            return device
    found = ", ".join(dict.fromkeys(map(_name, devices))) or "no GPU"
    raise DriverError(f"this needs a Hopper GPU (compute capability 9.0), and the machine has {found}")


def _attribute(device: Handle, name: str) -> int:
    attribute = getattr(cuda.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
    return int(call(cuda.cuDeviceGetAttribute, attribute, device))


def _name(device: Handle) -> str:
    return bytes(call(cuda.cuDeviceGetName, 256, device)).partition(b"\0")[0].decode()
