"""What a contract is given and what it answers."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import TYPE_CHECKING, NamedTuple

from sass2mlir.errors import RefusalError
from sass2mlir.isa.operation import WORD_BYTES
from sass2mlir.kernel.intent import Intent
from sass2mlir.kernel.model import Kernel
from sass2mlir.kernel.numerics import EXACT, Numerics
from sass2mlir.launch.model import Dimensions, Launch

if TYPE_CHECKING:
    from sass2mlir.binary.cubin import Cubin
    from sass2mlir.binary.data import ModuleData
    from sass2mlir.kernel.draft import Draft
    from sass2mlir.launch.fit import Sizes
    from sass2mlir.launch.sidecar.model import Binding, Condition
    from sass2mlir.tiles.generation import AnyTiling
    from sass2mlir.tiles.program import Program
    from sass2mlir.traffic.setting import Setting


@dataclass(frozen=True, slots=True)
class Edit:
    """Where a candidate came from."""

    original: Kernel
    intent: Intent
    numerics: Numerics = EXACT
    by_hand: bool = False  # a person's edit may change meaning, but not break the machine's rules


@dataclass(frozen=True, slots=True)
class Replacement:
    """What a new kernel stands in for. The program and its tiling are the pass's certificate."""

    original: Kernel
    launch: Launch  # of the original
    output: "Cubin"  # the finished file, which holds the new kernel
    binding: "Binding"
    numerics: Numerics
    program: "Program"
    tiling: "AnyTiling"


class Drafting(NamedTuple):
    """What a draft stands for. Its claims are the pass's certificate, and the setting is the user's word."""

    original: Kernel
    draft: "Draft"
    setting: "Setting"


class Joining(NamedTuple):
    """The kernels that a new one runs in turn, and the binding under which it stands for them."""

    kernels: tuple[Kernel, ...]
    binding: "Binding"


class Probing(NamedTuple):
    """What a kernel with probes stands for. The places are the pass's certificate."""

    original: Kernel
    places: tuple[int, ...]  # by instruction of the original
    image: bytes  # the finished file
    bindings: "tuple[Binding, ...]"  # all of its sidecar's
    earlier: "tuple[Binding, ...]"  # those under which the original was launched


@dataclass(frozen=True, slots=True)
class Premises:
    """What the contracts that execute a block are told, beside its launch."""

    unaliased: range | None = None  # shared addresses where, it is claimed, no thread reads another's write
    varied: tuple[str, ...] = ()  # the arguments of a launch that may have any value
    data: "ModuleData | None" = field(default=None, compare=False)  # the cubin's variables and constants


@dataclass(frozen=True, slots=True)
class Subject:
    kernel: Kernel  # decoded afresh from the finished bytes
    edit: Edit | None = None  # None under `check`, which has no original
    block: Dimensions | None = None
    launch: "Launch | Sizes | None" = None  # only for the contracts that read more than the block
    premises: Premises = Premises()
    replacement: Replacement | None = None  # it inherits nothing, so it has no `edit`
    drafting: Drafting | None = None
    joining: Joining | None = None
    probing: Probing | None = None


class Outcome(StrEnum):
    PROVED = "proved"
    VIOLATED = "violated"
    UNKNOWN = "unknown"


GRAVEST_FIRST = (Outcome.VIOLATED, Outcome.UNKNOWN, Outcome.PROVED)


_SHOWN = 4  # blocks


class Remark(NamedTuple):
    text: str
    offsets: tuple[int, ...] = ()


class Scope(NamedTuple):
    """Where a proof about a launch holds."""

    launch: str
    blocks: tuple[Dimensions, ...] | None = None  # by their indices in the grid; None for all of them
    is_inductive: bool = False  # for any number of trips of the loops that unknown inputs end

    def __str__(self) -> str:
        launch = f"the launch ({self.launch}){', for any number of trips' * self.is_inductive}"
        if self.blocks is None:
            return f"in all blocks of {launch}"
        shown, more = ", ".join(str(list(each)) for each in self.blocks[:_SHOWN]), len(self.blocks) - _SHOWN
        return f"only in the blocks {shown}{f' and {more} more' * (more > 0)} of {launch}"


class Sides(NamedTuple):
    """How each binary is held to the program of a replacement: "proved" or "tested"."""

    source: str
    output: str


class Action(StrEnum):
    READS = "reads"
    WRITES = "writes"
    UPDATES = "updates"
    ARRIVES = "arrives"
    SENDS = "sends"  # bytes to an mbarrier
    WAITS = "waits"
    PASSES = "passes"
    HANGS = "hangs"
    ENDS = "ends"  # it does nothing more that the checker follows
    RUNS = "runs"  # any other instruction at fault


class Moment(NamedTuple):
    """What some threads of one block do in one step."""

    step: int
    warps: tuple[int, ...]  # they count through the blocks of a cluster
    threads: str
    offset: int
    action: Action
    subject: str  # such as `barrier 1` or `bytes 0x400-0x4ff`
    is_at_fault: bool


class Timeline(NamedTuple):
    """The execution in which a violation was found. In another, the events at fault change places."""

    warps: int  # of each block
    blocks: int
    moments: tuple[Moment, ...]
    gaps: tuple[int, ...]  # the steps before which events are left out


@dataclass(frozen=True, slots=True)
class Verdict:
    outcome: Outcome
    reason: str
    offsets: tuple[int, ...] = ()  # the witness, in the subject's kernel
    trusted: tuple[str, ...] = ()  # the named rules that a proof took on trust
    blocks: tuple[Dimensions, ...] = ()  # a proof holds for these block sizes alone; with none, for all
    scopes: tuple[Scope, ...] = ()
    warnings: tuple[Remark, ...] = ()
    coverage: str | None = None  # of `footprint`. Only STRICT authorizes a rewrite
    sides: Sides | None = None  # of `equivalence`, on a replacement
    domain: "tuple[Condition, ...]" = ()  # what else a proof asks of a launch
    timeline: Timeline | None = None  # of a hang or a race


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


def combine(verdicts: Sequence[Verdict]) -> Verdict:
    """The gravest of one contract's verdicts on several launches, or a proof that covers them all."""
    gravest = min(verdicts, key=lambda verdict: GRAVEST_FIRST.index(verdict.outcome))
    if len(verdicts) > 1:
        gravest = replace(
            gravest, warnings=tuple(dict.fromkeys(w for each in verdicts for w in each.warnings))
        )
    if gravest.outcome is not Outcome.PROVED:
        return gravest
    return replace(
        gravest,
        reason="; ".join(dict.fromkeys(each.reason for each in verdicts))
        if gravest.scopes
        else gravest.reason,
        scopes=tuple(dict.fromkeys(scope for verdict in verdicts for scope in verdict.scopes)),
        coverage=gravest.coverage if all(verdict.coverage for verdict in verdicts) else None,
        trusted=tuple(dict.fromkeys(rule for verdict in verdicts for rule in verdict.trusted)),
        blocks=tuple(dict.fromkeys(block for verdict in verdicts for block in verdict.blocks)),
        domain=tuple(dict.fromkeys(condition for verdict in verdicts for condition in verdict.domain)),
    )


def relied_blocks(verdicts: Iterable[Verdict]) -> tuple[Dimensions, ...]:
    """The block sizes for which all these proofs hold. None means any."""
    domains = [verdict.blocks for verdict in verdicts if verdict.blocks]
    common = tuple(block for first in domains[:1] for block in first if all(block in d for d in domains))
    if domains and not common:
        raise RefusalError("the proofs hold for different block sizes")
    return common
