"""From an instruction to its handler. Each family of instructions lists its opcodes in `PREPARERS`."""

from sass2mlir.isa.operation import Operation
from sass2mlir.machine.errors import NoMeaningError
from sass2mlir.machine.hopper import bulk, clusters, pool, syncs, tensors, wgmma
from sass2mlir.machine.instructions import (
    atomics,
    barriers,
    branches,
    collectives,
    convergence,
    copies,
    formulas,
    hints,
    products,
    tiles,
    transfers,
)
from sass2mlir.machine.site import Handler, Preparer, Site

_FAMILIES = (atomics, barriers, branches, collectives, convergence, copies, hints, products, tiles, transfers)
_HOPPER_FAMILIES = (bulk, clusters, pool, syncs, tensors, wgmma)
_PREPARERS: dict[str, Preparer] = {
    opcode: preparer
    for family in (*_FAMILIES, *_HOPPER_FAMILIES)
    for opcode, preparer in family.PREPARERS.items()
}


def is_formula(operation: Operation) -> bool:
    """Whether it is up to `formula_of`."""
    return operation.opcode not in _PREPARERS


def prepare(site: Site) -> Handler:
    """Raises NoMeaningError."""
    if not site.operation.known or site.operation.spare:
        raise NoMeaningError
    effects = site.operation.effects
    if len(effects.writes) != sum(access.width for access in effects.defs):
        raise NoMeaningError("a tuple that runs past the last register")
    return _PREPARERS.get(site.operation.opcode, formulas.prepare)(site)
