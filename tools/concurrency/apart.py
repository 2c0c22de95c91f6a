"""Work in a child process, so that it can be stopped and its memory measured."""

import multiprocessing
from collections.abc import Callable
from typing import TypeVar

_T = TypeVar("_T")


def within(seconds: float, work: Callable[[], _T], is_fresh: bool = False) -> _T | None:
    """None if it takes longer. A fresh child has nothing imported or cached."""
    with multiprocessing.get_context("spawn" if is_fresh else "fork").Pool(1) as pool:
        try:
            return pool.apply_async(work).get(seconds)
        except multiprocessing.TimeoutError:
            return None
