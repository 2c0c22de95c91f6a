"""On small generated protocols, the verdicts equal an exhaustive search of interleavings.

For a larger sweep, with its figures: PROTOCOLS=2000 pytest -s tests/concurrency/test_interleavings.py
"""

import os
from collections import Counter

import pytest

from sass2mlir.contracts.registry import judge
from sass2mlir.contracts.verdict import Outcome, Subject
from tests.support.interleavings import Fault, faults_of
from tests.support.protocol_kernels import kernel_of
from tests.support.protocols import WARP, Arrive, Bar, Init, Load, Store, Wait
from tests.support.random_protocols import FAMILIES, generate

COUNT = int(os.environ.get("PROTOCOLS", 120))  # of each family
FORBIDDEN = {  # each contract rests on those before it
    "barriers": {Fault.DEADLOCK, Fault.DRIFT, Fault.MISUSE},
    "races": {Fault.RACE},
    "footprint": {Fault.UNWRITTEN},
}


def broken_by(faults):
    return [contract for contract, forbidden in FORBIDDEN.items() if faults & forbidden]


def disagreements(protocol, faults):
    """A verdict may be unknown only if it rests on a contract that is violated."""
    verdicts = judge(Subject(kernel_of(protocol)), FORBIDDEN, [(len(protocol) * WARP, 1, 1)])
    broken, allowed, found = broken_by(faults), set(), {}
    for contract, verdict in verdicts.items():
        if verdict.outcome not in {*allowed, Outcome.VIOLATED if contract in broken else Outcome.PROVED}:
            found[contract] = f"{verdict.outcome}: {verdict.reason}"
        if contract in broken:
            allowed = {Outcome.UNKNOWN, Outcome.VIOLATED} if Fault.MISUSE in faults else {Outcome.UNKNOWN}
    return found


@pytest.mark.parametrize("family", FAMILIES)
def test_generated_protocols(family):
    classes, seen, differing = Counter(), set(), {}
    for seed in range(COUNT):
        faults = faults_of(protocol := generate(family, seed))
        classes[next(iter(broken_by(faults)), "clean")] += 1
        seen |= faults
        if found := disagreements(protocol, faults):
            differing[seed] = protocol, faults, found
    print(f"\n{family}: {COUNT} protocols, {dict(classes.most_common())}, {len(differing)} disagreements")
    assert not differing
    assert seen == set(Fault)
    assert classes["clean"] >= COUNT // 5
    assert all(classes[contract] >= COUNT // 50 for contract in FORBIDDEN)


ARV = Bar(1, 2, waits=False)
START = Init(0, 1), Bar(0)
BY_HAND = {
    "handoff": ([[Store(0, 1), ARV], [Bar(1, 2), Load(0)]], set()),
    "crossed barriers": ([[Bar(0), Bar(1)], [Bar(1), Bar(0)]], {Fault.DEADLOCK}),
    "three at a barrier for two": ([[Bar(1, 2)], [ARV], [ARV]], {Fault.DRIFT, Fault.DEADLOCK}),
    "stores of one value": ([[Store(0, 1)], [Store(0, 1)]], set()),
    "no lockstep": ([[Store(0, 1), Load(0, lane=1)]], {Fault.RACE, Fault.UNWRITTEN}),
    "a store between an arrival and an exit": (
        [[Store(0, 1), Bar(0), Bar(1, 2), Load(0)], [Bar(0), ARV, Store(0, 2)]],
        {Fault.RACE},
    ),
    "a store between an arrival and an exit, by the first warp": (
        [[Bar(0), ARV, Store(0, 2)], [Store(0, 1), Bar(0), Bar(1, 2), Load(0)]],
        {Fault.RACE},
    ),
    "all, and a count that an exit makes wrong": ([[Bar(1)], [ARV]], {Fault.MISUSE}),
    "all, and the count of those left": ([[Bar(0), Bar(1)], [Bar(0), Bar(1, 2)], []], set()),
    "a missed phase": ([[*START, Arrive(0), Arrive(0)], [Bar(0), Wait(0, 0)]], {Fault.DEADLOCK}),
    "a phase ended by one's own complete_tx": (
        [[*START, Arrive(0, 1, 16), Arrive(0, 0, -16), Arrive(0)]],
        set(),
    ),
    "bytes announced while others are owed": (
        [[*START, Arrive(0, 1, 16), Arrive(0, 0, 16), Arrive(0, 0, -32)]],
        set(),
    ),
    "bytes announced while others may land": (
        [[*START, Arrive(0, 1, 16), Arrive(0, 0, 16), Arrive(0, 0, -16)], [Bar(0), Arrive(0, 0, -16)]],
        {Fault.DRIFT},
    ),
}


@pytest.mark.parametrize(("protocol", "faults"), BY_HAND.values(), ids=BY_HAND)
def test_protocols_whose_faults_are_known(protocol, faults):
    assert faults_of(protocol) == faults
    assert not disagreements(protocol, faults)
