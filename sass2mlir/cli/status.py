"""Exit statuses."""

from collections.abc import Iterable
from enum import IntEnum


class ExitStatus(IntEnum):
    DONE = 0
    VIOLATED = 1
    BAD_INPUT = 2
    UNKNOWN = 3


def status_of(outcomes: Iterable[str]) -> ExitStatus:
    seen = set(outcomes)
    return (
        ExitStatus.VIOLATED
        if "violated" in seen
        else ExitStatus.UNKNOWN
        if "unknown" in seen
        else ExitStatus.DONE
    )
