"""PyTorch and CuPy, if the program uses them. Neither is ever imported from here."""

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

from cuda.bindings import driver as cuda

from sass2mlir.errors import BadInputError
from sass2mlir.runtime.capturing import streams
from sass2mlir.runtime.driver import Handle, call


def torch() -> Any:
    """The module, if it has begun to use the GPU."""
    module = sys.modules.get("torch")
    return module if module and module.cuda.is_initialized() else None


def cupy() -> Any:
    return sys.modules.get("cupy")


def caller_context() -> Handle:
    """The current one. A framework that has not yet bound its own to this thread is asked to."""
    if not int(call(cuda.cuCtxGetCurrent)):
        if (module := sys.modules.get("torch")) and module.cuda.is_available():
            module.cuda.synchronize()
        elif cupy():
            cupy().cuda.runtime.deviceSynchronize()
    if not int(context := call(cuda.cuCtxGetCurrent)):
        raise BadInputError("no CUDA context is current on this thread: put the inputs on the GPU first")
    return context


def current_stream() -> Handle:
    """PyTorch's, or else CuPy's, or else the default stream."""
    if torch() and (handle := torch().cuda.current_stream().cuda_stream):
        return cuda.CUstream(handle)
    return cuda.CUstream(cupy().cuda.get_current_stream().ptr if cupy() else 0)


@contextlib.contextmanager
def using(stream: Handle) -> Iterator[None]:
    """Make it the current stream of both."""
    handle = int(stream)
    with contextlib.ExitStack() as stack:
        if torch():
            api = torch().cuda
            own = api.default_stream() if handle in streams.LEGACY else api.ExternalStream(handle)
            stack.enter_context(api.stream(own))
        if cupy():
            stack.enter_context(cupy().cuda.ExternalStream(handle))
        yield
