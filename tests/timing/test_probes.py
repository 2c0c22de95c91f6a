"""The tool that measures: its probes are sound kernels, and its mutants are safe to run."""

import random
import subprocess
from zipfile import ZipFile

import numpy as np
import pytest

from sass2mlir.binary.cubin import Cubin
from sass2mlir.contracts import completion
from sass2mlir.contracts.completion import latency
from sass2mlir.contracts.verdict import Subject
from sass2mlir.errors import BadInputError
from sass2mlir.kernel.load import decode_kernel
from tests.timing.listing import assemble
from tools.timing import folder, run
from tools.timing.caches import cache_probe_of
from tools.timing.hazards import hazard_of
from tools.timing.loops import loops_of
from tools.timing.mutants import mutants_of
from tools.timing.probing import cycles_per_trip
from tools.timing.report import report
from tools.timing.steering import Steering
from tools.timing.template import cubin_of
from tools.toolchain import NVDISASM, output_of


def kernel_of(code):
    functions = Cubin.parse(cubin_of([code])).functions
    return decode_kernel(next(function for function in functions if function.name == "probe0"))


def test_nvdisasm_reads_a_pattern_as_it_was_written(tmp_path):
    cubin = tmp_path / "probes.cubin"
    cubin.write_bytes(
        cubin_of(list(loops_of("IADD3 E, R20, R21.reuse, e; 2* FADD O, o, R22.reuse", 4).values()))
    )
    listing = output_of(NVDISASM, "-c", cubin)
    assert "IADD3 R24, R20, R21.reuse, R8" in listing
    assert listing.count("R22.reuse") == 80 + 240


@pytest.mark.parametrize(
    "code",
    [
        *loops_of("FFMA E, e, o, e", 4).values(),
        cache_probe_of("FFMA R24, R16, R9, R10", "DFMA R20, R16, R10, R12"),
    ],
)
def test_the_code_around_a_probe_breaks_no_rule(code):
    assert completion.check(Subject(kernel_of(code))).outcome == "proved"


def test_a_hazard_breaks_only_its_own_distances():
    kernel = kernel_of(hazard_of("FFMA R16, R8, R9, R10", "STS [R6], R16"))
    reasons = [finding.reason for finding in latency.findings(kernel.analysis(completion.code_of))]
    assert [reason.split()[:4] for reason in reasons] == [["STS", "reads", "R16", d] for d in "1234"]


@pytest.mark.parametrize(
    "pattern", ["MOV R6, e", "LDS E, [R9]", "ISETP.LT.AND P6, PT, e, o, PT", "BRA -0x10"]
)
def test_a_pattern_may_steer_nothing(pattern):
    with pytest.raises(ValueError, match="hang or fault"):
        loops_of(pattern, 4)


def test_a_hazard_may_steer_nothing():
    with pytest.raises(ValueError, match="hang or fault"):
        hazard_of("MOV R6, R8", "STS [R6], R9")


def test_trips_are_counted_on_one_clock_across_its_wrap():
    deadline = 400  # so the start is below zero
    warps = [(25, deadline + 100 * warp, deadline, 7) for warp in range(8)] + [(1, 5, 5, 9)]
    assert cycles_per_trip(np.array(warps, np.uint32), 1000) == (1000 + 700) / (8 * 25 / 4)


FAR = "15 y | NOP\n 15 y | NOP"


@pytest.mark.parametrize(
    ("use", "is_safe"),
    [
        ("STS [R9], R5", True),
        ("STS [R5], R9", False),
        ("LDC R9, c[0x0][R5]", False),
        ("@P0 FADD R9, R9, R9", True),
        ("@P0 STS [R9], R9", False),
        ("@P0 BRA #0", False),
        ("BAR.SYNC R5, R5", False),
        ("STS [R9], R5\n 2 w1 | LDS R10, [R9]\n 1 [1] | STS [R10], R9", False),
    ],
)
def test_a_fault_is_safe_only_if_its_value_steers_nothing(use, is_safe):
    rest = f"4 | IADD3 R5, R2, R2, RZ\n 4 | ISETP.NE.AND P0, PT, R5, RZ, PT\n {FAR}\n 5 | {use}"
    assert Steering(assemble(f"4 | MOV R2, R3\n {rest}")).may_shorten(0) == is_safe
    assert Steering(assemble(f"2 w0 | MUFU.RCP R2, R3\n 1 [0] | NOP\n {rest}")).may_drop(1, 0) == is_safe


@pytest.mark.parametrize(("overwritten", "is_safe"), [("R3", True), ("R2", False)])
def test_an_address_may_not_be_overwritten_early(overwritten, is_safe):
    listing = f"1 | STS [R2], R3\n 2 r0 | STS [R4], R5\n 1 [0] | NOP\n {FAR}\n 1 | MOV {overwritten}, R9"
    assert Steering(assemble(listing)).may_drop(2, 0) == is_safe


def test_mutants_change_one_control_code_and_include_slack():
    kernel = assemble("2 w0 | MUFU.RCP R2, R3\n 2 [0] | FMUL R4, R2, R2\n 9 | MOV R7, R8\n 1 | STS [R9], R4")
    found = {mutant.index_changed: mutant for mutant in mutants_of(kernel, 12, random.Random(0))}
    assert set(found) == {0, 1, 2}
    for index, mutant in found.items():
        pairs = enumerate(zip(kernel.instructions, mutant.kernel.instructions, strict=True))
        assert [at for at, (old, new) in pairs if old != new] == [index]
    assert completion.check(Subject(found[1].kernel)).outcome == "proved"


def test_a_run_goes_on_after_a_job_that_faults(tmp_path, monkeypatch, capsys):
    def child(command, **_):
        if not folder.read_results(tmp_path, "rates"):
            return subprocess.CompletedProcess(command, 1, "", "Traceback\nan illegal instruction")
        folder.append_result(tmp_path, "rates", {"cycles": {}})
        return subprocess.CompletedProcess(command, 0, "", "")

    with ZipFile(folder.archive_of(tmp_path, "rates"), "w") as archive:
        folder.write_jobs(archive, [{}, {}])
    monkeypatch.setattr(subprocess, "run", child)
    assert not run.run(tmp_path, ["rates"], 60)
    printed = capsys.readouterr().out
    assert "1 of 2 jobs" in printed and "1 failed: an illegal instruction" in printed
    with pytest.raises(BadInputError, match="1 of the 2 jobs"):
        report(tmp_path, tmp_path / "tables")
