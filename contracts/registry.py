"""Every contract, and the one way to run them."""

import importlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, TypeAlias

from sass2mlir.contracts.verdict import Outcome, Subject, Verdict, combine
from sass2mlir.errors import RefusalError
from sass2mlir.launch.model import Dimensions, Launch

if TYPE_CHECKING:
    from sass2mlir.launch.fit import Sizes

Known: TypeAlias = "Launch | Sizes | Dimensions"  # of one launch: all, some sizes, or the block alone

STANDALONE = ("predication", "encoding", "layout", "registers", "completion")
NEED_AN_ORIGINAL = ("equivalence",)
NEED_A_LAUNCH = ("launch",)  # or an original, from which an edit inherits
NEED_A_BLOCK = ("barriers", "races", "footprint", "alias")  # likewise
CONTRACTS = (*STANDALONE, *NEED_AN_ORIGINAL, *NEED_A_LAUNCH, *NEED_A_BLOCK)
# These compare the bytes with the intent. The others have nothing new to judge when no byte has changed.
READ_THE_INTENT = ("predication", "encoding")
_READ_THE_BLOCK = ("registers",)


def judge(subject: Subject, names: Iterable[str], launches: Sequence[Known] = ()) -> dict[str, Verdict]:
    """Each contract's verdict. Given launches, it must hold for all of them."""
    return {
        name: combine([_verdict(name, each) for each in _subjects(name, subject, launches) or [subject]])
        for name in names
    }


def _subjects(name: str, subject: Subject, launches: Sequence[Known]) -> list[Subject]:
    """One for each launch that the contract can tell from the others."""
    if launches and name in NEED_A_LAUNCH + NEED_A_BLOCK:
        from sass2mlir.launch.fit import Sizes  # most checks have no launch, and start sooner without it

        known = dict.fromkeys(Sizes(each) if isinstance(each, tuple) else each for each in launches)
        return [replace(subject, block=each.block, launch=each) for each in known]
    if name in _READ_THE_BLOCK:
        blocks = dict.fromkeys(each if isinstance(each, tuple) else each.block for each in launches)
        return [replace(subject, block=block) for block in blocks]
    return []


def _verdict(name: str, subject: Subject) -> Verdict:
    contract = importlib.import_module(f"sass2mlir.contracts.{name}")
    try:
        verdict: Verdict = contract.check(subject)
    except RefusalError as refusal:
        return Verdict(Outcome.UNKNOWN, refusal.reason, refusal.offsets)
    except Exception as error:  # a checker that fails has proved nothing, and the other kernels go on
        return Verdict(Outcome.UNKNOWN, f"internal error in the checker: {error!r}")
    return verdict
