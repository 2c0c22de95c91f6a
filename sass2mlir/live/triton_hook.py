"""`hook_triton`: a rewritten kernel is launched in the place of each of Triton's."""

import contextlib
import threading
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from typing import Self

from sass2mlir.errors import BadInputError
from sass2mlir.live import launchers
from sass2mlir.live.launchers import Loaded
from sass2mlir.live.report import Outcome, Report
from sass2mlir.live.rewriter import Request, Rewrite, Rewriter

_lock = threading.RLock()


def hook_triton(
    *, passes: str | None = None, numerics: str = "exact", jobs: int | None = None
) -> "TritonHook":
    """From now on, launch a rewritten kernel in the place of each Triton kernel, `torch.compile`'s included.

    The options are those of `optimize`. A kernel that is refused runs as it is.
    Raises BadInputError for a misspelling, and for a version of Triton that is not understood.
    """
    hook = TritonHook(rewriter := Rewriter(passes, numerics, jobs))
    try:
        if passes is not None and rewriter.fusing:
            raise BadInputError("the hook sees one launch at a time, so only `optimize` can fuse")
        _hooks.add(hook)
    except BaseException:
        hook.remove()
        raise
    return hook


class TritonHook:
    """What `hook_triton` returns. As a context manager, it removes itself at the end."""

    def __init__(self, rewriter: Rewriter) -> None:
        self._rewriter = rewriter
        # These go by the original's handle, which is never used again, since Triton unloads nothing.
        self._expected: dict[int, tuple[Loaded, Future[Rewrite] | None]] = {}
        self._functions: dict[int, int] = {}  # what is launched
        self._outcomes: dict[int, Outcome] = {}
        self._launches: Counter[int] = Counter()

    @property
    def report(self) -> Report:
        """Each kernel that was launched under the hook, and how often. A graph's replays are not counted."""
        with _lock:
            return Report(replace(each, launches=self._launches[key]) for key, each in self._outcomes.items())

    def remove(self) -> None:
        """Launch the originals again. A CUDA graph keeps the kernels that it was captured with."""
        _hooks.remove(self)
        self._rewriter.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.remove()

    def __repr__(self) -> str:
        return repr(self.report)

    def _expect(self, original: int, kernel: Loaded) -> None:
        if original not in self._expected and original not in self._functions:
            request = kernel.cubin and Request(kernel.cubin, kernel.name, ((kernel.threads, 1, 1),))
            self._expected[original] = kernel, self._rewriter.submit(request) if request else None

    def _exchange(self, original: int, describe: Callable[[], Loaded]) -> int:
        if original not in self._functions:
            if original not in self._expected:
                self._expect(original, describe())
            self._outcomes[original], function = _stand_in(*self._expected[original])
            self._functions[original] = function or original
            del self._expected[original]
        self._launches[original] += 1
        return self._functions[original]


def _stand_in(kernel: Loaded, promised: Future[Rewrite] | None) -> tuple[Outcome, int | None]:
    if promised is None:
        return Outcome(kernel.name, "refused", "it was loaded before the hook, and its cubin is gone"), None
    outcome, image, *_ = promised.result()
    try:
        return outcome, launchers.load(kernel, image) if image else None
    except RuntimeError as error:
        return Outcome(kernel.name, "refused", f"the new code does not load: {error}"), None


class _Hooks:
    """Those that are set. The newest is in force, and with the last one the interception ends."""

    def __init__(self) -> None:
        self._hooks: list[TritonHook] = []
        self._interception = contextlib.ExitStack()

    def add(self, hook: TritonHook) -> None:
        with _lock:
            if not self._hooks:
                self._interception = launchers.intercept(self)
            self._hooks.append(hook)

    def remove(self, hook: TritonHook) -> None:
        with _lock:
            self._hooks = [each for each in self._hooks if each is not hook]
            if not self._hooks:
                self._interception.close()

    def expect(self, function: int, kernel: Loaded) -> None:
        with _lock:
            if self._hooks:
                self._hooks[-1]._expect(function, kernel)

    def exchange(self, function: int, describe: Callable[[], Loaded]) -> int:
        with _lock:
            return self._hooks[-1]._exchange(function, describe) if self._hooks else function


_hooks = _Hooks()
