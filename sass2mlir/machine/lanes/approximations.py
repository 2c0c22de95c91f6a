"""MUFU's functions, rounded from float64."""

from collections.abc import Callable

import numpy as np

from sass2mlir.isa.meaning.formula import F16, Format
from sass2mlir.machine.lanes.floats import flush
from sass2mlir.machine.lanes.rounding import narrow, widen
from sass2mlir.machine.lanes.storage import Array

_FUNCTIONS: dict[str, Callable[[Array], Array]] = {
    "COS": lambda turns: np.cos(2 * np.pi * np.fmod(turns, 1)),
    "SIN": lambda turns: np.sin(2 * np.pi * np.fmod(turns, 1)),
    "EX2": np.exp2,
    "LG2": np.log2,
    "RCP": np.reciprocal,
    "RSQ": lambda a: 1 / np.sqrt(a),
    "SQRT": np.sqrt,
    "TANH": np.tanh,
}


def approximate(a: Array, name: str, format: Format) -> Array:
    if name == "TANH" or format == F16:
        return narrow(_FUNCTIONS[name](widen(a, format)), format)
    return flush(narrow(_FUNCTIONS[name](widen(flush(a, format), format)), format), format)
