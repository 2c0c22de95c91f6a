"""A formula becomes a list of NumPy steps. What depends on no register is done once, beforehand."""

import functools
from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any, Protocol, TypeAlias

import numpy as np

from sass2mlir.isa.meaning.formula import Expr, Formula, Primitive, nodes
from sass2mlir.machine.lanes.steps import FLOAT_STEPS, step_of
from sass2mlir.machine.lanes.storage import Array, storage


class Environment(Protocol):
    def constant(self, bank: int, addresses: Array, size: int) -> Array:
        """So many bytes at each address, as uint64. There may be one address for all lanes."""

    def special(self, name: str) -> Array: ...


Compiled: TypeAlias = Callable[[Sequence[Array], Sequence[Array], Environment], Sequence[Array]]
_READS, _OLDS, _ENVIRONMENT = range(3)  # the first slots; each node then has one


@functools.lru_cache(maxsize=1 << 14)
def compile_formula(formula: Formula) -> Compiled:
    """A function from the values of `effects.reads` and the old ones of `effects.writes` to the new ones.

    All are uint32 arrays. The results are new arrays as long as the old values; a read may have one element.
    """
    ordered = nodes(formula.results)
    slots = {node: slot for slot, node in enumerate(ordered, _ENVIRONMENT + 1)}
    known: list[Any] = [None] * (_ENVIRONMENT + 1 + len(ordered))
    steps = []
    for node in ordered:
        arguments = [slots[argument] for argument in node.arguments]
        step, given = _leaf(node) or (step_of(node), [])
        if given or any(known[slot] is None for slot in arguments):
            steps.append((slots[node], step, given + arguments))
        else:
            with np.errstate(all="ignore"):
                known[slots[node]] = step(*[known[slot] for slot in arguments])
    result_slots = [slots[result] for result in formula.results]

    def run(reads: Sequence[Array], olds: Sequence[Array], environment: Environment) -> list[Array]:
        values = known.copy()
        values[: _ENVIRONMENT + 1] = reads, olds, environment
        fetch = values.__getitem__
        for slot, step, arguments in steps:
            values[slot] = step(*map(fetch, arguments))
        results = []
        for slot in result_slots:
            result = np.empty(len(olds[0]), np.uint32)
            result[:] = values[slot]
            results.append(result)
        return results

    has_floats = any(node.primitive in FLOAT_STEPS for node in ordered)
    return np.errstate(all="ignore")(run) if has_floats else run


def _leaf(node: Expr) -> tuple[Callable[..., Array], list[int]] | None:
    """A step that takes something from outside the formula, with the slot of that."""
    detail, kind, size = node.detail, storage(node.width), node.width // 8
    match node.primitive:
        case Primitive.READ | Primitive.OLD:
            slot = _READS if node.primitive is Primitive.READ else _OLDS
            return (lambda held: held[detail].astype(kind)) if node.width == 1 else itemgetter(detail), [slot]
        case Primitive.CONSTANT:
            return lambda outside, at: outside.constant(detail, at, size).astype(kind), [_ENVIRONMENT]
        case Primitive.SPECIAL:
            return lambda outside: outside.special(detail).astype(kind), [_ENVIRONMENT]
    return None
