"""Workers: processes that never outlive the command, or those of a Dask cluster."""

import contextlib
import math
import os
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor, ProcessPoolExecutor
from pathlib import Path

from sass2mlir.errors import BadInputError
from sass2mlir.processes import follow_parent
from sass2mlir.version import version

_CONNECTING = 10  # seconds


def usable_cores() -> int:
    """In a container, a quota of processor time may allow fewer than can be seen."""
    cores = len(os.sched_getaffinity(0))
    try:
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
    except (OSError, ValueError):
        return cores
    return min(cores, math.ceil(quota / period))


@contextlib.contextmanager
def worker_pool(size: int) -> Iterator[Executor]:
    pool = ProcessPoolExecutor(size, initializer=follow_parent)
    try:
        yield pool
    except BrokenExecutor:
        raise BadInputError("a worker process died; if memory ran out, try fewer --jobs") from None
    finally:
        pool.shutdown(cancel_futures=True)


@contextlib.contextmanager
def cluster(address: str) -> Iterator[Executor]:
    """The workers of a Dask scheduler. They need this version of sass2mlir, and none of our files."""
    try:
        import distributed
    except ImportError:
        raise BadInputError("--scheduler needs Dask: pip install 'sass2mlir[dask]'") from None
    try:
        client = distributed.Client(address, timeout=_CONNECTING, set_as_default=False)
    except (OSError, ValueError) as error:
        raise BadInputError(f"cannot reach the Dask scheduler at {address}: {error}") from None
    with client:
        _require_our_version(client.run(_version_there()))
        try:
            yield client.get_executor(pure=False)
        except distributed.KilledWorker:
            raise BadInputError(f"workers of {address} died again and again on one task") from None
        except (CancelledError, distributed.comm.CommClosedError):
            raise BadInputError(f"the Dask scheduler at {address} went away") from None


def _version_there() -> object:
    """A local function travels by value, so it also runs where this package is missing."""

    def installed() -> str:
        try:
            from sass2mlir.version import version
        except ImportError:
            return "no sass2mlir"
        return f"sass2mlir {version()}"

    return installed


def _require_our_version(versions: dict[str, str]) -> None:
    for worker, theirs in versions.items():
        if theirs != f"sass2mlir {version()}":
            raise BadInputError(f"the Dask worker {worker} has {theirs}, and needs sass2mlir {version()}")
