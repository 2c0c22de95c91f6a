"""MUFU's functions, rounded from float64, and how far from that an H100 may be."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sass2mlir.isa.meaning.formula import F16, F32, Format, Rounding
from sass2mlir.machine.lanes.floats import flush
from sass2mlir.machine.lanes.rounding import narrow, widen
from sass2mlir.machine.lanes.storage import Array

_STEPS_PER_TURN = 2.0**25  # the hardware holds an angle in fixed point


class Bound(NamedTuple):
    """A result may be off by either."""

    ulps: int
    absolute: float = 0


_BOUNDS = {
    "COS": Bound(0, 2.0**-21),
    "SIN": Bound(0, 2.0**-21),
    "EX2": Bound(2),
    "LG2": Bound(2, 2.0**-22),
    "TANH": Bound(160),
}


def bound_of(name: str, format: Format) -> Bound:
    return _BOUNDS.get(name, Bound(1)) if format == F32 else Bound(1)


def _sine(turns: Array, lead: float) -> Array:
    phase = np.fmod(np.trunc(np.fmod(np.abs(turns), 1) * _STEPS_PER_TURN) / _STEPS_PER_TURN + lead, 1)
    height = np.sin(2 * np.pi * (0.25 - np.abs(np.fmod(phase, 0.5) - 0.25)))
    return np.where(phase < 0.5, height, -height)


_FUNCTIONS: dict[str, Callable[[Array], Array]] = {
    "COS": lambda turns: _sine(turns, lead=0.25),
    "SIN": lambda turns: _sine(turns, lead=0) * np.copysign(1, turns),
    "EX2": np.exp2,
    "LG2": np.log2,
    "RCP": np.reciprocal,
    "RSQ": lambda a: 1 / np.sqrt(a),
    "SQRT": np.sqrt,
    "TANH": np.tanh,
}


def approximate(a: Array, name: str, format: Format) -> Array:
    flushes = name != "TANH" and format != F16
    value = _FUNCTIONS[name](widen(flush(a, format) if flushes else a, format))
    if format == F32:
        bits = narrow(value, format)
    else:
        # A narrow result is cut from a wider one, whose own rounding adds about a sixteenth of an ulp.
        value *= 1 if (name, format) == ("EX2", F16) else 1 + 2.0 ** -(format.fraction + 4.5)
        overflows = np.abs(value) / 2 >= 2.0**format.bias
        bits = narrow(np.where(overflows, value * np.inf, value), format, Rounding.RZ)
    return flush(bits, format) if flushes else bits
