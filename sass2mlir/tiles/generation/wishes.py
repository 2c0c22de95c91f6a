"""The options of a tiling that a user has given."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import NamedTuple

from sass2mlir.errors import BadInputError, RefusalError
from sass2mlir.tiles.generation import AnyTiling, attention, gemm, generator_of
from sass2mlir.tiles.generation.attention.admission import require_keys
from sass2mlir.tiles.generation.crew import require_rows
from sass2mlir.tiles.generation.gemm.admission import require_columns
from sass2mlir.tiles.program import Gemm, Program


class Wishes(NamedTuple):
    rows: int = 0
    keys: int = 0
    columns: int = 0
    scheduler: str = ""
    reduction: str = ""

    def require_sense(self) -> None:
        """Raises BadInputError for what no program could meet."""
        for require, size in (
            (require_rows, self.rows),
            (require_keys, self.keys),
            (require_columns, self.columns),
        ):
            if size:
                require(size)
        schedulers, reductions = (*attention.Scheduler, *gemm.Scheduler), tuple(gemm.Reduction)
        for name, word, choices in (
            ("scheduler", self.scheduler, schedulers),
            ("reduction", self.reduction, reductions),
        ):
            if word and word not in choices:
                raise BadInputError(f"the {name} is one of {', '.join(choices)}, not '{word}'")
        if self.reduction and self.scheduler not in ("", gemm.Scheduler.STREAM_K):
            raise BadInputError(f"only the scheduler {gemm.Scheduler.STREAM_K} has a reduction")

    def tiling_for(self, program: Program) -> AnyTiling:
        """The most promising that ptxas builds."""
        refusals = []
        for tiling in self._ranked(program):
            try:
                generator_of(program).generate(program, tiling)
            except RefusalError as refusal:
                refusals.append(refusal)
            else:
                return tiling
        raise refusals[-1]

    def completions(self, program: Program) -> list["Wishes"]:
        """Each leaves no choice. The most promising comes first."""
        tilings = map(asdict, self._ranked(program))
        return [Wishes(**{name: each[name] for name in self._fields if each.get(name)}) for each in tilings]

    def _ranked(self, program: Program) -> Sequence[AnyTiling]:
        if isinstance(program, Gemm):
            if self.keys or self.scheduler in list(attention.Scheduler):
                raise RefusalError("it is a GEMM, and the options are for attention")
            schedule = gemm.Scheduler(self.scheduler) if self.scheduler else None
            reduction = gemm.Reduction(self.reduction) if self.reduction else None
            return gemm.ranked_tilings(program, self.rows, self.columns, schedule, reduction)
        if self.columns or self.reduction or self.scheduler in list(gemm.Scheduler):
            raise RefusalError("it is attention, and the options are for a GEMM")
        scheduler = attention.Scheduler(self.scheduler) if self.scheduler else None
        return attention.ranked_tilings(program, self.rows, self.keys, scheduler)
