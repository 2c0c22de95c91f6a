"""`capture`: warm a callable up, then call it once more while its stream records."""

import contextlib
import functools
import gc
import inspect
from collections.abc import Callable, Iterator
from typing import Any

from cuda.bindings import driver as cuda

from sass2mlir.errors import BadInputError
from sass2mlir.runtime.capturing import frameworks, streams
from sass2mlir.runtime.capturing.recorder import Recorder
from sass2mlir.runtime.capturing.result import Capture
from sass2mlir.runtime.capturing.torch_recorder import TorchRecorder
from sass2mlir.runtime.capturing.views import views_of
from sass2mlir.runtime.driver import DriverError, Handle, call, initialize

_RULES = (
    "while it is recorded it may not synchronize, read results on the host, allocate from the driver "
    "or use the default stream"
)


def capture(fn: Callable[..., Any], /, *args: Any, stream: object = None, warmup: int = 1) -> Capture:
    """Record the kernels that `fn(*args)` launches, without running them.

    First `fn` is called `warmup` times for real, so that it compiles, tunes and allocates what it needs.
    The recorded stream, which is `stream` or a new one, is made PyTorch's and CuPy's current stream. If `fn`
    has a parameter named `stream` that `args` leaves open, it is passed there too, as a `CUstream`.
    """
    if not callable(fn):
        raise BadInputError(f"capture takes a callable, and was given a {type(fn).__name__}")
    if not isinstance(warmup, int) or warmup < 0:
        raise BadInputError(f"warmup is a number of calls, and cannot be {warmup!r}")
    given = None if stream is None else streams.recordable(stream)
    initialize()
    context = frameworks.caller_context()
    if streams.is_recording(frameworks.current_stream() if given is None else given):
        raise BadInputError("the stream is being captured already")
    recorder = TorchRecorder(context, given) if frameworks.torch() else Recorder(context, given)
    run = functools.partial(fn, *args, **_stream_argument(fn, args, recorder.stream))
    with frameworks.using(recorder.stream):
        call(cuda.cuCtxSynchronize)  # the inputs may be on their way on any stream
        for _ in range(warmup):
            run()
            call(cuda.cuCtxSynchronize)
        if frameworks.torch() and not isinstance(recorder, TorchRecorder):  # the warm-up has started it
            return capture(fn, *args, stream=stream, warmup=warmup)
        result = _record(recorder, run)
    captured = Capture(recorder, fn, args, result, views_of(fn, args, result))
    if not captured.kernels:
        raise BadInputError(
            "the callable launched no kernel on the recorded stream: it must use PyTorch's or CuPy's "
            "current stream on the current device, or take a parameter named `stream`"
        )
    return captured


def _record(recorder: Recorder, run: Callable[[], Any]) -> Any:
    with _without_collection(), recorder.watching_allocations():
        recorder.begin()
        try:
            result = run()
            recorder.end()
        except BaseException as error:
            recorder.abandon()
            if not isinstance(error, Exception):
                raise
            cause = str(error).strip().partition("\n")[0]
            if not isinstance(error, DriverError):
                cause = f"{type(error).__name__}: {cause}"
            raise BadInputError(f"the callable cannot be captured ({cause}): {_RULES}") from error
    return result


def _stream_argument(fn: Callable[..., Any], args: tuple[Any, ...], stream: Handle) -> dict[str, Handle]:
    try:
        signature = inspect.signature(fn)
        is_open = "stream" in signature.parameters.keys() - signature.bind_partial(*args).arguments.keys()
    except (TypeError, ValueError):
        return {}
    return {"stream": stream} if is_open else {}


@contextlib.contextmanager
def _without_collection() -> Iterator[None]:
    """A finalizer that frees device memory would spoil the recording."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
