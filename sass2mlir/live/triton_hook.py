"""`hook_triton`: every Triton kernel is rewritten when it is first launched."""

import contextlib
import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Self

from sass2mlir.live import launchers
from sass2mlir.live.launchers import Loaded
from sass2mlir.live.report import Outcome, Report
from sass2mlir.live.rewriter import Request, Rewriter

_lock = threading.RLock()
_hooks: list["TritonHook"] = []  # the newest is in force
_interception = contextlib.ExitStack()


def hook_triton(*, passes: str | None = None, numerics: str = "exact") -> "TritonHook":
    """From now on, launch a rewritten kernel in the place of each Triton kernel, `torch.compile`'s included.

    `passes` and `numerics` are spelled as for `sass2mlir rewrite`. A kernel that is refused runs as it is.
    Raises BadInputError for a misspelling, and for a version of Triton that is not understood.
    """
    hook = TritonHook(Rewriter(passes, numerics))
    with _lock:
        try:
            if not _hooks:
                _interception.push(launchers.intercept(_exchange))
        except BaseException:
            hook.remove()
            raise
        _hooks.append(hook)
    return hook


class TritonHook:
    """What `hook_triton` returns. As a context manager, it removes itself at the end."""

    def __init__(self, rewriter: Rewriter) -> None:
        self._rewriter = rewriter
        self._functions: dict[int, int] = {}  # what is launched for each original; often that itself
        self._outcomes: dict[int, Outcome] = {}
        self._launches: Counter[int] = Counter()

    @property
    def report(self) -> Report:
        """Each kernel that was launched under the hook, and how often. A graph's replays are not counted."""
        with _lock:
            return Report(replace(each, launches=self._launches[key]) for key, each in self._outcomes.items())

    def remove(self) -> None:
        """Launch the originals again. A CUDA graph keeps the kernels that it was captured with."""
        with _lock:
            if self in _hooks:
                _hooks.remove(self)
            if not _hooks:
                _interception.close()
            self._rewriter.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.remove()

    def _exchange(self, original: int, describe: Callable[[], Loaded]) -> int:
        if original not in self._functions:
            with _lock:
                if original not in self._functions:
                    self._outcomes[original], function = self._rewrite(describe())
                    self._functions[original] = function or original
        self._launches[original] += 1
        return self._functions[original]

    def _rewrite(self, kernel: Loaded) -> tuple[Outcome, int | None]:
        if kernel.cubin is None:
            return Outcome(
                kernel.name, "refused", "it was loaded before the hook, and its cubin is gone"
            ), None
        rewrite = self._rewriter.rewrite(Request(kernel.cubin, kernel.name, ((kernel.threads, 1, 1),)))
        try:
            return rewrite.outcome, launchers.load(kernel, rewrite.image) if rewrite.image else None
        except RuntimeError as error:
            return Outcome(kernel.name, "refused", f"the new code does not load: {error}"), None


def _exchange(original: int, describe: Callable[[], Loaded]) -> int:
    for hook in _hooks[-1:]:
        return hook._exchange(original, describe)
    return original
