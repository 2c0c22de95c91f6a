"""Operands on which a wrong set of keys shows. Among plain random ones, one key drowns in the rest."""

import numpy as np

from sass2mlir.launch.arrays import Array
from sass2mlir.tiles.estimates import Estimate, estimate
from sass2mlir.tiles.program import PRODUCT, Attention

_LEAD = 6  # a favoured key outweighs an ordinary one by 2 to this power
_PRODUCTS = 2.0 ** np.arange(-12, 12.5, 0.5)  # their halves' sums stay well within f16


def keys_for(program: Attention, random: np.random.Generator) -> Array:
    """All have 1 in their first column, through which a query can lower all its scores."""
    keys = random.standard_normal((*program.batch, program.keys, program.k.columns))
    keys[..., 0] = 1
    return keys


def queries_for(program: Attention, keys: Array, random: np.random.Generator) -> Array:
    """Most favour one key at random, the last that they see, and above all the first that they must not.

    Half have only negative products, which a key beyond the end, read as zeros, would outweigh.
    """
    shape, depth = (*program.batch, program.queries, 1), program.q.columns
    reach = program.keys if program.diagonal is None else program.diagonal
    last = np.broadcast_to(np.minimum(np.arange(program.queries) + reach, program.keys - 1)[:, None], shape)

    def key(index: Array) -> Array:
        return np.take_along_axis(keys, np.minimum(index, program.keys - 1), axis=-2)

    favoured = key(random.integers(last + 1)) + key(last) + 1.5 * key(last + 1) * (last + 1 < program.keys)
    queries: Array = np.where(random.random(shape) < 0.75, favoured, random.standard_normal(favoured.shape))
    queries /= depth
    queries[..., :1] = -2.5 * (random.random(shape) < 0.5)
    queries *= _leading_product(program)
    return queries


def _leading_product(program: Attention) -> float:
    """The least, of either sign, that gives a key its lead, or as much of it as the score allows."""
    products = np.concatenate([[0], np.stack([_PRODUCTS, -_PRODUCTS], axis=1).ravel()])
    scores = estimate(program.score, {PRODUCT: Estimate(products, np.zeros(1))}).value
    leads = np.nan_to_num(program.rate * (scores - scores[0]))
    return float(products[np.argmax(leads >= min(_LEAD, 0.75 * leads.max()))]) or 1.0
