"""Hold the meanings against what the GPU computed."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from sass2mlir.isa.meaning import formula_of
from sass2mlir.isa.meaning.formula import F16, Expr, Formula, Primitive, nodes
from sass2mlir.isa.operation import Operation
from sass2mlir.isa.registers import NAME_OF
from sass2mlir.machine.lanes import Array, compile_formula
from sass2mlir.machine.lanes.approximations import bound_of
from sass2mlir.machine.lanes.rounding import widen
from tools.record.probe import TRIALS
from tools.record.recording import Entry, Recording, digest_of
from tools.record.state import State


class Judgement(NamedTuple):
    fault: str = ""
    is_bounded: bool = False
    inexact_trials: int = 0  # within the bound


def approximation_in(operation: Operation) -> Expr | None:
    formula = formula_of(operation) or Formula(())
    return next((node for node in nodes(formula.results) if node.primitive is Primitive.APPROXIMATE), None)


def _evaluated(formula: Formula, operation: Operation, state: State) -> Array:
    reads, writes = operation.effects.reads, operation.effects.writes
    olds = list(map(state.held, writes))
    results = compile_formula(formula)(list(map(state.held, reads)), olds, state)
    return np.array(results, np.uint32).reshape(-1, TRIALS)


def _within_bound(approximation: Expr, argument: Array, ours: Array, theirs: Array) -> Array:
    """Special cases are exact: those in which the argument or the result is no normal number."""
    name, format = approximation.detail
    ulps, absolute = bound_of(name, format)

    def is_ordinary(bits: Array) -> Array:
        size: Array = bits & ~np.uint32(format.sign)
        least = 1 if format == F16 else 1 << format.fraction  # FP16's subnormals are ordinary
        ordinary: Array = (size >= least) & (size < format.infinity)
        return ordinary

    with np.errstate(all="ignore"):
        is_near = (np.abs(ours.astype(np.int64) - theirs) <= ulps) & is_ordinary(ours)
        is_near |= np.abs(widen(ours, format) - widen(theirs, format)) < absolute
    agrees: Array = (ours == theirs) | is_ordinary(argument) & is_near
    return agrees


def judge(entry: Entry, seed: int) -> Judgement:
    operation, state = entry.case.operation, State(entry.case.rows(seed))
    if (formula := formula_of(operation)) is None:
        return Judgement(f"{entry.case.text} has no meaning")
    ours, theirs, approximation = (
        _evaluated(formula, operation, state),
        entry.results,
        approximation_in(operation),
    )
    if approximation:
        argument = _evaluated(Formula(approximation.arguments), operation, state)
        agrees = _within_bound(approximation, argument, ours, theirs)
    else:
        agrees = ours[:, : theirs.shape[1]] == theirs
    if not agrees.all():
        trial = int(np.argmin(agrees.all(axis=0)))
        given = " ".join(f"{NAME_OF[read]}={state.held(read)[trial]:#x}" for read in operation.effects.reads)
        meant, found = (" ".join(map(hex, each[:, trial])) for each in (ours, theirs))
        return Judgement(f"{entry.case.text} with {given} gives {meant}, and on the GPU {found}")
    if not approximation and digest_of(ours) != entry.digest:
        return Judgement(f"{entry.case.text} differs from the GPU in a trial that only the digest holds")
    return Judgement("", bool(approximation), int((ours != theirs).sum()) if approximation else 0)


def summary(recording: Recording, judgements: Iterable[Judgement]) -> Iterator[str]:
    operations, judged = [entry.case.operation for entry in recording.entries], list(judgements)
    opcodes, forms, combinations = map(
        set, zip(*((o.opcode, o.form, o[:2]) for o in operations), strict=True)
    )
    yield (
        f"{recording.gpu}, seed {recording.seed}: {len(judged):,} cases of {TRIALS:,} trials, with "
        f"{len(opcodes)} opcodes, {len(forms)} forms and {len(combinations):,} combinations of modifiers"
    )
    faults, bounded = (
        [each.fault for each in judged if each.fault],
        [each for each in judged if each.is_bounded],
    )
    equal = 1 - sum(each.inexact_trials for each in bounded) / (TRIALS * len(bounded) or 1)
    yield (
        f"{len(judged) - len(faults) - len(bounded):,} agree bit for bit, {len(bounded)} within their bounds "
        f"({equal:.1%} of their trials exactly), and {len(faults)} disagree"
    )
    yield from faults
