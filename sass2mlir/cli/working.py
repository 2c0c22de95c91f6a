"""Where a command's work is done: here, in --jobs processes, or on the workers of a --scheduler."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from sass2mlir.cli.progress import progress_over
from sass2mlir.errors import BadInputError

if TYPE_CHECKING:
    from concurrent.futures import Executor


@contextlib.contextmanager
def working(
    sizes: Sequence[int], jobs: int, scheduler: str | None, nouns: str = "kernels"
) -> "Iterator[tuple[Executor | None, Callable[[int], None]]]":
    """The executor for pieces of work of these sizes, and the function that shows their progress."""
    if scheduler is not None and jobs > 1:
        raise BadInputError("give --jobs or --scheduler, not both")
    with contextlib.ExitStack() as stack:
        executor = None
        if scheduler is not None or min(jobs, len(sizes)) > 1:
            from sass2mlir.pipeline.workers import cluster, worker_pool

            workers = worker_pool(min(jobs, len(sizes))) if scheduler is None else cluster(scheduler)
            executor = stack.enter_context(workers)
        yield executor, stack.enter_context(progress_over(sizes, nouns))
