"""What a contract is given and what it answers."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from sass2mlir.isa.operation import WORD_BYTES
from sass2mlir.kernel.intent import Intent
from sass2mlir.kernel.model import Kernel
from sass2mlir.kernel.numerics import EXACT, Numerics


@dataclass(frozen=True, slots=True)
class Edit:
    """Where a candidate came from."""

    original: Kernel
    intent: Intent
    numerics: Numerics = EXACT
    by_hand: bool = False  # a person's edit may change meaning, but not break the machine's rules


@dataclass(frozen=True, slots=True)
class Subject:
    kernel: Kernel  # decoded afresh from the finished bytes
    edit: Edit | None = None  # None under `check`, which has no original
    block: tuple[int, int, int] | None = None


class Outcome(StrEnum):
    PROVED = "proved"
    VIOLATED = "violated"
    UNKNOWN = "unknown"


GRAVEST_FIRST = (Outcome.VIOLATED, Outcome.UNKNOWN, Outcome.PROVED)


@dataclass(frozen=True, slots=True)
class Verdict:
    outcome: Outcome
    reason: str
    offsets: tuple[int, ...] = ()  # the witness, in the subject's kernel
    trusted: tuple[str, ...] = ()  # the named rules that a proof took on trust


def proved(reason: str, trusted: tuple[str, ...] = ()) -> Verdict:
    return Verdict(Outcome.PROVED, reason, trusted=trusted)


def violated(reason: str, *indices: int) -> Verdict:
    return Verdict(Outcome.VIOLATED, reason, tuple(index * WORD_BYTES for index in indices))


def unknown(reason: str, *indices: int) -> Verdict:
    return Verdict(Outcome.UNKNOWN, reason, tuple(index * WORD_BYTES for index in indices))


def conclude(claim: Verdict, *searches: Iterable[Verdict]) -> Verdict:
    """The first violation that the searches find, or else their first doubt, or else the claim."""
    doubt = None
    for finding in itertools.chain(*searches):
        if finding.outcome is Outcome.VIOLATED:
            return finding
        doubt = doubt or finding
    return doubt or claim
