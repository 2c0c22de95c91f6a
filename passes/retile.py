"""`retile`: recover the tile program that a kernel computes, and generate a Hopper kernel from it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from sass2mlir.errors import BadInputError
from sass2mlir.ir.passes import option
from sass2mlir.ir.replacers import Account, Proposal, Replacer, Substitute
from sass2mlir.kernel.model import Kernel
from sass2mlir.kernel.numerics import ANY_ROUNDING
from sass2mlir.launch.model import Launch

# Every `rewrite` imports this module, so those that load NumPy and z3 wait until they are needed.
if TYPE_CHECKING:
    from sass2mlir.launch.sidecar.model import Source
    from sass2mlir.tiles.program import Attention

_ROUNDINGS = (
    "reassociate: the products and the sums of weights accumulate in another order",
    "reassociate: weights are rounded, and totals rescaled, against a maximum that advances at other keys",
    "reassociate: any scale of Q or K applies to their product, and is not rounded to their type",
    "contract: an exponent is one fused multiply-add",
    "ftz: an exponential below 2**-126 is zero",
)


@dataclass(frozen=True)
class Retile(Replacer):
    """Recover attention from its instructions, and rebuild it with TMA and wgmma. Needs --launch."""

    name = "retile"
    needs = ANY_ROUNDING
    rows: int = option(0, "the queries of a tile: 64, 128 or 192. With 0, the shape decides")
    keys: int = option(0, "the keys of a step, a multiple of 16. With 0, the shape decides")
    scheduler: str = option("", "single, static or dynamic. Without one, the shape decides")

    def __post_init__(self) -> None:
        if self._is_told:
            from sass2mlir.tiles.generation.admission import require_options
            from sass2mlir.tiles.generation.tiling import KEYS, ROWS, Scheduler

            require_options(self.rows or ROWS[0], self.keys or KEYS[0])
            if self.scheduler and self.scheduler not in list(Scheduler):
                raise BadInputError(f"the scheduler is one of {', '.join(Scheduler)}, not '{self.scheduler}'")

    @property
    def _is_told(self) -> bool:
        return bool(self.rows or self.keys or self.scheduler)

    def screen(self, kernel: Kernel) -> str | None:
        operations = [instruction.operation for instruction in kernel.instructions]
        if any(each.opcode == "HGMMA" for each in operations):
            return "it uses wgmma already"
        if not any(each.opcode == "HMMA" for each in operations):
            return "it is not attention on tensor cores: it has no HMMA"
        if not any(each.opcode == "MUFU" and "EX2" in each.modifiers for each in operations):
            return "it is not attention: it has no exponential"
        return None

    def explain(self, kernel: Kernel, launch: Launch) -> Account:
        from sass2mlir.ir.tiles.printer import print_program
        from sass2mlir.tiles.recovery import recover

        found = recover(kernel, launch)
        return Account(
            program=print_program(kernel.name, found.program, found.witnesses),
            summary=_summary(found.program),
            domain=found.domain,
            method=found.method,
            assumptions=found.assumptions,
            witnesses=dict(found.witnesses),
            inert=found.inert,
            unreached=found.unreached,
        )

    def propose(self, source: "Source", account: Account) -> Proposal:
        from sass2mlir.ir.tiles.lower import lower_programs
        from sass2mlir.launch.sidecar.model import Binding
        from sass2mlir.tiles import generation

        ((_, program, _),) = lower_programs(account.program)
        if not self._is_told and (loss := generation.expected_loss(program)):
            return Proposal(account, objection=f"a new kernel would be no faster: {loss}")
        scheduler = generation.Scheduler(self.scheduler) if self.scheduler else None
        tiling = generation.choose_tiling(program, self.rows, self.keys, scheduler)
        launch, workspace = generation.bind(program, tiling)
        domain = tuple(dict.fromkeys((*account.domain, *generation.alignments(program))))
        binding = Binding((source,), domain, (launch,), workspace)
        image = generation.generate(program, tiling).image
        return Proposal(account, Substitute(image, binding, tiling, _ROUNDINGS))


def _summary(program: "Attention") -> str:
    batch = f"{' x '.join(map(str, program.batch))} problems of " * bool(program.batch)
    mask = "no mask" if program.diagonal is None else f"key <= query + {program.diagonal}"
    return (
        f"attention, in {batch}{program.queries} queries by {program.keys} keys, "
        f"depth {program.q.columns}, {program.q.element}, {mask}"
    )
