"""What the pages are drawn from."""

import html
import re

import pytest

from sass2mlir.contracts.verdict import Action
from sass2mlir.pages.pressure import live_registers
from sass2mlir.pipeline.checking import check_selection
from sass2mlir.pipeline.selection import choose
from tests.support.assemble import assemble
from tools.toolchain import KERNELS, compile_cubin

LATE_RACE = """
extern "C" __global__ void k(int *p) {
  __shared__ volatile int s[64];
  s[threadIdx.x] = 1;
  #pragma unroll 1
  for (int i = 0; i < 100; i++) asm volatile("bar.sync %0, 32;" :: "r"(1 + threadIdx.x / 32));
  p[threadIdx.x] = s[63 - threadIdx.x];
}"""


def violations(cubin, kernel, **options):
    (report,) = check_selection(choose(cubin, kernel), **options).reports
    return {each.contract: each.verdict for each in report.findings if each.verdict.outcome == "violated"}


def test_pressure_is_counted_round_a_loop_and_from_a_guarded_write():
    kernel = assemble("""
            MOV R0, RZ
            MOV R1, RZ
    top:    @P1 MOV R2, R1      # what R2 held before the loop was never written
            FADD R0, R0, R2
            @P0 BRA `top
            STS [RZ], R0
            EXIT""")
    assert live_registers(kernel) == [0, 1, 3, 3, 3, 1, 0]


@pytest.mark.parametrize(
    ("file", "kernel", "contract", "actions"),
    [
        ("named_barriers", "no_barrier_bad", "races", ["writes", "reads"]),
        ("named_barriers", "crossed_bad", "barriers", ["hangs", "hangs"]),
        ("barrier_id", "barrier_id_bad", "barriers", ["arrives", "arrives"]),
        ("mbar_pipeline", "mbar_pipeline_bad_parity", "barriers", ["passes", "arrives"]),
        ("reg_pool", "reg_pool_bad", "barriers", ["hangs", "hangs"]),
    ],
)
def test_the_events_at_fault_are_those_of_the_reason(file, kernel, contract, actions):
    verdict = violations(compile_cubin(KERNELS / f"{file}.cu"), kernel, launch=KERNELS / f"{file}.json")[
        contract
    ]
    faults = [moment for moment in verdict.timeline.moments if moment.is_at_fault]
    assert [moment.action for moment in faults] == actions
    assert {moment.offset for moment in faults} == set(verdict.offsets)
    for moment in faults:
        assert moment.threads in verdict.reason
        first, last = (int(number) // 32 for number in (re.findall(r"\d+", moment.threads) * 2)[:2])
        assert moment.warps == tuple(range(first, last + 1))


def test_a_long_execution_keeps_both_accesses_and_marks_what_it_leaves_out():
    timeline = violations(compile_cubin(LATE_RACE), "k", block=(64, 1, 1))["races"].timeline
    assert [each.action for each in timeline.moments if each.is_at_fault] == [Action.WRITES, Action.READS]
    assert len(timeline.gaps) == 1
    assert 10 < len({each.step for each in timeline.moments}) < 50


def test_a_page_refers_to_nothing_and_has_a_summary_without_scripts(sass2mlir, unfused, page):
    assert sass2mlir("check", unfused, "--kernel", "relu", "--html", page).status == 0
    text = page.read_text()
    assert set(re.findall(r"\w+://[^\"]*", text)) == {"http://www.w3.org/2000/svg"}  # a namespace
    assert not re.search(r"\bsrc=|@import|url\(", text)
    assert "1 kernel: 1 proved" in html.unescape(re.search(r'id="plain">(.*?)</pre>', text, re.DOTALL)[1])
