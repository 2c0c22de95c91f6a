"""Every contract, and the one way to run them."""

import importlib
from collections.abc import Iterable, Sequence
from dataclasses import replace

from sass2mlir.contracts.verdict import GRAVEST_FIRST, Outcome, Subject, Verdict
from sass2mlir.errors import RefusalError
from sass2mlir.launch.model import Dimensions

CONTRACTS = ("predication", "encoding", "layout", "registers", "completion", "equivalence")
NEED_AN_ORIGINAL = ("equivalence",)
STANDALONE = tuple(name for name in CONTRACTS if name not in NEED_AN_ORIGINAL)
# These compare the bytes with the intent. The others have nothing new to judge when no byte has changed.
READ_THE_INTENT = ("predication", "encoding")


def judge(subject: Subject, names: Iterable[str], blocks: Sequence[Dimensions] = ()) -> dict[str, Verdict]:
    """Each contract's verdict. Given block sizes, it must hold for all of them."""
    subjects = [replace(subject, block=block) for block in blocks] or [subject]
    return {name: min((_verdict(name, each) for each in subjects), key=_rank) for name in names}


def _rank(verdict: Verdict) -> int:
    return GRAVEST_FIRST.index(verdict.outcome)


def _verdict(name: str, subject: Subject) -> Verdict:
    contract = importlib.import_module(f"sass2mlir.contracts.{name}")
    try:
        verdict: Verdict = contract.check(subject)
    except RefusalError as refusal:
        return Verdict(Outcome.UNKNOWN, refusal.reason, refusal.offsets)
    except Exception as error:  # a checker that fails has proved nothing, and the other kernels go on
        return Verdict(Outcome.UNKNOWN, f"internal error in the checker: {error!r}")
    return verdict
