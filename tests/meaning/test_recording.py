"""The meanings against what an H100 computed."""

import numpy as np
import pytest

from sass2mlir.binary.cubin import read_cubin
from sass2mlir.isa.meaning import formula_of
from sass2mlir.isa.meaning.formula import F32
from sass2mlir.isa.traits import Trait, traits_of
from sass2mlir.kernel.load import decode_kernel
from tools.corpus import cubins
from tools.record.cases import Case, unrecorded
from tools.record.recording import read_recording
from tools.record.replay import judge

RECORDING = read_recording()
CASES = [entry.case for entry in RECORDING.entries]
SHARES = 4


def entry_of(start):
    return next(entry for entry in RECORDING.entries if entry.case.text.startswith(start))


@pytest.mark.parametrize("share", range(SHARES))
def test_each_meaning_agrees_with_the_h100(share):
    faults = [judge(entry, RECORDING.seed).fault for entry in RECORDING.entries[share::SHARES]]
    assert len(faults) > 1000
    assert [fault for fault in faults if fault] == []


def test_every_form_combination_and_mark_with_a_meaning_is_recorded():
    assert [case.text for case in unrecorded(RECORDING.seed, CASES)] == []


@pytest.mark.parametrize("dropped", ["FMUL.FTZ.D4.RP.SAT ", ".H0_NH1", "BREV"])
def test_a_gap_in_the_recording_is_found(dropped):
    rest = [case for case in CASES if dropped not in case.text]
    assert any(dropped in case.text for case in unrecorded(RECORDING.seed, rest))


def test_a_rounding_or_a_digest_that_differs_is_a_fault():
    entry = entry_of("FFMA R12, R4, R6, RZ")
    mistaken = entry._replace(case=Case("FFMA.RZ R12, R4, R6, RZ", entry.case.start))
    assert "and on the GPU" in judge(mistaken, RECORDING.seed).fault
    assert "digest" in judge(entry._replace(digest=entry.digest ^ 1), RECORDING.seed).fault


@pytest.mark.parametrize(("special", "ulps"), [(False, 3), (True, 1)])
def test_an_approximation_beyond_its_bound_is_a_fault(special, ulps):
    entry = entry_of("MUFU.RCP R12, R4")
    results = entry.results.copy()
    results[0, np.argmax(results[0] == F32.infinity if special else results[0] >> 23 == F32.bias)] -= ulps
    assert "and on the GPU" in judge(entry._replace(results=results), RECORDING.seed).fault


def test_vendor_code_has_meanings_and_they_are_recorded():
    functions = (function for cubin in cubins("nvjpeg") for function in read_cubin(cubin).functions)
    operations = {each.operation for function in functions for each in decode_kernel(function).instructions}
    pure = [operation for operation in operations if traits_of(operation) == Trait.PURE]
    assert {operation.opcode for operation in pure if not formula_of(operation)} == {"NOP"}
    assert {each[:2] for each in pure} - {case.operation[:2] for case in CASES} == {("NOP", ())}
