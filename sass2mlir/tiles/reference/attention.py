"""Attention's tolerance is a forward error bound for f32 arithmetic in any order, with no fitted constant."""

import math

import numpy as np

from sass2mlir.isa.meaning.formula import F32
from sass2mlir.launch.arrays import Array
from sass2mlir.tiles.estimates import Estimate, estimate, rounding_error
from sass2mlir.tiles.program import MASS, PRODUCT, TOP, TOTAL, Attention
from sass2mlir.tiles.reference.memory import FORMAT_OF

_ULP = 2.0**-F32.fraction


def reference(program: Attention, q: Array, k: Array, v: Array) -> list[Estimate]:
    """Each output, given the operands' values as `matrices` shapes them."""
    q, k, v = (each.astype(np.float64) for each in (q, k, v))
    product = Estimate(q @ k.mT, np.abs(q) @ np.abs(k).mT * program.q.columns * _ULP / 2)
    score, is_seen = estimate(program.score, {PRODUCT: product}), _seen(program)
    top = Estimate(_highest(score.value, is_seen), _highest(score.error, is_seen))
    weights = np.exp2(np.where(is_seen, program.rate * (score.value - top.value), -np.inf))
    # The score and the maximum may each be scaled and rounded before they meet.
    exponent_error = score.error + top.error + 2 * _ULP * (np.abs(score.value) + np.abs(top.value))
    # One rounding for each key covers the sums, the exponential and the rescalings between tiles.
    growth = np.expm1(math.log(2) * program.rate * np.where(is_seen, exponent_error, 0))
    errors = weights * (growth + (program.keys + 8) * _ULP)
    rounded_errors = errors + is_seen * rounding_error(weights + errors, FORMAT_OF[program.v.element])
    leaves = {
        TOP: top,
        MASS: Estimate(weights.sum(-1, keepdims=True), errors.sum(-1, keepdims=True)),
        TOTAL: Estimate(weights @ v, rounded_errors @ np.abs(v)),
    }
    return [estimate(each.function, leaves, FORMAT_OF[each.view.element]) for each in program.outputs]


def _seen(program: Attention) -> Array:
    reach = program.keys if program.diagonal is None else program.diagonal
    return np.tri(program.queries, program.keys, reach, dtype=bool)


def _highest(values: Array, is_seen: Array) -> Array:
    highest: Array = np.where(is_seen, values, -np.inf).max(-1, keepdims=True)
    return highest
