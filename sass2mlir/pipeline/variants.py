"""The variants that `retile` could launch in a kernel's place, each through the whole transaction."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from sass2mlir.binary.cubin import Cubin
from sass2mlir.errors import RefusalError
from sass2mlir.ir.replacers import Account, Proposal
from sass2mlir.kernel.numerics import Numerics
from sass2mlir.launch.model import Launch
from sass2mlir.launch.sidecar.keeping import keeping, replacing
from sass2mlir.launch.sidecar.model import Sidecar, Source
from sass2mlir.passes.retile import Retile
from sass2mlir.pipeline.proposing import Offer, admit, decoded_source
from sass2mlir.pipeline.rewriting import Work, rewrite_cubin
from sass2mlir.pipeline.selection import choose
from sass2mlir.pipeline.transaction import Plan
from sass2mlir.tiles.recovery import recover


class Variant(NamedTuple):
    step: Retile  # with every option given
    image: bytes = b""
    sidecar: Sidecar | None = None
    refusal: str = ""

    @property
    def passes(self) -> str:
        options = (f"{name}={value}" for name, value in self.step.wishes._asdict().items() if value)
        return f"{self.step.name}{{{' '.join(options)}}}"


class Field:
    """Those of one launch. Raises RefusalError if the launch has none."""

    def __init__(self, cubin: Cubin, launch: Launch, step: Retile, numerics: Numerics) -> None:
        self._cubin, self._launch, self._numerics = cubin, launch, numerics
        kernel = decoded_source(next(each for each in cubin.functions if each.name == launch.kernel))
        if reason := step.screen(kernel):
            raise RefusalError(reason)
        admit(kernel, launch)
        self.account = step.explain(kernel, launch)
        self._wishes = step.wishes.completions(recover(kernel, launch).program)

    def __iter__(self) -> Iterator[Variant]:
        """The most promising first."""
        cubin, launch = self._cubin, self._launch
        for step in (Retile(*each) for each in self._wishes):
            work = Work(choose(cubin).only([launch.kernel]), Plan((step,), self._numerics))
            result, image = rewrite_cubin(work, {}, Offer((launch,)))
            if result.bindings:
                yield Variant(
                    step, image, replacing(keeping(cubin.data, image, self._numerics), result.bindings)
                )
            else:
                yield Variant(step, refusal=result.reports[0].passes[0].reason)


@dataclasses.dataclass(frozen=True)
class Measured(Retile):
    """Takes for each program, by its text, the variant that was fastest."""

    winners: Mapping[str, Retile] = dataclasses.field(default_factory=dict)

    def propose(self, source: Source, account: Account) -> Proposal:
        if winner := self.winners.get(account.program):
            return winner.propose(source, account)
        return Proposal(account, objection="no variant was measured to be faster")
