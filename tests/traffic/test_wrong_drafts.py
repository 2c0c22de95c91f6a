"""Passes with a fault planted in them, and drafts with one line changed. The contracts must stop each."""

import dataclasses
import random

import pytest

from sass2mlir.contracts.registry import judge
from sass2mlir.contracts.verdict import Drafting, Outcome, Subject
from sass2mlir.emit.drafts import intent_of
from sass2mlir.emit.emitter import emit
from sass2mlir.errors import RefusalError
from sass2mlir.isa import codec
from sass2mlir.isa.operation import ALWAYS, EncodingError, Kind
from sass2mlir.isa.text import parse
from sass2mlir.kernel.load import decode_kernel
from sass2mlir.launch.sidecar.model import Disjoint, Equal, Holds, OneOf
from sass2mlir.passes.forward_loads import ForwardLoads
from sass2mlir.passes.forward_loads.search import Search
from sass2mlir.passes.full_tile import FullTile
from sass2mlir.passes.full_tile.entry import EntryTest
from sass2mlir.passes.full_tile.widening import Widening
from sass2mlir.passes.fuse import binding, joining
from sass2mlir.passes.fuse.candidate import Candidate
from sass2mlir.traffic.setting import Setting
from tests.support import traffic
from tests.support.checked import kernels_of
from tools.traffic.launches import chain, masked_launches, reload_launch

rewritten = traffic.rewritten.__wrapped__  # what a planted fault makes must not be remembered


def refusal(result, kernel):
    assert result.output.data == result.source.data
    (step,) = result.steps(kernel)
    assert step["status"] == "refused"
    return step["reason"]


@pytest.mark.parametrize("kernel", [each for each in kernels_of("reloads.cu") if each.startswith("kept_")])
def test_a_pass_that_sees_no_obstacle_is_refused(monkeypatch, kernel):
    monkeypatch.setattr(Search, "_obstacle", lambda *_: None)
    result = rewritten("reloads.cu", "forward-loads", kernel, (reload_launch(kernel),), assume_noalias=True)
    assert refusal(result, kernel)
    (step,) = result.steps(kernel)
    assert any("must stay" in each["reason"] for each in step["contracts"])


def test_it_is_alias_that_sees_the_other_thread(monkeypatch):
    monkeypatch.setattr(Search, "_obstacle", lambda self, stretch: self._facts.in_this_thread(stretch))
    result = rewritten("restrict_shared.cu", "forward-loads", options=("-DPROMISE=",), assume_noalias=True)
    assert refusal(result, "restrict_shared").startswith("alias is unknown")


def asking_the_thread(real):
    return lambda test: [*real(test), *map(parse, ("S2R R0, SR_TID.X", "ISETP.EQ.OR P0, PT, R0, 0x7, P0"))]


@pytest.mark.parametrize(
    ("owner", "name", "fault", "kernel", "reason"),
    [
        (Widening, "_hazard", lambda _: None, "widening", "may overlap it"),
        (Widening, "_aligns", lambda *_: True, "quotients", "not proved to be aligned"),
        (EntryTest, "operations", asking_the_thread(EntryTest.operations), "early_return", "different paths"),
        (
            EntryTest,
            "operations",
            lambda _: [parse("ISETP.NE.AND P0, PT, RZ, RZ, PT")],
            "early_return",
            "missing",
        ),
    ],
)
def test_a_wrong_test_at_the_entry_is_refused(monkeypatch, owner, name, fault, kernel, reason):
    monkeypatch.setattr(owner, name, fault)
    assert reason in refusal(rewritten("masked.cu", "full-tile", kernel), kernel)


def mutants_of(operation):
    if operation.guarded:
        yield {"guard": ALWAYS}
    for position, operand in enumerate(operation.operands):
        changed = [
            operand._replace(value=operand.value ^ bit)
            for bit in (1, 4, 16)
            if operand.kind in (Kind.INTEGER, Kind.DESCRIBED)
        ]
        changed += (
            [operand._replace(registers=(operand.registers[0] ^ 4,))] if operand.kind is Kind.REGISTER else []
        )
        for each in changed:
            yield {"operands": (*operation.operands[:position], each, *operation.operands[position + 1 :])}


@pytest.mark.parametrize(
    ("source", "name", "step", "launches"),
    [
        ("masked.cu", "quotients", FullTile(), list(masked_launches("quotients"))),
        ("reloads.cu", "narrower", ForwardLoads(), [reload_launch("narrower")]),
        ("reloads.cu", "wider", ForwardLoads(), [reload_launch("wider")]),
    ],
)
def test_a_draft_with_a_changed_line_is_refused_or_harmless(source, name, step, launches):
    cubin = traffic.rewritten(source, "none").source
    kernel, setting = (
        traffic.kernel_in(cubin, name),
        Setting(() if step.holds_for_every_launch else ((64, 1, 1),)),
    )
    draft, _ = next(step.drafts(kernel, setting))
    new = [at for at, line in enumerate(draft.lines) if not line.is_copy]
    places = new + random.Random(0).sample(range(len(draft.lines) // 2), 10)
    mutants = [(at, change) for at in places for change in mutants_of(draft.lines[at].operation)]
    outcomes = []
    for at, change in [(0, {}), *random.Random(0).sample(mutants, 30)]:
        try:
            line = draft.lines[at]._replace(operation=codec.rebuild(draft.lines[at].operation, **change))
            mutant = dataclasses.replace(draft, lines=(*draft.lines[:at], line, *draft.lines[at + 1 :]))
            function = emit(kernel, intent_of(mutant.lines, mutant.starts))
        except (EncodingError, RefusalError):
            continue
        subject = Subject(decode_kernel(function), drafting=Drafting(kernel, mutant, setting))
        outcomes.append(judge(subject, ["equivalence"])["equivalence"].outcome)
        for launch in launches if outcomes[-1] is Outcome.PROVED else ():
            assert not traffic.differing(cubin, [function], [launch]), (line, launch)
    assert outcomes[0] is Outcome.PROVED and sum(each is not Outcome.PROVED for each in outcomes) >= 10


@pytest.mark.parametrize(
    "text", ["scaled:xy smoothed:yz", "scaled:xy clamped:yz:9", "leaves_early:xy scaled:yz"]
)
def test_a_fusion_that_sees_no_objection_is_refused(monkeypatch, text):
    monkeypatch.setattr(Candidate, "objection", None)
    launches = chain(text)
    assert refusal(rewritten("chains.cu", "fuse", None, launches), launches[0].kernel).startswith(
        "equivalence"
    )


@pytest.mark.parametrize(
    ("name", "fault", "reason"),
    [
        (
            "instruction",
            lambda real: lambda text, **k: real("NOP" if "BAR" in text else text, **k),
            "not the",
        ),
        ("is_straight", lambda real: lambda stage: True, "not the EXIT"),
        ("_moved", lambda real: lambda operation, stage, _: real(operation, stage, False), "not the LDG"),
        ("_moved", lambda real: lambda operation, *_: operation, "not the"),
    ],
)
def test_a_wrong_seam_is_refused(monkeypatch, name, fault, reason):
    monkeypatch.setattr(joining, name, fault(getattr(joining, name)))
    assert reason in refusal(rewritten("chains.cu", "fuse", None, chain("scaled:xy mirrored:yz")), "scaled")


def test_a_missing_barrier_is_refused(monkeypatch):
    real = joining.joined

    def without_barriers(candidate, name):
        candidate.needs.barriers.clear()
        return real(candidate, name)

    monkeypatch.setattr("sass2mlir.pipeline.fusing.joined", without_barriers)
    result = rewritten("chains.cu", "fuse", None, chain("scaled:xy mirrored:yz"))
    assert "no barrier lies between" in refusal(result, "scaled")


@pytest.mark.parametrize("kind", [OneOf, Holds, Equal, Disjoint])
def test_a_domain_that_lacks_a_condition_is_refused(monkeypatch, kind):
    real = binding._conditions

    def all_but_one(candidate):
        conditions = list(real(candidate))
        conditions.remove(next(each for each in conditions if isinstance(each, kind)))
        return conditions

    monkeypatch.setattr(binding, "_conditions", all_but_one)
    assert refusal(rewritten("chains.cu", "fuse", None, chain("striding:xy striding:yz")), "striding")
    monkeypatch.undo()
    assert rewritten("chains.cu", "fuse", None, chain("striding:xy striding:yz")).sidecar
