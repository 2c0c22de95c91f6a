"""What a recovery establishes."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

from sass2mlir.launch.sidecar.model import Condition
from sass2mlir.tiles.program import Program


class Step(StrEnum):
    """The operations of the program, of which the source's instructions are the witnesses."""

    QUERIES = "queries"  # an operand's addresses, and its way into the tensor cores
    KEYS = "keys"
    VALUES = "values"
    A = "a"
    B = "b"
    INPUTS = "inputs"
    PRODUCT = "product"
    SCORE = "score"
    MASK = "mask"
    TOP = "top"
    WEIGHTS = "weights"
    RESCALE = "rescale"
    MASS = "mass"
    ROUND = "round"
    TOTAL = "total"
    OUTPUT = "output"
    ITERATION = "iteration"  # branches, barriers and waits, with what decides them


@dataclass(frozen=True, slots=True)
class Recovery:
    program: Program
    domain: tuple[Condition, ...]  # the launches of the source that compute the program
    method: str  # how that was established, in a sentence
    assumptions: tuple[str, ...]  # on the data, which no sidecar can bind
    witnesses: Mapping[Step, tuple[int, ...]]  # offsets; an instruction may serve several steps
    inert: tuple[int, ...]  # executed, and no output depends on them
    unreached: tuple[int, ...]  # executed by no thread within the domain
