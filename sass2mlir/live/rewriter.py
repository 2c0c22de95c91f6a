"""Rewritten kernels under one policy: from the cache, or else from child processes."""

import dataclasses
import json
import os
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

from sass2mlir.errors import BadInputError
from sass2mlir.launch.model import Dimensions
from sass2mlir.launch.sidecar.model import digest
from sass2mlir.live.cache import Cache, key_of
from sass2mlir.live.children import ChildError, Children
from sass2mlir.live.report import Outcome

_MOST_JOBS = 8  # by default, since each holds MLIR and z3


class Request(NamedTuple):
    cubin: bytes
    kernel: str
    blocks: tuple[Dimensions, ...]  # every size that it is launched with


class Rewrite(NamedTuple):
    outcome: Outcome
    image: bytes = b""  # the whole new cubin, if the kernel was rewritten

    def packed(self) -> bytes:
        return json.dumps(dataclasses.asdict(self.outcome)).encode() + b"\n" + self.image

    @staticmethod
    def unpacked(data: bytes) -> "Rewrite":
        outcome, _, image = data.partition(b"\n")
        return Rewrite(Outcome(**json.loads(outcome) | {"cached": True}), image)


class Rewriter:
    def __init__(self, passes: str | None, numerics: str, jobs: int | None = None) -> None:
        """Raises BadInputError for a misspelling."""
        if not isinstance(passes, str | None) or not isinstance(numerics, str):
            raise BadInputError("passes and numerics are strings, such as 'fma,dce' and 'contract,ftz'")
        if jobs is not None and (not isinstance(jobs, int) or jobs < 1):
            raise BadInputError(f"jobs is a positive number, and cannot be {jobs!r}")
        # Each thread only waits for a child.
        self._threads = ThreadPoolExecutor(jobs or min(len(os.sched_getaffinity(0)), _MOST_JOBS))
        self._policy = passes, numerics
        self._cache, self._children = Cache(), Children("sass2mlir.live.worker")
        try:
            self._plan = self._spell_out_plan()
        except BaseException:
            self.close()
            raise

    def submit(self, request: Request) -> Future[Rewrite]:
        """It never fails: whatever stands in the way is a refusal."""
        return self._threads.submit(self._rewrite, request)

    def close(self) -> None:
        """Gives up what is under way."""
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._children.close()

    def _rewrite(self, request: Request) -> Rewrite:
        key = key_of("kernel", self._plan, digest(request.cubin), request.kernel, sorted(request.blocks))
        if entry := self._cache.read(key):
            return Rewrite.unpacked(entry)
        try:
            rewrite: Rewrite = self._children.call("rewrite", request, *self._policy)
        except ChildError as error:
            return Rewrite(Outcome(request.kernel, "refused", str(error)))
        if "internal error" not in rewrite.outcome.reason:  # such as want of memory, which may pass
            self._cache.write(key, rewrite.packed())
        return rewrite

    def _spell_out_plan(self) -> str:
        """Reading the policy takes the passes, and so MLIR. Hence that is cached too."""
        key = key_of("plan", *self._policy)
        if entry := self._cache.read(key):
            return entry.decode()
        plan: str = self._children.call("spell_out", *self._policy)
        self._cache.write(key, plan.encode())
        return plan
