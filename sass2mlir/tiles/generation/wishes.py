"""The options of a tiling that a user has given."""

from typing import NamedTuple

from sass2mlir.errors import BadInputError, RefusalError
from sass2mlir.tiles.generation import AnyTiling, attention, gemm
from sass2mlir.tiles.generation.attention.admission import require_keys
from sass2mlir.tiles.generation.crew import require_rows
from sass2mlir.tiles.generation.gemm.admission import require_columns
from sass2mlir.tiles.program import Attention, Gemm, Program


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
        return self._of_gemm(program) if isinstance(program, Gemm) else self._of_attention(program)

    def _of_attention(self, program: Attention) -> attention.Tiling:
        if self.columns or self.reduction or self.scheduler in list(gemm.Scheduler):
            raise RefusalError("it is attention, and the options are for a GEMM")
        scheduler = attention.Scheduler(self.scheduler) if self.scheduler else None
        return attention.choose_tiling(program, self.rows, self.keys, scheduler)

    def _of_gemm(self, program: Gemm) -> gemm.Tiling:
        if self.keys or self.scheduler in list(attention.Scheduler):
            raise RefusalError("it is a GEMM, and the options are for attention")
        scheduler = gemm.Scheduler(self.scheduler) if self.scheduler else None
        reduction = gemm.Reduction(self.reduction) if self.reduction else None
        return gemm.choose_tiling(program, self.rows, self.columns, scheduler, reduction)
