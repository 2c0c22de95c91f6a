"""The in-order queues against races on an H100, recorded in isa/data/h100_queues.txt, and against ptxas."""

import itertools
import random

import pytest

from sass2mlir.binary.function import Function
from sass2mlir.contracts.completion import code_of, latency, scoreboards
from sass2mlir.isa.timing.measured import table_rows
from sass2mlir.isa.timing.units import _UNITS, WGMMA, unit_of
from sass2mlir.kernel.load import decode_kernel
from tests.timing.listing import text_of
from tools.timing.comparisons import CHANGED, REPEATED
from tools.timing.listing import link, profile
from tools.timing.members import GLOBAL, Follower, Leader, contests
from tools.timing.races import HAZARDS, WAYS, Way, hazards_of, is_queued, outcome_of, race, race_probe_of
from tools.timing.reliance import reliances

SIDES = {"write_queue": ("result", "counted", "rewrite"), "read_queue": ("read", "written", "overwrite")}


def kernel_of(code):
    return decode_kernel(Function("k", True, text_of(code), 255, (), (), (), b""))


def kernel_racing(hazard, leader, follower, guard=None):
    return kernel_of(link([*race(hazard, leader, follower, Way(None, guard)), "EXIT /5"]))


@pytest.fixture(scope="module")
def recorded():
    named = {(leader.line, follower.line): (leader, follower) for leader, follower in contests()}
    rows = [row.split(" | ") for row in table_rows("queues")]
    assert [tuple(pair) for _, *pair in rows] == [p for p, both in named.items() if any(hazards_of(*both))]
    return [
        (mark, hazard, *named[tuple(pair)])
        for marks, *pair in rows
        for mark, hazard in zip(marks, HAZARDS, strict=True)
    ]


@pytest.fixture(scope="module")
def relied_on():
    return set(reliances())


def test_no_race_is_proved_that_the_hardware_loses(recorded):
    lost = [(*case, "false" if mark == "g" else None) for mark, *case in recorded if mark in "xg"]
    assert len(lost) > 700
    assert [case for case in lost if not any(scoreboards.findings(code_of(kernel_racing(*case))))] == []


def test_races_within_a_queue_are_proved(recorded):
    won = [
        (hazard, leader, follower)
        for mark, hazard, leader, follower in recorded
        if mark == "." and is_queued(hazard, leader.line, follower.line)
    ]
    assert len(won) > 2500
    for case in random.Random(0).sample(won, 300):
        assert not any(scoreboards.findings(code_of(kernel_racing(*case)))), case


@pytest.mark.parametrize("side", SIDES)
def test_every_member_of_a_queue_has_evidence(recorded, relied_on, side):
    def member(line):
        found = profile(line.format("R24"))
        return found.name, getattr(found.unit, side)

    won = {
        (member(leader.line), member(follower.line))
        for mark, hazard, leader, follower in recorded
        if mark == "." and hazard in SIDES[side]
    }
    leaders, followers = ({pair[place] for pair in won} for place in (0, 1))
    units = {(opcode, unit_of(opcode, width)) for opcode in _UNITS for width in ((), ("F64",))}
    members = {(opcode, getattr(unit, side)) for opcode, unit in units if unit is not WGMMA}
    members = {(opcode, queue) for opcode, queue in members if queue}
    pairs = itertools.product(members & leaders, members & followers)
    assert [
        (first, second) for first, second in pairs if first[1] == second[1] and (first, second) not in won
    ] == []

    trusted = {opcode for *pair, needed in relied_on if needed == side for opcode in pair}
    unsupported = {opcode for opcode, _ in members - leaders - followers} - trusted
    # NCCL relies on one LDGMC after another, and a store has no result to put out of order.
    assert unsupported == ({"LDGMC"} if side == "read_queue" else {"STS", "STSM"})


def test_every_order_that_ptxas_relies_on_is_in_the_model(relied_on):
    assert len(relied_on) > 100
    for first, second, side in relied_on:
        assert getattr(unit_of(first, ()), side) == getattr(unit_of(second, ()), side) is not None


def test_the_code_around_a_race_keeps_every_distance():
    for leader, follower in random.Random(0).sample(list(contests()), 20):
        for hazard in hazards_of(leader, follower):
            assert not any(latency.findings(code_of(kernel_of(race_probe_of(hazard, leader, follower)))))


def test_an_address_is_replaced_only_by_another():
    load = Leader("LDG.E {0}, desc[UR4][R18.64]", GLOBAL)
    with pytest.raises(ValueError, match="could fault"):
        race_probe_of("overwrite", load, Follower("MATCH.ANY {0}, R52"))


def test_a_race_counts_only_if_its_controls_pass():
    guarded, plain = (1 << WAYS.index(Way("own", guard)) + 1 for guard in ("false", None))
    masks = (1 << CHANGED, 0, guarded, guarded | plain, plain | 1 << REPEATED)
    assert "".join(map(outcome_of, masks)) == ".-gx-"
