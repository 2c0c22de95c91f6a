"""Copies that compute on the way: reductions, which are the atomic operations, and the rounding to tf32."""

import functools

from sass2mlir.isa.meaning import ieee
from sass2mlir.isa.meaning.formula import F32, Formula, Primitive, join, make, number
from sass2mlir.launch.tensor_map import TensorElement
from sass2mlir.machine.errors import NoMeaningError
from sass2mlir.machine.hopper.transfers import Transfer
from sass2mlir.machine.instructions.atomics import atomic_formula, update_in_turns
from sass2mlir.machine.memory import WORD, Cells
from sass2mlir.machine.state import Machine
from sass2mlir.machine.tensor import ENCODINGS
from sass2mlir.machine.threads import Threads

OPERATORS = "ADD MIN MAX INC DEC AND OR XOR"
# A bulk reduction's type, as an atomic instruction spells it.
_ATOMIC_KINDS = {"U64": "64", "F16.RN": "F16x2.RN", "BF16.RN": "BF16x2.RN"}
# What PTX allows a tensor's reduction to do with each type, and that type as a bulk reduction spells it.
_TENSOR_KINDS = {
    TensorElement.U32: ("", OPERATORS),
    TensorElement.I32: ("S32", "ADD MIN MAX AND OR XOR"),
    TensorElement.U64: ("U64", "ADD MIN MAX AND OR XOR"),
    TensorElement.I64: ("S64", "MIN MAX"),
    TensorElement.F16: ("F16.RN", "ADD MIN MAX"),
    TensorElement.BF16: ("BF16.RN", "ADD MIN MAX"),
    TensorElement.F32: ("F32.RN", "ADD"),
    TensorElement.F32_FTZ: ("F32.FTZ.RN", "ADD"),
}


@functools.cache
def reduction(operator: str, *modifiers: str) -> tuple[Transfer, int]:
    """With the bytes that it takes at a time."""
    kind = ".".join(modifiers)
    results = atomic_formula(operator, _ATOMIC_KINDS.get(kind, kind)).results
    words = len(results) // 2  # the others are what an atomic instruction returns
    return functools.partial(_apply, Formula(results[:words]), True), words * WORD


def tensor_reduction(operator: str, element: TensorElement) -> Transfer:
    kind, operators = _TENSOR_KINDS.get(element, ("", ""))
    if operator not in operators.split():
        raise NoMeaningError(f"the reduction {operator} of a tensor of {element}")
    return reduction(operator, kind)[0]


@functools.cache
def tensor_load(element: TensorElement) -> Transfer:
    if element not in (TensorElement.TF32, TensorElement.TF32_FTZ):  # neither flushes
        return Machine.move
    format, padding, _ = ENCODINGS["TF32"]
    rounded = join(ieee.converted(make(Primitive.READ, 32, (), 0), F32, format), number(0, padding))
    return functools.partial(_apply, Formula((rounded,)), False)


def _apply(
    formula: Formula,
    reads_destination: bool,
    machine: Machine,
    thread: Threads,
    source: Cells,
    destination: Cells,
) -> None:
    words = len(formula.results)
    given, target = (
        cells._replace(offsets=cells.offsets.reshape(-1, words)) for cells in (source, destination)
    )
    if given.offsets.size:
        update_in_turns(machine, thread, formula, [target, given] if reads_destination else [given], [target])
