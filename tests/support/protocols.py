"""Small synchronization protocols: for each warp, a list of operations. It exits after the last."""

from dataclasses import dataclass

WARP, EVERYONE = 32, 0


@dataclass(frozen=True)
class Bar:
    """BAR.SYNC or BAR.ARV, by the whole warp."""

    number: int
    warps: int = EVERYONE  # those that have not exited
    waits: bool = True


@dataclass(frozen=True)
class Load:
    word: int
    lane: int = 0


@dataclass(frozen=True)
class Store:
    word: int
    value: int
    lane: int = 0


@dataclass(frozen=True)
class Init:
    mbarrier: int
    arrivals: int


@dataclass(frozen=True)
class Arrive:
    """With no arrivals it is expect_tx, or complete_tx if the bytes are negative."""

    mbarrier: int
    arrivals: int = 1
    bytes: int = 0


@dataclass(frozen=True)
class Wait:
    """The whole warp spins until the present phase has the other parity."""

    mbarrier: int
    parity: int
