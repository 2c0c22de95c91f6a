"""Standing between Triton 3.6's kernels and the driver, in Triton's own launcher and in Inductor's.

Compiling and loading go on untouched. So the caches of both hold originals only, and it does not matter which
process compiled a kernel, or when. Only the function handle of a launch is exchanged.
"""

import contextlib
import gc
import importlib.util
import warnings
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from sass2mlir.errors import BadInputError

_TRITON, _PYTORCH = "3.6", "2.11"
_WARP = 32


class Loaded(NamedTuple):
    """A kernel that Triton or Inductor has loaded."""

    name: str
    cubin: bytes | None  # None if it is lost
    threads: int = 0
    shared: int = 0


class Listener(Protocol):
    def expect(self, function: int, kernel: Loaded) -> None:
        """Hears of a kernel as it is loaded, which under `torch.compile` is well before its launch."""

    def exchange(self, function: int, describe: Callable[[], Loaded]) -> int:
        """The handle that is launched in the place of this one."""


def intercept(listener: Listener) -> contextlib.ExitStack:
    """Until the result is closed."""
    _require_triton()
    with contextlib.ExitStack() as undo:
        _intercept_triton(listener, undo)
        _intercept_inductor(listener, undo)
        return undo.pop_all()


def load(kernel: Loaded, image: bytes) -> int:
    """With Triton's loader, which sets the attributes that it gave the original, and never unloads."""
    from triton.runtime import driver

    device = driver.active.get_current_device()
    _, function, _, _, threads = driver.active.utils.load_binary(kernel.name, image, kernel.shared, device)
    if threads < kernel.threads:
        raise RuntimeError(f"the driver allows it {threads} threads a block, and it needs {kernel.threads}")
    return int(function)


def _require_triton() -> None:
    try:
        import triton
    except ImportError as error:
        raise BadInputError(f"the hook needs Triton {_TRITON}, and {error}") from error
    if not triton.__version__.startswith(f"{_TRITON}."):
        raise BadInputError(f"the hook understands Triton {_TRITON}, and this is {triton.__version__}")


def _intercept_triton(listener: Listener, undo: contextlib.ExitStack) -> None:
    from triton.backends.nvidia.driver import CudaLauncher
    from triton.compiler import CompiledKernel

    init_handles, launch = CompiledKernel._init_handles, CudaLauncher.__call__
    kernels: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()  # by function handle

    def init_and_note(kernel: Any) -> None:
        init_handles(kernel)
        if kernel.function not in kernels:
            kernels[kernel.function] = kernel
            listener.expect(kernel.function, describe(kernel.function))

    def describe(function: int) -> Loaded:
        if function not in kernels:  # Inductor asked for its handles before the hook was set
            found = (each for each in gc.get_objects() if type(each) is CompiledKernel)
            kernels.update({getattr(each, "function", 0): each for each in found})
        if (kernel := kernels.get(function)) is None:
            return Loaded(f"the function at {function:#x}", None)
        return Loaded(kernel.name, kernel.kernel, _WARP * kernel.metadata.num_warps, kernel.metadata.shared)

    def exchange_and_launch(
        launcher: Any, x: int, y: int, z: int, stream: int, function: int, *rest: Any
    ) -> Any:
        return launch(
            launcher, x, y, z, stream, listener.exchange(function, lambda: describe(function)), *rest
        )

    _replace(CompiledKernel, "_init_handles", init_and_note, undo)
    _replace(CudaLauncher, "__call__", exchange_and_launch, undo)


def _intercept_inductor(listener: Listener, undo: contextlib.ExitStack) -> None:
    if importlib.util.find_spec("torch") is None:
        return
    import torch

    if not torch.__version__.startswith(f"{_PYTORCH}."):
        warnings.warn(
            f"the hook understands the static launcher of PyTorch {_PYTORCH}, not of {torch.__version__}: "
            "set TORCHINDUCTOR_USE_STATIC_CUDA_LAUNCHER=0, or it will miss the kernels of torch.compile",
            stacklevel=5,
        )
        return
    from torch._inductor.runtime.static_triton_launcher import StaticallyLaunchedCudaKernel

    # A property comes before what instances have cached, so it reaches the kernels that are loaded already.
    native = StaticallyLaunchedCudaKernel.C_impl.func
    stand_in = property(lambda kernel: _StaticLauncher(kernel, native(kernel), listener))
    _replace(StaticallyLaunchedCudaKernel, "C_impl", stand_in, undo)


class _StaticLauncher(NamedTuple):
    """Stands in for `torch._C._StaticCudaLauncher`, for one kernel."""

    kernel: Any
    native: Any
    listener: Listener

    def _load_kernel(self, path: str, *rest: Any) -> Any:
        loaded = self.native._load_kernel(path, *rest)
        self.listener.expect(loaded[0], self._describe(Path(path)))
        return loaded

    def _launch_kernel(self, function: int, *rest: Any) -> Any:
        return self.native._launch_kernel(self.listener.exchange(function, self._describe), *rest)

    def _describe(self, path: Path | None = None) -> Loaded:
        kernel = self.kernel
        try:
            cubin = (path or _cached_cubin(kernel)).read_bytes()
        except OSError:
            cubin = None
        return Loaded(kernel.name, cubin, _WARP * kernel.num_warps, kernel.shared)


def _cached_cubin(kernel: Any) -> Path:
    """A loaded kernel has forgotten its cubin. This is where Inductor itself would look for it."""
    from torch._inductor.runtime.runtime_utils import triton_cache_dir, triton_hash_to_path_key
    from triton.runtime import driver

    folder = triton_cache_dir(driver.active.get_current_device())
    return Path(folder, triton_hash_to_path_key(kernel.hash), f"{kernel.name}.cubin")


def _replace(owner: type, name: str, new: object, undo: contextlib.ExitStack) -> None:
    def restore(old: object) -> None:
        if vars(owner)[name] is new:  # or else someone's wrapper lies on top, and ours only passes calls on
            setattr(owner, name, old)

    undo.callback(restore, vars(owner)[name])
    setattr(owner, name, new)
