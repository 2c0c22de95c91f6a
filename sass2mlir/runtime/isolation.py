"""Use the GPU from child processes, because no process gets it back after a kernel has faulted or hung."""

import multiprocessing
import os
import traceback
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing.connection import Connection
from typing import Protocol, TypeVar

from sass2mlir.errors import BadInputError
from sass2mlir.processes import follow_parent
from sass2mlir.runtime.driver import Gpu


class _Result(Protocol):
    @property
    def has_lost_the_gpu(self) -> bool: ...


_Item = TypeVar("_Item")
_R = TypeVar("_R", bound=_Result)
_FORK = multiprocessing.get_context("fork")


def require_gpu() -> None:
    """Fail now, before any long work, if there is none."""
    with ProcessPoolExecutor(1, _FORK) as pool:
        pool.submit(_look_for_gpu).result()


def _look_for_gpu() -> None:
    Gpu(time_limit=0)


def in_children(work: Callable[[Sequence[_Item]], Iterator[_R]], items: Sequence[_Item]) -> Iterator[_R]:
    """`work` yields a result for each item. After one that lost the GPU, a new child takes the other items.

    This process must not have opened the GPU itself: the driver does not survive a fork.
    """
    while items:
        receiver, sender = _FORK.Pipe(duplex=False)
        child = _FORK.Process(target=_serve, args=(work, items, sender), daemon=True)
        child.start()
        sender.close()
        try:
            while items:
                result = receiver.recv()
                if isinstance(result, Exception):
                    raise result
                items = items[1:]
                yield result
                if result.has_lost_the_gpu:
                    break
        except EOFError:
            child.join()
            raise BadInputError(f"the process that held the GPU ended with status {child.exitcode}") from None
        finally:
            child.kill()
            child.join()
            receiver.close()


def _serve(
    work: Callable[[Sequence[_Item]], Iterator[_R]], items: Sequence[_Item], sender: Connection
) -> None:
    follow_parent()
    try:
        for result in work(items):
            sender.send(result)
            if result.has_lost_the_gpu:
                os._exit(0)  # closing the context would wait for the kernel
    except BadInputError as error:
        sender.send(error)
    except Exception:
        sender.send(RuntimeError(traceback.format_exc()))
