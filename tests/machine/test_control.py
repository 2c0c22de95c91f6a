"""Divergence, waiting, and the ways in which a run stops."""

import numpy as np
import pytest

from sass2mlir.binary.cubin import read_cubin
from sass2mlir.launch.file import read_launches
from sass2mlir.machine.emulate import emulate
from sass2mlir.machine.errors import DeadlockError, FaultError, NoMeaningError, StepLimitError
from sass2mlir.machine.memory import POISON
from tools.toolchain import KERNELS, compile_cubin

LOW = "ISETP.LT.U32.AND P0, PT, R0, 0x8, PT"
FIRST_WARP = "ISETP.LT.U32.AND P0, PT, R0, 0x20, PT"
WHO = "VOTE.ANY R4, PT, PT"
COPY = "SHF.L.U32 R5, R0, 0x2, RZ; LDGSTS.E [R5+0x400], desc[UR4][R2.64]; LDGDEPBAR {write=0}"
EMPTY_GROUP = "LDGDEPBAR {write=0}"


@pytest.mark.parametrize(
    ("source", "low", "high"),
    [
        (f"@P0 BRA `on; NOP; on: {WHO}", 0xFF, 0xFFFFFF00),  # meeting at an instruction is not enough
        (f"BSSY B0, `end; @P0 BRA `on; NOP; on: BSYNC B0; {WHO}", 0xFFFFFFFF, 0xFFFFFFFF),
        (f"@P0 BRA `on; NOP; on: WARPSYNC.ALL; {WHO}", 0xFFFFFFFF, 0xFFFFFFFF),
        (f"@P0 BRA `on; NOP; on: BAR.SYNC 0x0, 0x0; {WHO}", 0xFFFFFFFF, 0xFFFFFFFF),
        (f"BSSY B0, `end; @P0 BREAK B0; @P0 BRA `on; BSYNC B0; on: {WHO}", 0xFF, 0xFFFFFF00),
        ("MOV R4, 0x1; @P0 BRA.U.ANY `end; MOV R4, 0x2", 1, 1),
        ("MOV R4, 0x1; @P0 BRA.U `end; MOV R4, 0x2", 2, 2),
        (
            "MOV R4, 0x1; UMOV UR6, 0xff; @!P0 BRA `on; on: BRA.DIV UR6, `z; MOV R4, 0x2; z: WARPSYNC.ALL",
            2,
            1,
        ),
        # The side that runs first writes the warp's register, and the other sees that.
        ("UMOV UR6, 0x1; @P0 BRA `on; UMOV UR6, 0x2; on: MOV R4, UR6", 2, 2),
        ("@P0 R2UR UR6, R0; @!P0 R2UR UR7, R0; MOV R4, UR6; @!P0 MOV R4, UR7", 0, 8),
    ],
)
def test_fragments(emulated, source, low, high):
    assert emulated(f"{LOW}; {source}") == [low] * 8 + [high] * 24


def test_threads_that_exit_are_not_waited_for(emulated):
    source = f"{LOW}; BSSY B0, `end; @P0 BRA `leave; BSYNC B0; {WHO}; BRA `end; leave: EXIT"
    assert emulated(source)[8:] == [0xFFFFFF00] * 24


def test_a_warp_that_spins_without_yielding_lets_a_later_one_run(emulated):
    source = f"""{FIRST_WARP}; @!P0 BRA `set
        spin: LDS R4, [RZ+0x400]; ISETP.NE.AND P1, PT, R4, 0x7, PT; @P1 BRA `spin; BRA `end
        set: MOV R4, 0x0; count: IADD3 R4, R4, 0x1, RZ; ISETP.NE.AND P1, PT, R4, 0x7, PT; @P1 BRA `count
        STS [RZ+0x400], R4"""
    assert emulated(source, threads=64) == [7] * 64


@pytest.mark.parametrize(
    ("waiting", "has_landed"),
    [
        ("BAR.SYNC 0x0, 0x0", False),
        ("DEPBAR.LE SB0, 0x0", True),
        ("DEPBAR.LE SB1, 0x0", False),
        ("DEPBAR.LE SB0, 0x1", False),
        (f"{EMPTY_GROUP}; DEPBAR.LE SB0, 0x1", True),
        ("NOP {wait=0}", True),
    ],
)
def test_a_copy_lands_only_when_it_is_waited_for(emulated, waiting, has_landed):
    expected = emulated("LDG.E R4, desc[UR4][R2.64]") if has_landed else [POISON] * 32
    assert emulated(f"{COPY}; {waiting}; LDS R4, [R5+0x400]") == expected


def test_each_warp_waits_for_its_own_copies(emulated):
    found = emulated(f"{FIRST_WARP}; {COPY}; @P0 DEPBAR.LE SB0, 0x0; LDS R4, [R5+0x400]", threads=64)
    assert POISON not in found[:32] and found[32:] == [POISON] * 32


@pytest.mark.parametrize("source", ["NOP", "LDS R4, [RZ+0x400]", "LDC R1, c[0x0][0x28]; LDL R4, [R1+-0x8]"])
def test_what_was_never_written_is_poison(emulated, source):
    assert emulated(source) == [POISON] * 32


@pytest.mark.parametrize(
    ("source", "kind", "words"),
    [
        (
            "S2R R6, SR_CTAID.X; IMAD.WIDE.U32 R6, R6, 0x4, R2; LDG.E R4, desc[UR4][R6.64]",
            FaultError,
            "block (1, 0, 0), thread (63, 0, 0), at 0x0050 `LDG.E R4|"
            "out of bounds|byte 256 of the buffer 'data'",
        ),
        ("STG.E desc[UR4][R2.64+-0x4], R0", FaultError, "thread (0, 0, 0)|byte -4 of the buffer 'data'"),
        ("LDG.E.64 R4, desc[UR4][R2.64]; EXIT", FaultError, "8 bytes"),
        (
            "LDS R4, [R0+0x400]",
            FaultError,
            "thread (1, 0, 0)|shared access of 4 bytes at 0x401 is misaligned",
        ),
        ("STS [RZ+0x20000], R0", FaultError, "out of bounds|shared memory ends at"),
        ("STL [RZ], R0", FaultError, "local access|stack"),
        ("LD.E R4, desc[UR4][R8.64]", FaultError, "0xfffafffafffafffa is out of bounds"),
        ("BPT.TRAP 0x1", FaultError, "traps"),
        ("RET.REL.NODEC R8 `start", FaultError, "no instruction"),
        (f"{LOW}; @P0 LDSM.16.M88 R4, [RZ]", FaultError, "thread (8, 0, 0)|only part of the warp"),
        ("TLD.LZ RZ, R2, R2, UR4, 0x0, 1D, 0x1", NoMeaningError, "at 0x0030 `TLD.LZ"),
        (".word 0xffffffffffffffffffffffffffffffff", NoMeaningError, "opaque"),
        ("S2R R4, SR_PM0", NoMeaningError, "SR_PM0"),
        ("LDC R4, c[0x0][0x1f0]", NoMeaningError, "c[0x0][0x1f0]"),
        ("loop: BRA `loop", StepLimitError, "at 0x0030 `BRA|after 1,000 steps"),
        (
            f"{FIRST_WARP}; @P0 BAR.SYNC 0x1, 0x40; @!P0 BAR.SYNC 0x2, 0x40",
            DeadlockError,
            "threads 0-31 at 0x0040|barrier 1, which has 32 of 64|"
            "threads 32-63 at 0x0050|barrier 2|block (1, 0, 0)",
        ),
        (
            f"{LOW}; @P0 BRA `other; WARPSYNC.ALL; EXIT; other: BAR.SYNC 0x0, 0x0",
            DeadlockError,
            "threads 8-31 at|the lanes 0x000000ff of their warp|threads 0-7 at|barrier 0",
        ),
    ],
)
def test_a_run_that_stops_says_where_and_why(emulated, source, kind, words):
    with pytest.raises(kind) as caught:
        emulated(source, threads=64, grid=2, step_limit=1000)
    assert [word for word in words.split("|") if word not in str(caught.value)] == []


def test_an_instruction_without_a_meaning_matters_only_if_it_runs(emulated):
    assert emulated("@!PT S2R R4, SR_PM0; MOV R4, R0") == list(range(32))


def test_only_the_chosen_blocks_run(emulated):
    assert emulated("S2R R4, SR_CTAID.X", grid=5, blocks=[(2, 0, 0)]) == [2] * 32


@pytest.mark.parametrize("how", [{"resident_threads": 1}, {"options": ("-rdc=true",)}], ids=str)
def test_outputs_depend_neither_on_batches_nor_on_linking(how):
    launches = read_launches(KERNELS / "divergence.json")
    # Two are slow, and only a linker places the third one's shared memory.
    launches = [each for each in launches if each.kernel not in ("relay", "spin_lock", "split_barriers")]
    expected = emulate(read_cubin(compile_cubin(KERNELS / "divergence.cu")), launches)
    cubin = read_cubin(compile_cubin(KERNELS / "divergence.cu", *how.get("options", ())))
    found = emulate(cubin, launches, resident_threads=how.get("resident_threads", 4096))
    assert found.printed == expected.printed != b""
    assert all(np.array_equal(found.buffers[each], array) for each, array in expected.buffers.items())
