"""The forms of SYNCS that no PTX compiles to, and arrivals that reach into the next phase."""

import numpy as np
import pytest

from sass2mlir.launch.model import Argument, Buffer, Element, Fill, Launch, Pointer
from sass2mlir.machine.emulate import emulate
from sass2mlir.machine.hopper.barrier_word import MAX_COUNT, BarrierWord
from tests.support.assemble import assemble

OUT = Argument("out", bytes(8), (Pointer(0, Buffer("out", Element.U64, 1, Fill.POISON)),))


@pytest.mark.parametrize(
    "reading",
    [
        "SYNCS.LD.64 R4, [RZ+UR6]",
        "SYNCS.LD.64 UR8, [UR6]; MOV R4, UR8; MOV R5, UR9",
        "SYNCS.EXCH.64 UR8, [UR6], UR4; MOV R4, UR8; MOV R5, UR9",
    ],
)
def test_a_warp_arrives_through_three_phases_and_reads_the_word(reading):
    high, low = divmod(int(BarrierWord(phase=0, pending=10, bytes=0, expected=10)), 1 << 32)
    kernel = assemble(f"""
        UMOV UR4, {low:#x}; UMOV UR5, {high:#x}; UMOV UR6, 0x400
        SYNCS.EXCH.64 URZ, [UR6], UR4
        SYNCS.ARRIVE.TRANS64.A1T0 RZ, [RZ+UR6], RZ
        {reading}
        LDC.64 R2, c[0x0][0x210]; ULDC.64 UR10, c[0x0][0x208]; STG.E.64 desc[UR10][R2.64], R4; EXIT""")
    outcome = emulate([kernel.function], [Launch("k", (1, 1, 1), (32, 1, 1), arguments=(OUT,))])
    assert BarrierWord.of(int(outcome["out"][0])) == BarrierWord(phase=1, pending=8, bytes=0, expected=10)


def test_a_word_keeps_every_count():
    random = np.random.default_rng(0)
    counts = [0, 1, MAX_COUNT, *random.integers(MAX_COUNT, size=5).tolist()]
    for _ in range(200):
        pending, size, expected = random.choice(counts, 3).tolist()
        word = BarrierWord(int(random.integers(2)), pending, size * int(random.choice([-1, 1])), expected)
        assert BarrierWord.of(int(word)) == word
