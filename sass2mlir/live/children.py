"""Calling functions in fresh interpreters, whose own half of the exchange is this module run as a program.

A process that has CUDA and threads cannot fork, `multiprocessing` would run the user's script again, and
Triton's LLVM clashes with MLIR's.
"""

import contextlib
import importlib
import os
import pickle
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any, TypeAlias

import sass2mlir
from sass2mlir.errors import BadInputError

_Child: TypeAlias = "subprocess.Popen[bytes]"


class ChildError(RuntimeError):
    """The child failed, for a reason that need not lie in what it was asked."""


class Children:
    """Calls the functions of one module. Threads may share it: a child starts whenever none is idle."""

    def __init__(self, module: str) -> None:
        self._module = module
        self._lock = threading.Lock()
        self._all: list[_Child] = []
        self._idle: list[_Child] = []
        self._parent, self._is_closed = os.getpid(), False

    def call(self, function: str, *arguments: object) -> Any:
        child = self._take()
        assert child.stdin and child.stdout
        try:
            pickle.dump((self._module, function, arguments), child.stdin)
            child.stdin.flush()
            answer = pickle.load(child.stdout)
        except BaseException as error:
            _end(child)
            if isinstance(error, Exception):
                raise ChildError(f"the rewriting process ended with status {child.returncode}") from error
            raise
        with self._lock:
            self._idle.append(child)
        if isinstance(answer, Exception):
            raise answer
        return answer

    def close(self) -> None:
        """Calls that are under way fail, and so do later ones."""
        with self._lock:
            self._forget_inherited()
            self._is_closed = True
        for child in self._all:
            _end(child)

    def _take(self) -> _Child:
        with self._lock:
            self._forget_inherited()
            if self._is_closed:
                raise ChildError("the rewriting was given up")
            while self._idle:
                if (child := self._idle.pop()).poll() is None:
                    return child
            self._all.append(_start())
            return self._all[-1]

    def _forget_inherited(self) -> None:
        if self._parent != os.getpid():  # the program has forked, and these serve the other process
            self._parent, self._all, self._idle = os.getpid(), [], []


def _start() -> _Child:
    path = [*map(os.path.abspath, sys.path), str(Path(sass2mlir.__file__).parent.parent)]
    try:
        return subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(path), "OPENBLAS_NUM_THREADS": "1"},
            start_new_session=True,  # Ctrl-C is the parent's to handle
        )
    except OSError as error:
        raise ChildError(f"cannot start {sys.executable}: {error.strerror}") from error


def _end(child: _Child) -> None:
    child.kill()
    child.wait()
    for pipe in filter(None, (child.stdin, child.stdout)):
        with contextlib.suppress(OSError):
            pipe.close()


def _serve() -> None:
    """Until the parent closes its pipes, as it does by dying too."""
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints must not mix with the answers
    with contextlib.suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):
        while True:
            pickle.dump(_answer(*pickle.load(sys.stdin.buffer)), answers)
            answers.flush()
    os._exit(0)


def _answer(module: str, function: str, arguments: tuple[object, ...]) -> object:
    try:
        return getattr(importlib.import_module(module), function)(*arguments)
    except BadInputError as error:
        return BadInputError(str(error))
    except Exception as error:
        return ChildError(f"internal error: {error!r}")


if __name__ == "__main__":
    importlib.import_module("sass2mlir.live.children")._serve()  # under the name by which errors unpickle
