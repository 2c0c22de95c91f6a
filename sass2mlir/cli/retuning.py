"""`sass2mlir tune --passes retile`: measure the variants of each launch, and publish the fastest."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from time import monotonic
from typing import Any, NamedTuple

from sass2mlir.binary.cubin import Cubin
from sass2mlir.errors import BadInputError, RefusalError
from sass2mlir.launch.anonymous import distinct
from sass2mlir.launch.model import Launch
from sass2mlir.launch.sidecar.publishing import Publication
from sass2mlir.passes.retile import Retile
from sass2mlir.pipeline.names import printable
from sass2mlir.pipeline.proposing import Offer, beyond_the_policy
from sass2mlir.pipeline.registry import plan_for
from sass2mlir.pipeline.rewriting import Work, rewrite_cubin
from sass2mlir.pipeline.selection import choose
from sass2mlir.pipeline.tables import rewrite_table
from sass2mlir.pipeline.transaction import Plan
from sass2mlir.pipeline.variants import Field, Measured
from sass2mlir.runtime.isolation import require_gpu
from sass2mlir.runtime.program import Program, make_program
from sass2mlir.tuning.race import race
from sass2mlir.tuning.report import REPORT_VERSION


class Limits(NamedTuple):
    candidates: int  # for a launch
    deadline: float  # after which each launch gets just one
    tolerance: float
    timeout: float


class Retuning:
    def __init__(self, program: Program, passes: str, numerics: str, limits: Limits) -> None:
        plan = plan_for(passes, numerics)
        step, *others = plan.passes or [None]
        if others or plan.fusion or plan.timers or not isinstance(step, Retile):
            raise BadInputError("tune searches for the other passes itself, so --passes takes only retile")
        if reason := beyond_the_policy(step, plan.numerics):
            raise BadInputError(f"{step.name} {reason}")
        self._cubin, self._launches = Cubin.parse(program.image), distinct(program.launches)
        self._step, self._numerics, self._limits = step, plan.numerics, limits
        self._winners: dict[str, Retile] = {}
        self.report: dict[str, Any] = {
            "version": REPORT_VERSION,
            "numerics": sorted(plan.numerics),
            "launches": [],
        }

    def run(self, source: Path, output: Path) -> Iterator[str]:
        """Gives the lines for a person as they come."""
        publication = Publication(source, self._cubin.data, output)
        launches = publication.replaceable(self._launches)
        require_gpu()
        for launch in launches:
            entry: dict[str, Any] = {"kernel": launch.kernel, "grid": list(launch.grid), "passes": None}
            self.report["launches"].append(entry)
            yield f"{printable(launch.kernel)}, for the grid {list(launch.grid)}:"
            try:
                yield from self._measure(launch, entry)
            except RefusalError as refusal:
                entry["reason"] = str(refusal)
                yield f"    refused: {refusal}"
        kernels = choose(self._cubin).only({launch.kernel for launch in launches})
        work = Work(kernels, Plan((Measured(winners=self._winners),), self._numerics))
        result, image = rewrite_cubin(work, {}, Offer(launches))
        beside = publication.finish(image, self._numerics, result.blocks, result.bindings)
        yield from (*rewrite_table(result.reports), *(f"wrote {path}" for path in (output, beside) if path))

    def _measure(self, launch: Launch, entry: dict[str, Any]) -> Iterator[str]:
        field, limits, variants = Field(self._cubin, launch, self._step, self._numerics), self._limits, {}
        for variant in itertools.islice(field, limits.candidates):
            variants[variant.passes] = variant
            if variant.sidecar and monotonic() > limits.deadline:
                break
        rivals = [
            make_program(name, each.image, [launch], each.sidecar)
            for name, each in variants.items()
            if each.sidecar
        ]
        result = race(
            make_program("the source", self._cubin.data, [launch]), rivals, limits.tolerance, limits.timeout
        )
        refusals = {name: each.refusal for name, each in variants.items() if each.refusal}
        for name, error in result.errors.items():
            refusals[name] = f"its outputs differ from the source's{f' by {error:.2g}' if error else ''}"
        if result.winner:
            self._winners[field.account.program] = variants[result.winner].step
        self.report["gpu"] = result.gpu
        entry["passes"] = result.winner
        entry["ranking"] = [{"passes": name, "speedup": each} for name, each in result.speedups.items()]
        entry["refusals"] = [{"passes": name, "reason": each} for name, each in refusals.items()]
        yield from (f"    {each:7.3f}x  {name}" for name, each in result.speedups.items())
        yield from (f"     refused  {name}: {reason}" for name, reason in refusals.items())
