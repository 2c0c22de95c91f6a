"""The recorder's own work, with a stand-in for a GPU on which every instruction moves R4 to R12."""

import numpy as np
import pytest

from sass2mlir.binary.cubin import read_cubin
from sass2mlir.isa.operation import WORD_BYTES
from sass2mlir.kernel.load import decode_kernel
from sass2mlir.runtime.driver import DriverError
from tools.record import run
from tools.record.cases import Case
from tools.record.folder import CUBIN, read_outcomes, write_cases
from tools.record.operands import OLD_WORD, PREDICATE_WORD
from tools.record.pack import pack
from tools.record.probe import SLOT_BYTES
from tools.record.recording import read_recording

LINES = ["MOV R12, R4", "MOV R12, R6", *["BREV R12, R4"] * 5, "IADD3 R12, R4, RZ, RZ", "UMOV UR12, UR4"]


class FakeGpu:
    name = "stand-in"

    def __init__(self, time_limit):
        pass

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass


class FakeProber:
    def __init__(self, gpu, image):
        pass

    def stored(self, slot, rows):
        if LINES[slot].startswith("BREV"):
            raise DriverError("illegal")
        return rows[:, [0, *[OLD_WORD] * 3, *[PREDICATE_WORD] * 2]]


@pytest.fixture
def folder(tmp_path):
    write_cases(tmp_path, 5, [Case(line, 100 * index) for index, line in enumerate(LINES)])
    return tmp_path


def test_each_slot_holds_its_case_and_leaves_for_the_same_place(folder):
    code = [each.operation for each in decode_kernel(read_cubin(folder / CUBIN).functions[0]).instructions]
    first, step = [each.opcode for each in code].index("BRX") + 1, SLOT_BYTES // WORD_BYTES
    slots = range(first, first + step * len(LINES), step)
    assert [code[at] for at in slots] == [Case(line, 0).operation for line in LINES]
    assert {at + step + code[at + 1].operands[-1].value // WORD_BYTES for at in slots} == {slots.stop}


def test_faults_stray_writes_and_disagreements_are_reported(folder, monkeypatch, capsys):
    monkeypatch.setattr(run, "Gpu", FakeGpu)
    monkeypatch.setattr(run, "_Prober", FakeProber)
    assert not run.run(folder, time_limit=600)
    failures = [outcome.failure for outcome in read_outcomes(folder)[1]]
    assert failures[:8] == ["", "", *["illegal"] * 3, *["it is like others that faulted"] * 2, ""]
    assert "not among its effects" in failures[8]

    assert not pack(folder, folder / "packed.npz")
    assert "2 agree bit for bit" in (printed := capsys.readouterr().out)
    assert "MOV R12, R6 with R6=" in printed
    gpu, seed, entries = read_recording(folder / "packed.npz")
    assert (gpu, seed, len(entries)) == ("stand-in", 5, 3)
    assert np.array_equal(entries[0].results[0], entries[0].case.rows(seed)[:16, 0])
