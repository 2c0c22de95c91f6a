"""One cubin in memory through the passes, for callers that hold its bytes."""

from collections.abc import Collection, Iterable
from concurrent.futures import Executor
from typing import NamedTuple

from sass2mlir.binary.cubin import Cubin
from sass2mlir.errors import BadInputError
from sass2mlir.launch.model import Blocks, Launch
from sass2mlir.launch.sidecar.model import Binding
from sass2mlir.pipeline.documents import Document, rewrite_document
from sass2mlir.pipeline.proposing import NO_LAUNCH, Offer
from sass2mlir.pipeline.registry import plan_for
from sass2mlir.pipeline.results import KernelReport
from sass2mlir.pipeline.rewriting import Work, rewrite_cubin
from sass2mlir.pipeline.selection import choose


class RewrittenImage(NamedTuple):
    image: bytes  # the whole cubin, in which a refused kernel keeps its bytes
    reports: tuple[KernelReport, ...]  # of the chosen kernels, in the cubin's order
    document: Document  # as `rewrite --report` writes it
    blocks: Blocks  # of the kernels whose proofs hold only for certain block sizes
    bindings: tuple[Binding, ...]  # of the launches that were replaced


def rewrite_image(
    image: bytes,
    *,
    passes: str | None = None,
    numerics: str = "exact",
    kernels: Collection[str] | None = None,
    blocks: Blocks | None = None,
    launches: Iterable[Launch] | None = None,
    executor: Executor | None = None,
) -> RewrittenImage:
    """`passes` and `numerics` are spelled as on the command line. `kernels` are exact names."""
    plan, selection = plan_for(passes, numerics), choose(Cubin.parse(image))
    if kernels is not None:
        selection = selection.only(kernels)
        if missing := set(kernels) - {choice.name for choice in selection.choices}:
            raise BadInputError(f"the cubin has no kernel named {min(missing)}")
    offer = NO_LAUNCH if launches is None else Offer(tuple(launches))
    result, rewritten = rewrite_cubin(Work(selection, plan, executor), blocks or {}, offer)
    return RewrittenImage(rewritten, result.reports, rewrite_document(result), result.blocks, result.bindings)
