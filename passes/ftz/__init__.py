"""Flushing to zero: the scaling that ptxas wraps around a special function goes, leaving a bare MUFU."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from sass2mlir.ir.passes import Pass, PassResult
from sass2mlir.kernel.numerics import Grant

if TYPE_CHECKING:
    from sass2mlir.ir.routine import Routine


@dataclass(frozen=True)
class Ftz(Pass):
    """Remove the subnormal scaling around MUFU.EX2, LG2, RCP, RSQ and SQRT, and then dead code."""

    name = "ftz"
    needs = Grant.FTZ

    def run(self, routine: "Routine") -> PassResult:
        from sass2mlir.passes.ftz.unwrapping import unwrap  # listing the passes must not load MLIR

        return unwrap(routine)
