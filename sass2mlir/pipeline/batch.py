"""The batch API: `sass2mlir.rewrite` and `sass2mlir.check`."""

import contextlib
import os
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, cast

from sass2mlir.binary.cubin import Cubin
from sass2mlir.binary.identify import is_cubin
from sass2mlir.errors import BadInputError
from sass2mlir.pipeline.check_results import CheckReport
from sass2mlir.pipeline.checking import block_of, check_selection, parse_contracts
from sass2mlir.pipeline.documents import check_document, rewrite_document
from sass2mlir.pipeline.results import KernelReport, Rewritten
from sass2mlir.pipeline.selection import Selection, choose

if TYPE_CHECKING:
    from sass2mlir.pipeline.registry import Passes

_Path: TypeAlias = str | os.PathLike[str]
_Bytes: TypeAlias = bytes | bytearray | memoryview
_Verdict: TypeAlias = Literal["proved", "violated", "unknown"]
_Status: TypeAlias = Literal["rewritten", "unchanged", "refused"]


@dataclass(frozen=True, slots=True, kw_only=True)
class RewrittenKernel:
    name: str
    member: str | None  # None in a bare cubin
    status: _Status
    refusals: tuple[str, ...]  # one line for each pass that was refused


@dataclass(frozen=True, slots=True, kw_only=True)
class RewriteResult:
    kernels: tuple[RewrittenKernel, ...]
    stopped: bool  # by a refusal under `strict`, so that there is no output
    image: bytes | None = field(repr=False)  # the output, unless it went to a file
    report: dict[str, Any] = field(repr=False)  # as `rewrite --report` writes it
    sidecar: bytes | None = field(default=None, repr=False)  # of `image`, if that needs one


@dataclass(frozen=True, slots=True, kw_only=True)
class CheckedKernel:
    name: str
    member: str | None
    verdict: _Verdict
    reasons: tuple[str, ...]  # one line for each contract that is not proved


@dataclass(frozen=True, slots=True, kw_only=True)
class CheckResult:
    verdict: _Verdict  # the gravest
    kernels: tuple[CheckedKernel, ...]
    report: dict[str, Any] = field(repr=False)  # as `check --json` prints it


def rewrite(
    source: _Path | _Bytes,
    output: _Path | None = None,
    *,
    passes: "Passes | None" = None,
    numerics: str = "exact",
    kernel: str | None = None,
    launch: _Path | None = None,
    strict: bool = False,
    assume_noalias: bool = False,
    max_edits: int | None = None,
    executor: Executor | None = None,
) -> RewriteResult:
    """Rewrite a cubin or a container, as `sass2mlir rewrite` does, whose options these are.

    Without `output`, the new file is the result's `image`, and its `sidecar` belongs beside that.
    Bad input raises `BadInputError`.
    """
    from sass2mlir.pipeline.registry import plan_for
    from sass2mlir.pipeline.rewriting import Work, rewrite_file, rewrite_in_memory

    plan, image, sidecar = plan_for(passes, numerics, assume_noalias, max_edits=max_edits), None, None
    with _chosen(source, kernel, in_memory=output is None) as selection:
        work = Work(selection, plan, executor)
        if output is None:
            result, image = rewrite_in_memory(work, launch=_path(launch), strict=strict)
            if image and (result.bindings or result.blocks):
                sidecar = _sidecar(selection.parts[0].cubin().data, image, result)
        else:
            result = rewrite_file(work, Path(output), launch=_path(launch), strict=strict)
    return _rewrite_result(result, image, sidecar)


def check(
    source: _Path | _Bytes,
    *,
    contracts: str | None = None,
    kernel: str | None = None,
    launch: _Path | None = None,
    block: Sequence[int] | None = None,
    assume_noalias: bool = False,
    vary: str | None = None,
    executor: Executor | None = None,
) -> CheckResult:
    """Hold a cubin or a container to the contracts, as `sass2mlir check` does, whose options these are.

    Bad input raises `BadInputError`.
    """
    names = None if contracts is None else parse_contracts(contracts)
    size = None if block is None else block_of(block)
    with _chosen(source, kernel, in_memory=True) as selection:
        checked = check_selection(
            selection,
            contracts=names,
            launch=_path(launch),
            block=size,
            assume_noalias=assume_noalias,
            vary=vary,
            executor=executor,
        )
    kernels = tuple(map(_checked_kernel, checked.reports))
    return CheckResult(
        verdict=cast(_Verdict, str(checked.outcome)), kernels=kernels, report=check_document(checked)
    )


@contextlib.contextmanager
def _chosen(source: _Path | _Bytes, glob: str | None, *, in_memory: bool) -> Iterator[Selection]:
    """A container is mapped from a file, and a published cubin is bound to one, so their bytes get one."""
    if not isinstance(source, bytes | bytearray | memoryview):
        yield choose(Path(source), glob)
    elif in_memory and is_cubin(data := bytes(source)):
        yield choose(Cubin.parse(data), glob)
    else:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(os.path.realpath(folder), "input")
            path.write_bytes(source)
            try:
                yield choose(path, glob)
            except BadInputError as error:
                raise BadInputError(str(error).replace(str(path), "the input")) from None


def _path(path: _Path | None) -> Path | None:
    return None if path is None else Path(path)


def _sidecar(source: bytes, image: bytes, result: Rewritten) -> bytes:
    from sass2mlir.launch.sidecar.keeping import keeping, replacing
    from sass2mlir.launch.sidecar.writing import sidecar_bytes

    return sidecar_bytes(replacing(keeping(source, image, result.numerics, result.blocks), result.bindings))


def _rewrite_result(result: Rewritten, image: bytes | None, sidecar: bytes | None) -> RewriteResult:
    kernels = tuple(map(_rewritten_kernel, result.reports))
    stopped = image is None and not result.written
    return RewriteResult(
        kernels=kernels, stopped=stopped, image=image, report=rewrite_document(result), sidecar=sidecar
    )


def _rewritten_kernel(report: KernelReport) -> RewrittenKernel:
    refusals = tuple(f"{step.name}: {step.refusal.reason}" for step in report.passes if step.refusal)
    status = cast(_Status, str(report.status))
    return RewrittenKernel(name=report.name, member=report.member, status=status, refusals=refusals)


def _checked_kernel(report: CheckReport) -> CheckedKernel:
    reasons = tuple(each.headline for each in report.findings if each.verdict.outcome != "proved")
    outcome = cast(_Verdict, str(report.outcome))
    return CheckedKernel(name=report.name, member=report.member, verdict=outcome, reasons=reasons)
