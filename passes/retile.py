"""`retile`: recover the tile program that a kernel computes, and generate a Hopper kernel from it."""

from dataclasses import dataclass, fields
from typing import TYPE_CHECKING

from sass2mlir.ir.passes import option
from sass2mlir.ir.replacers import Account, Proposal, Replacer, Substitute
from sass2mlir.kernel.model import Kernel
from sass2mlir.kernel.numerics import ANY_ROUNDING
from sass2mlir.launch.model import Launch

# Every `rewrite` imports this module, so those that load NumPy and z3 wait until they are needed.
if TYPE_CHECKING:
    from sass2mlir.launch.sidecar.model import Source
    from sass2mlir.tiles.generation.wishes import Wishes


@dataclass(frozen=True)
class Retile(Replacer):
    """Recover attention or a GEMM from its instructions, and rebuild it on TMA and wgmma. Needs --launch."""

    name = "retile"
    needs = ANY_ROUNDING
    rows: int = option(0, "of a tile: 64, 128 or 192. The shape decides each option that is left out")
    keys: int = option(0, "of a step of attention: a multiple of 16")
    columns: int = option(0, "of a GEMM's tile: a multiple of 32")
    scheduler: str = option("", "single, static or dynamic; for a GEMM data-parallel, persistent or stream-k")
    reduction: str = option("", "of stream-k: linear, tree, or atomic, which is never chosen unasked")

    def __post_init__(self) -> None:
        if any(getattr(self, field.name) for field in fields(Retile)):
            self.wishes.require_sense()

    @property
    def wishes(self) -> "Wishes":
        from sass2mlir.tiles.generation.wishes import Wishes

        return Wishes(self.rows, self.keys, self.columns, self.scheduler, self.reduction)

    def screen(self, kernel: Kernel) -> str | None:
        opcodes = {instruction.operation.opcode for instruction in kernel.instructions}
        if opcodes & {"HGMMA", "QGMMA"}:
            return "it uses wgmma already"
        return (
            None
            if "HMMA" in opcodes
            else "it is neither attention nor a GEMM on tensor cores: it has no HMMA"
        )

    def explain(self, kernel: Kernel, launch: Launch) -> Account:
        from sass2mlir.ir.tiles.printer import print_program
        from sass2mlir.tiles.recovery import recover

        found = recover(kernel, launch)
        return Account(
            program=print_program(kernel.name, found.program, found.witnesses),
            summary=found.program.summary,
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
        from sass2mlir.tiles.generation import generator_of

        ((_, program, _),) = lower_programs(account.program)
        generator, wishes = generator_of(program), self.wishes
        if not any(wishes) and (loss := generator.expected_loss(program)):
            return Proposal(account, objection=f"a new kernel would be no faster: {loss}")
        tiling = wishes.tiling_for(program)
        launch, workspace = generator.bind(program, tiling)
        domain = tuple(dict.fromkeys((*account.domain, *generator.alignments(program))))
        binding = Binding((source,), domain, (launch,), workspace)
        image = generator.generate(program, tiling).image
        return Proposal(account, Substitute(image, binding, tiling, generator.roundings(program, tiling)))
