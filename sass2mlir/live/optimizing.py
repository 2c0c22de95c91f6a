"""`optimize`: capture a callable, rewrite its kernels, and replay it."""

import contextlib
import functools
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from sass2mlir.errors import BadInputError
from sass2mlir.live.arguments import Example, Leaves
from sass2mlir.live.graphs import rewrite_graphs
from sass2mlir.live.report import Report
from sass2mlir.live.rewriter import Rewriter
from sass2mlir.live.staging import Staging
from sass2mlir.runtime.capturing.record import capture
from sass2mlir.runtime.capturing.result import Capture


def optimize(
    fn: Callable[..., Any],
    /,
    *args: Any,
    kwargs: Mapping[str, Any] | None = None,
    passes: str | None = None,
    numerics: str = "exact",
    jobs: int | None = None,
) -> "Optimized":
    """Capture `fn(*args, **kwargs)` as a CUDA graph, with rewritten kernels in the places of its own.

    `passes` and `numerics` are spelled as for `sass2mlir rewrite`, and up to `jobs` kernels are rewritten at
    once. Unlike there, the default passes include `fuse`, and `retile` if the policy allows it.
    A kernel that is refused keeps its node. `fn` runs for real, to warm up, at most twice.
    """
    if not callable(fn):
        raise BadInputError(f"optimize takes a callable, and was given a {type(fn).__name__}")
    example = Example(fn, args, kwargs or {})
    _require_current_device(example.tensors)

    def record(tensors: Leaves) -> Capture:
        positional, keywords = example.with_leaves(example.leaves | tensors)
        return capture(functools.partial(fn, **keywords) if keywords else fn, *positional)

    with contextlib.closing(Rewriter(passes, numerics, jobs)) as rewriter:
        if not example.tensors or _needing_gradient(example.tensors):
            in_place = record({})
            return Optimized(example, in_place, None, rewrite_graphs([in_place], rewriter))
        staging = Staging(example.tensors)
        try:
            in_place = record({})
        finally:
            changed = staging.restore(example.tensors)
        staged = _Staged(staging, record(staging.copies), changed)
        return Optimized(example, in_place, staged, rewrite_graphs([in_place, staged.graph], rewriter))


class Optimized:
    """What `optimize` returns. Call it like `fn`: that replays the graph on the current stream.

    A result lives in the graph's own memory, and the next call overwrites it: clone what you keep.
    """

    def __init__(self, example: Example, in_place: Capture, staged: "_Staged | None", report: Report) -> None:
        self._example, self._in_place, self._staged = example, in_place, staged
        self._held = [tensor.detach() for tensor in example.tensors.values()]  # even if `.data` is replaced
        self._learned = _needing_gradient(example.tensors)
        self.report = report

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """The tensors that `optimize` was given are used where they lie. Others are copied."""
        tensors = self._example.tensors_of(args, kwargs)
        if all(
            new.data_ptr() == old.data_ptr() for new, old in zip(tensors.values(), self._held, strict=True)
        ):
            return self.replay()
        if learned := self._learned or _needing_gradient(tensors):
            raise BadInputError(
                f"the argument {learned} requires grad, which a copy would not pass on: "
                "optimize and call under torch.no_grad()"
            )
        assert self._staged
        return self._staged.run(tensors)

    def replay(self) -> Any:
        """Run on the arguments that `optimize` was given, as they are now."""
        return self._in_place.replay()

    def __repr__(self) -> str:
        return repr(self.report)


class _Staged:
    """A second graph, over private copies: to copy new tensors into the first would ruin the user's own."""

    def __init__(self, staging: Staging, graph: Capture, changed: set[str]) -> None:
        self._staging, self.graph = staging, graph
        self._seen_written = changed | staging.written_by_operators()

    def run(self, tensors: Leaves) -> Any:
        self._staging.copy_in(tensors, self._written)
        result = self.graph.replay()
        self._staging.copy_out(tensors, self._written, result)
        return result

    @functools.cached_property
    def _written(self) -> set[str]:
        """Only PyTorch's operators declare writes, and another kernel's may not have shown in the warm-up."""
        if all(_comes_with_pytorch(kernel.source) for kernel in self.graph.kernels):
            return self._seen_written
        return set(self._staging.copies)


def _comes_with_pytorch(file: str | None) -> bool:
    package = Path(sys.modules["torch"].__file__ or "").resolve().parent
    return file is not None and any(
        map(Path(file).resolve().is_relative_to, (package, package.with_name("nvidia")))
    )


def _needing_gradient(tensors: Leaves) -> str | None:
    names = (name for name, tensor in tensors.items() if tensor.requires_grad)
    return next(names, None) if tensors and sys.modules["torch"].is_grad_enabled() else None


def _require_current_device(tensors: Leaves) -> None:
    """Work on another device would run during the capture, and never again."""
    for name, tensor in tensors.items():
        if tensor.device.index != (current := sys.modules["torch"].cuda.current_device()):
            raise BadInputError(
                f"the argument {name} is on {tensor.device}, and the current device is {current}"
            )
