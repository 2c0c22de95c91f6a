"""The trials of attention, with operands on which a wrong set of keys shows.

Among plain random ones, one key drowns in the rest.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from sass2mlir.contracts.equivalence.replacement.shapes import Case, Storer, packed, small_batch
from sass2mlir.launch.arrays import Array
from sass2mlir.launch.sidecar.model import Place
from sass2mlir.tiles.estimates import Estimate, estimate
from sass2mlir.tiles.generation.attention import Tiling
from sass2mlir.tiles.program import PRODUCT, Attention, Output
from sass2mlir.tiles.reference.attention import reference

_LEAD = 6  # a favoured key outweighs an ordinary one by 2 to this power
_PRODUCTS = 2.0 ** np.arange(-12, 12.5, 0.5)  # their halves' sums stay well within f16
_RAGGED_ROWS, _RAGGED_KEYS, _ODD_DIAGONAL = 37, 19, 45


@dataclass(frozen=True)
class AttentionCase(Case):
    program: Attention
    tiling: Tiling
    blocks: int = 2  # so few that persistent ones loop

    def __str__(self) -> str:
        program = self.program
        return " x ".join(map(str, (*program.batch, f"{program.queries} queries by {program.keys} keys")))

    def expected(self, store: Storer, random: np.random.Generator) -> list[Estimate]:
        program = self.program
        keys = store(program.k, keys_for(program, random))
        queries = store(program.q, queries_for(program, keys, random))
        values = store(program.v, random.standard_normal((*keys.shape[:-1], program.v.columns)))
        return reference(program, queries, keys, values)


def cases_of(program: Attention, tiling: Tiling) -> Iterator[Case]:
    rows, keys, diagonal = tiling.rows, tiling.keys, program.diagonal
    # Several problems and tiles, ragged ends, and enough steps to go round the pipeline.
    queries, seen = 2 * rows + _RAGGED_ROWS, tiling.stages * keys + _RAGGED_KEYS
    yield AttentionCase(
        _resized(program, small_batch(program), queries, seen, None if diagonal is None else _ODD_DIAGONAL),
        tiling,
    )
    # One problem, whose ends and whose mask fall where the launch's own do within a tile.
    queries, seen = _congruent(program.queries, rows), _congruent(program.keys, keys)
    yield AttentionCase(
        _resized(program, (), queries, seen, None if diagonal is None else diagonal % keys), tiling
    )


def _congruent(length: int, step: int) -> int:
    return min(length, 2 * step + (length - 1) % step + 1)


def _resized(
    program: Attention, batch: tuple[int, ...], queries: int, keys: int, diagonal: int | None
) -> Attention:
    """View n lies behind parameter n, and the outputs follow Q, K and V."""
    sized = [(program.q, queries), (program.k, keys), (program.v, keys)]
    sized += ((output.view, queries) for output in program.outputs)
    q, k, v, *stored = (
        packed(replace(view, pointer=Place(n), rows=rows), batch) for n, (view, rows) in enumerate(sized)
    )
    outputs = tuple(Output(view, old.function) for view, old in zip(stored, program.outputs, strict=True))
    return replace(program, batch=batch, q=q, k=k, v=v, diagonal=diagonal, outputs=outputs)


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
