"""Streams to record on."""

import weakref
from collections import defaultdict

from cuda.bindings import driver as cuda

from sass2mlir.errors import BadInputError
from sass2mlir.runtime.driver import Handle, call

LEGACY = (0, 1)  # both handles name the default stream

_idle: dict[int, list[Handle]] = defaultdict(list)  # by the context's id


def lend(context: Handle, borrower: object) -> Handle:
    """A stream that is the borrower's alone for as long as that lives.

    PyTorch keeps a cuBLAS workspace for each stream that it has seen, so streams are used again. Some
    versions free the workspace with a graph, so two live graphs must not share one.
    """
    idle = _idle[int(call(cuda.cuCtxGetId, context))]
    # A blocking stream: while it records, work on the default stream is an error and cannot go unnoticed.
    stream = idle.pop() if idle else call(cuda.cuStreamCreate, cuda.CUstream_flags.CU_STREAM_DEFAULT)
    weakref.finalize(borrower, idle.append, stream)
    return stream


def handle_of(stream: object) -> Handle:
    """From a handle, or a stream of PyTorch, CuPy or cuda.core."""
    if protocol := getattr(stream, "__cuda_stream__", None):
        stream = (protocol() if callable(protocol) else protocol)[1]
    value = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
    if not hasattr(value, "__int__"):
        raise BadInputError(f"a {type(stream).__name__} is not a CUDA stream")
    return cuda.CUstream(int(value))  # type: ignore[call-overload, unused-ignore]


def recordable(stream: object) -> Handle:
    handle = handle_of(stream)
    if int(handle) in LEGACY:
        raise BadInputError("the default stream cannot be captured: give another, or none")
    return handle


def is_recording(stream: Handle) -> bool:
    """A recording that an error has spoiled counts, until it is ended."""
    idle = cuda.CUstreamCaptureStatus.CU_STREAM_CAPTURE_STATUS_NONE
    return bool(call(cuda.cuStreamIsCapturing, stream) != idle)
