"""What executions show, and what they would have to follow more closely to show more."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from sass2mlir.contracts.concurrency.coverage import Grade
from sass2mlir.contracts.verdict import Remark, Timeline
from sass2mlir.isa.operation import WORD_BYTES
from sass2mlir.machine.site import Site


class Contract(StrEnum):
    BARRIERS = "barriers"
    RACES = "races"
    FOOTPRINT = "footprint"
    ALIAS = "alias"


class Rule(StrEnum):
    """What a proof may take on trust. docs/contracts/concurrency.md explains each."""

    SKIPPED_CODE = "skipped-code-ends"
    STEADY_INPUTS = "steady-inputs"
    VARIABLES = "variables-as-built"
    POINTERS = "pointers-stay-in-their-space"
    PEEKS = "peek-then-wait"
    WARPGROUP = "warpgroup-acts-as-one"
    COPIES = "waited-copies-need-no-fence"
    SPLIT_WARPS = "split-warps-do-the-same"
    TRAPS = "a-trap-ends-the-kernel"


class Wish(NamedTuple):
    """To follow the values of a store, or each way of a choice. Or else to unroll the loop of a branch."""

    at: int  # the instruction's index
    unrolls: bool = False


FLOATS = Wish(-1)  # to follow floating-point arithmetic, which seldom steers anything
CHECKS = Wish(-2)  # to leave out the inputs that lead to a trap


class GiveUpError(Exception):
    """The execution cannot go on."""

    def __init__(self, reason: str, *sites: Site, wishes: Iterable[Wish] = ()) -> None:
        super().__init__(reason)
        self.remark, self.wishes = remark(reason, *sites), set(wishes)


@dataclass
class Log:
    """Of all the executions of one search. It keeps the first finding of each kind."""

    violations: dict[Contract, Remark] = field(default_factory=dict)
    timelines: dict[Contract, Timeline] = field(default_factory=dict)  # of those violations
    doubts: dict[Contract, Remark] = field(default_factory=dict)
    warnings: dict[Contract, dict[tuple[int, ...], Remark]] = field(default_factory=dict)
    wishes: set[Wish] = field(default_factory=set)
    stored: dict[int, Site] = field(default_factory=dict)  # by offset, the shared stores that ran
    fetched: set[int] = field(default_factory=set)  # those whose bytes something may have read
    is_suspicious: bool = False  # some doubt is about a fault, and not about a limit of the method
    reads_shared: bool = False
    grade: Grade | None = None  # of the read that violates `footprint`

    def doubt(self, finding: Remark, *contracts: Contract) -> None:
        """By default, of them all."""
        for contract in contracts or Contract:
            self.doubts.setdefault(contract, finding)

    def warn(self, contract: Contract, text: str, *sites: Site) -> None:
        finding = remark(text, *sites)
        self.warnings.setdefault(contract, {}).setdefault(finding.offsets, finding)


def remark(text: str, *sites: Site) -> Remark:
    return Remark(text, tuple(dict.fromkeys(site.offset for site in sites)))


def index_of(site: Site) -> int:
    return site.offset // WORD_BYTES
