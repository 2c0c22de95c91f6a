"""The memory that a program's views must not share, if its work is to be done in any order."""

from sass2mlir.launch.sidecar.model import Disjoint
from sass2mlir.tiles.program import Attention


def separations(program: Attention) -> tuple[Disjoint, ...]:
    """Each output lies apart from the operands and from the other outputs. Operands may overlap."""
    operands = [view.region(program.batch) for view in (program.q, program.k, program.v)]
    outputs = [output.view.region(program.batch) for output in program.outputs]
    return tuple(
        Disjoint(other, output) for n, output in enumerate(outputs) for other in (*operands, *outputs[:n])
    )
