"""Work spread over any executor, with results in a fixed order and a bound on what is in flight."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Generic, NamedTuple, TypeAlias, TypeVar

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

_Key = TypeVar("_Key")
_Result = TypeVar("_Result")
Progress: TypeAlias = Callable[[int], None]  # hears the size of each task that is done

_BYTES_IN_FLIGHT = 64 << 20


class Task(NamedTuple, Generic[_Result]):
    call: Callable[[], _Result]  # it holds all that it needs, since a worker may share no file with us
    size: int


class Batch(NamedTuple, Generic[_Key, _Result]):
    key: _Key
    tasks: Sequence[Task[_Result]]
    size: int  # the bytes that are held until it is done


def spread(
    batches: Iterable[Batch[_Key, _Result]], executor: "Executor | None", progress: Progress | None = None
) -> Iterator[tuple[_Key, list[_Result]]]:
    """Each batch's results, in the order of the batches and of their tasks."""
    tell = progress or (lambda _: None)
    if executor is not None:
        yield from _on_executor(batches, executor, tell)
        return
    for key, tasks, _ in batches:
        results = []
        for task in tasks:
            results.append(_in_turn(task.call))
            tell(task.size)
        yield key, results


def _on_executor(
    batches: Iterable[Batch[_Key, _Result]], executor: "Executor", tell: Progress
) -> Iterator[tuple[_Key, list[_Result]]]:
    from concurrent.futures import as_completed

    flying: deque[tuple[Batch[_Key, _Result], dict[Future[_Result], int]]] = deque()
    held = 0

    def land() -> tuple[_Key, list[_Result]]:
        nonlocal held
        batch, futures = flying[0]
        results = {}
        for future in as_completed(futures):
            results[futures[future]] = future.result()
            tell(batch.tasks[futures[future]].size)
        flying.popleft()
        held -= batch.size
        return batch.key, [results[number] for number in range(len(results))]

    try:
        for batch in batches:
            flying.append((batch, {}))
            held += batch.size
            # The largest first, so that no worker is left with a long one at the end.
            for number, task in sorted(enumerate(batch.tasks), key=lambda each: -each[1].size):
                flying[-1][1][executor.submit(_in_turn, task.call)] = number
            while len(flying) > 1 and held - flying[0][0].size > _BYTES_IN_FLIGHT:
                yield land()
        while flying:
            yield land()
    finally:
        for _, futures in flying:
            for future in futures:
                future.cancel()


class _Turn:
    """Kernels share an MLIR context, which is not safe under threads. Under the GIL, little is lost."""

    lock = threading.RLock()

    @classmethod
    def renew(cls) -> None:
        """The thread that held it is not in the child of a fork."""
        cls.lock = threading.RLock()


os.register_at_fork(after_in_child=_Turn.renew)


def _in_turn(call: Callable[[], _Result]) -> _Result:
    with _Turn.lock:
        return call()
