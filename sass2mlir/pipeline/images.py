"""One cubin in memory through the passes, for callers that hold its bytes."""

import functools
from collections.abc import Collection
from concurrent.futures import Executor
from typing import NamedTuple

from sass2mlir.binary.cubin import Cubin
from sass2mlir.errors import BadInputError
from sass2mlir.pipeline.documents import Document, rewrite_document
from sass2mlir.pipeline.files import Blocks, assemble
from sass2mlir.pipeline.registry import plan_for
from sass2mlir.pipeline.results import KernelReport
from sass2mlir.pipeline.transaction import rewrite_kernel


class RewrittenImage(NamedTuple):
    image: bytes  # the whole cubin, in which a refused kernel keeps its bytes
    reports: tuple[KernelReport, ...]  # of the chosen kernels, in the cubin's order
    document: Document  # as `rewrite --report` writes it


def rewrite_image(
    image: bytes,
    *,
    passes: str | None = None,
    numerics: str = "exact",
    kernels: Collection[str] | None = None,
    blocks: Blocks | None = None,
    executor: Executor | None = None,
) -> RewrittenImage:
    """`passes` and `numerics` are spelled as on the command line. `kernels` are exact names."""
    plan, cubin = plan_for(passes, numerics), Cubin.parse(image)
    functions = [function for function in cubin.functions if kernels is None or function.name in kernels]
    if missing := set(kernels or ()) - {function.name for function in functions}:
        raise BadInputError(f"the cubin has no kernel named {min(missing)}")
    sizes = [(blocks or {}).get(function.name, ()) for function in functions]
    reports = tuple(
        (executor.map if executor else map)(functools.partial(rewrite_kernel, plan), functions, sizes)
    )
    accepted = assemble(cubin, (report.function for report in reports))
    return RewrittenImage(accepted, reports, rewrite_document(reports, plan.numerics))
