"""Rewritten kernels under one policy: from the cache, or else from child processes."""

import dataclasses
import functools
import json
import os
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

from sass2mlir.errors import BadInputError
from sass2mlir.launch.model import Dimensions, Launch
from sass2mlir.launch.sidecar.model import Sidecar, digest
from sass2mlir.launch.sidecar.reading import parse_sidecar
from sass2mlir.launch.sidecar.writing import sidecar_bytes
from sass2mlir.live.cache import Cache, key_of
from sass2mlir.live.children import ChildError, Children
from sass2mlir.live.report import Outcome

_MOST_JOBS = 8  # by default, since each holds MLIR and z3


class Request(NamedTuple):
    cubin: bytes
    kernel: str
    blocks: tuple[Dimensions, ...]  # every size that it is launched with
    launches: tuple[Launch, ...] = ()  # those that may be replaced, if `may_replace` says that any may


class Rewrite(NamedTuple):
    outcome: Outcome  # of the launches that are kept
    image: bytes = b""  # the whole new cubin, if the kernel was edited or a launch replaced
    sidecar: Sidecar | None = None  # of that image, with this kernel's bindings alone
    replacer: str = ""  # the pass that made any new launches

    def packed(self) -> bytes:
        sidecar = self.sidecar and sidecar_bytes(self.sidecar).decode()
        head = dataclasses.asdict(self.outcome), sidecar, self.replacer
        return json.dumps(head).encode() + b"\n" + self.image

    @staticmethod
    def unpacked(data: bytes) -> "Rewrite":
        head, _, image = data.partition(b"\n")
        fields, sidecar, replacer = json.loads(head)
        outcome = Outcome(**fields | {"cached": True})
        return Rewrite(outcome, image, sidecar and parse_sidecar(sidecar.encode()), replacer)


class FusionRequest(NamedTuple):
    """Of consecutive launches."""

    cubins: tuple[bytes, ...]  # one for each
    launches: tuple[Launch, ...]
    temporaries: tuple[str, ...]  # the buffers that nothing else can read, so that they may be declared dead


class Fusion(NamedTuple):
    """What became of the launches from `start` to `stop`."""

    start: int
    stop: int
    reason: str  # why they stay apart, or else what there is to note
    edits: str = ""
    image: bytes = b""  # a cubin of the new kernel alone
    sidecar: Sidecar | None = None  # its sources are in several cubins, so it names none
    cached: bool = False

    def packed(self) -> list[object]:
        return [*self[:4], self.image.hex(), self.sidecar and sidecar_bytes(self.sidecar).decode()]

    @staticmethod
    def unpacked(fields: list[Any]) -> "Fusion":
        start, stop, reason, edits, image, sidecar = fields
        sidecar = sidecar and parse_sidecar(sidecar.encode())
        return Fusion(start, stop, reason, edits, bytes.fromhex(image), sidecar, cached=True)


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
            # Reading the policy takes the passes, and so MLIR. Hence that is cached too.
            self._plan: str = self._ask("spell_out")
        except BaseException:
            self.close()
            raise

    def may_replace(self, request: Request) -> bool:
        """Whether the kernel's launches could matter. They cost time to read, and make the cache miss."""
        try:
            return bool(self._has_replacers and self._ask("may_replace", request))
        except ChildError:
            return False

    def submit(self, request: Request) -> Future[Rewrite]:
        """It never fails: whatever stands in the way is a refusal."""
        return self._threads.submit(self._rewrite, request)

    @functools.cached_property
    def fusing(self) -> str:
        """Why `fuse` is among the passes: "by default" or "asked". Empty if it is not."""
        return str(self._ask("fusing"))

    def submit_run(self, request: FusionRequest) -> Future[list[Fusion]]:
        """Like `submit`, for launches that may be fused."""
        return self._threads.submit(self._fuse, request)

    def close(self) -> None:
        """Gives up what is under way."""
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._children.close()

    def _rewrite(self, request: Request) -> Rewrite:
        key = key_of("kernel", self._plan, *_facts(request))
        if entry := self._cache.read(key):
            return Rewrite.unpacked(entry)
        try:
            rewrite: Rewrite = self._children.call("rewrite", request, *self._policy)
        except ChildError as error:
            return Rewrite(Outcome(request.kernel, "refused", str(error)))
        if "internal error" not in rewrite.outcome.reason:  # such as want of memory, which may pass
            self._cache.write(key, rewrite.packed())
        return rewrite

    def _fuse(self, request: FusionRequest) -> list[Fusion]:
        key = key_of("run", self._plan, list(map(digest, request.cubins)), repr(request[1:]))
        if entry := self._cache.read(key):
            return list(map(Fusion.unpacked, json.loads(entry)))
        try:
            fusions: list[Fusion] = self._children.call("fuse", request, *self._policy)
        except ChildError as error:
            return [Fusion(0, len(request.launches), str(error))]
        if not any("internal error" in each.reason for each in fusions):
            self._cache.write(key, json.dumps([each.packed() for each in fusions]).encode())
        return fusions

    @functools.cached_property
    def _has_replacers(self) -> bool:
        return bool(self._ask("has_replacers"))

    def _ask(self, question: str, *requests: Request) -> Any:
        key = key_of(question, *self._policy, *map(_facts, requests))
        if entry := self._cache.read(key):
            return json.loads(entry)
        answer = self._children.call(question, *requests, *self._policy)
        self._cache.write(key, json.dumps(answer).encode())
        return answer


def _facts(request: Request) -> tuple[object, ...]:
    return digest(request.cubin), request.kernel, sorted(request.blocks), sorted(map(repr, request.launches))
