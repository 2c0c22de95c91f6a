"""How well the bytes that are written cover those that are read. proofs/ runs these on z3's truths too."""

from collections.abc import Callable, Sequence
from enum import StrEnum
from typing import Any, NamedTuple, TypeAlias

import numpy as np

Truths: TypeAlias = Any  # an array with one truth for each byte


class Grade(StrEnum):
    STRICT = "STRICT"  # each byte that is read has been written. Only this authorizes anything
    SLACK = "SLACK"  # each lies between two that have
    CLAMP = "CLAMP"  # each would, if its address were clamped to that range
    NONE = "NONE"  # nothing has been written


class Logic(NamedTuple):
    """Scans over truths."""

    all: Callable[[Truths], Any] = np.all
    any_so_far: Callable[[Truths], Truths] = np.logical_or.accumulate


def is_strict(read: Truths, written: Truths, logic: Logic = Logic()) -> Any:  # noqa: B008
    return logic.all(~read | written)


def is_slack(read: Truths, written: Truths, logic: Logic = Logic()) -> Any:  # noqa: B008
    return is_strict(read, logic.any_so_far(written) & logic.any_so_far(written[::-1])[::-1], logic)


def grade_of(places: Sequence[int] | Truths, written: Truths) -> Grade:
    """Of a read of these bytes, which may lie anywhere."""
    if not written.any():
        return Grade.NONE
    read = np.isin(np.arange(len(written)), places)
    if read.sum() < len(np.unique(places)) or not is_slack(read, written):
        return Grade.CLAMP
    return Grade.STRICT if is_strict(read, written) else Grade.SLACK
