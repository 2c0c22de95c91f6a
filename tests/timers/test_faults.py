"""Faults planted in the pass. Each must be refused, and for its own reason."""

from dataclasses import replace

import pytest

from sass2mlir.isa import codec, text
from sass2mlir.isa.control import Control
from sass2mlir.isa.operation import ALWAYS
from sass2mlir.isa.text import spell
from sass2mlir.launch.sidecar import timed as sidecars
from sass2mlir.launch.sidecar.model import Copy, NewParameter, Place
from sass2mlir.pipeline import timed_files
from tests.support.timers import NESTED, timed


def refusal(folder):
    result = timed(folder, [NESTED], "timers{regions=kernel+loops}")
    assert result.output.read_bytes() == result.source.read_bytes()
    return result.step("nested")["reason"]


def plant(monkeypatch, is_probe, mark, change):
    """In the first of the probes, or of the source's instructions, whose text has the mark."""
    weave = timed_files.weave

    def faulty(*arguments):
        woven = weave(*arguments)
        steps = list(woven.intent.steps)
        at = next(
            n
            for n, each in enumerate(steps)
            if (each.origin is None) == is_probe and mark in spell(each.operation)
        )
        steps[at] = change(steps[at])
        return woven._replace(intent=replace(woven.intent, steps=tuple(steps)))

    monkeypatch.setattr(timed_files, "weave", faulty)


def becomes(line):
    return lambda step: step._replace(operation=text.parse(line))


def respelled(old, new):
    return lambda step: step._replace(operation=text.parse(spell(step.operation).replace(old, new)))


def controlled(**fields):
    return lambda step: step._replace(control=step.control._replace(**fields))


def aimed(distance):
    return lambda step: step._replace(target=step.target + distance)


def unguarded(step):
    return step._replace(operation=codec.rebuild(step.operation, guard=ALWAYS))


def jumping(line):
    return lambda step: step._replace(operation=text.parse(line), control=Control(5), target=40)


@pytest.mark.parametrize(
    ("mark", "change", "reason"),
    [
        ("FFMA", respelled("0.5", "0.25"), "this is not the FFMA"),
        ("FFMA", becomes("NOP"), "this is not the FFMA"),
        ("@P0 EXIT", unguarded, "this is not the EXIT"),
        ("ISETP", controlled(wait=0), "control code of the ISETP"),
        ("FADD", controlled(wait=2), "control code of the FADD"),
        ("@!P1 BRA", aimed(1), "does not lead where the BRA"),
        ("BSSY", aimed(1), "does not lead where the BSSY"),
    ],
)
def test_a_changed_source(monkeypatch, tmp_path, mark, change, reason):
    plant(monkeypatch, False, mark, change)
    assert reason in (found := refusal(tmp_path)) and found.startswith("equivalence is violated")


@pytest.mark.parametrize(
    ("mark", "change", "reason"),
    [
        ("SR_CLOCKLO", becomes("CS2R.32 R5, SR_CLOCKLO"), "writes R5"),
        ("ULDC", becomes("ULDC.64 UR6, c[0x0][0x208]"), "writes UR6"),
        ("NOP", becomes("IADD3 RZ, P6, R0, R0, RZ"), "writes P6"),
        ("NOP", becomes("ULDC.64 UR60, c[0x0][0x210]"), "several values"),
        ("NOP", becomes("BAR.SYNC.DEFER_BLOCKING 0x0"), "added BAR"),
        ("NOP", becomes("MEMBAR.SC.GPU"), "added MEMBAR"),
        ("NOP", becomes("DEPBAR.LE SB0, 0x0"), "added DEPBAR"),
        ("NOP", becomes("WARPSYNC.ALL"), "added WARPSYNC"),
        ("NOP", becomes("STS [RZ], RZ"), "added STS"),
        ("NOP", becomes("@P0 EXIT"), "added EXIT"),
        ("NOP", becomes("LDC RZ, c[0x0][R0]"), "added LDC"),
        ("NOP", becomes("LDC RZ, c[0x7][0x0]"), "added LDC"),
        ("NOP", becomes("LDC RZ, c[0x0][0x2]"), "added LDC"),
        ("NOP", becomes("LDC.64 RZ, c[0x0][0x4]"), "added LDC"),
        ("NOP", becomes("ULDC.64 UR58, c[0x0][0x4]"), "added ULDC"),
        ("NOP", becomes("CS2R.32 RZ, SR_TID.X"), "added CS2R"),
        ("NOP", becomes("IADD3 RZ, RZ, UR6, RZ"), "reads UR6"),
        ("NOP", jumping("@P0 BRA 0x0"), "what follows this"),
        ("SR_CLOCKLO", controlled(stall=0, yields=True), "pipelines to drain"),
        ("@P0 STG", controlled(read_scoreboard=4), "left SB4 raised"),
        ("c[0x0][0x220]", respelled("0x220", "0x210"), "not known to lie in its buffer"),
        ("STG", becomes("STG.E.64 desc[UR60][R2.64], RZ"), "not known to lie in its buffer"),
        ("CTAID", respelled("SR_CTAID.X", "SR_VIRTUALSMID"), "not known to lie in its buffer"),
        ("CTAID", respelled("SR_CTAID.X", "SR_TID.X"), "may store to the bytes"),
        ("IMAD.WIDE", respelled("0x18", "0x20"), "may store to the bytes"),
        ("+0x10]", respelled("+0x10]", "+0x18]"), "may store to the bytes 24 to 4615 of a buffer of 4608"),
        ("+0x10]", respelled("+0x10]", "+-0x8]"), "may store to the bytes -8"),
        ("IMAD.WIDE", respelled("0x18", "0x14"), "misaligned"),
        ("ULDC", respelled("0x208", "0x210"), "without the descriptor"),
    ],
)
def test_a_harmful_probe(monkeypatch, tmp_path, mark, change, reason):
    plant(monkeypatch, True, mark, change)
    assert reason in (found := refusal(tmp_path)) and found.startswith("equivalence is violated")


def test_a_probe_that_waits_for_a_load(monkeypatch, tmp_path):
    def waiting(step):
        return step._replace(control=step.control._replace(wait=0b111111))

    plant(monkeypatch, True, "0x1, RZ", waiting)
    monkeypatch.setattr(timed_files.Timers, "wanted", lambda _: [range(2, 3)])  # just behind an S2R
    assert "waits for the source's work" in refusal(tmp_path)


def test_a_probe_that_is_too_soon(monkeypatch, tmp_path):
    plant(monkeypatch, True, "SR_CLOCKLO", controlled(stall=1))
    assert refusal(tmp_path).startswith("completion")


def test_too_few_registers(monkeypatch, tmp_path):
    spare_in = timed_files.spare_in
    monkeypatch.setattr(timed_files, "spare_in", lambda *each: spare_in(*each)._replace(register_count=12))
    assert refusal(tmp_path).startswith("registers is violated")


def test_a_bank_that_has_not_grown(monkeypatch, tmp_path):
    monkeypatch.setattr(timed_files, "with_banks", lambda image, _: image)
    assert "no room for the new parameter" in refusal(tmp_path)


def with_parameters(change):
    def faulty(binding):
        (new,) = binding.launches
        return replace(binding, launches=(replace(new, parameters=change(*new.parameters)),))

    return faulty


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (with_parameters(lambda y, a, b, own: (y, a, b, replace(y, offset=own.offset))), "to themselves"),
        (with_parameters(lambda y, a, b, own: (replace(own, offset=0), a, b, own)), "to themselves"),
        (
            with_parameters(lambda y, a, b, own: (y, NewParameter(a.offset, (Copy(Place(2), 4),)), b, own)),
            "does not launch it as the source was",
        ),
        (lambda binding: replace(binding, domain=()), "does not launch it as the source was"),
    ],
)
def test_a_wrong_binding(monkeypatch, tmp_path, change, reason):
    bind = sidecars._timed
    monkeypatch.setattr(sidecars, "_timed", lambda *each: change(bind(*each)))
    assert reason in refusal(tmp_path)


def test_a_small_buffer(monkeypatch, tmp_path):
    monkeypatch.setattr(sidecars, "readings_size", lambda *_: 4600)
    assert "of a buffer of 4600" in refusal(tmp_path)
