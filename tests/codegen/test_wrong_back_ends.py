"""Back ends that are wrong on purpose. The contracts stop each, and accept the nearest edit that is right."""

import dataclasses
from dataclasses import dataclass

import pytest

from sass2mlir.codegen.allocation.operands import renamed
from sass2mlir.ir.passes import Pass, PassResult
from sass2mlir.isa.registers import REGISTER_NAMED
from sass2mlir.kernel.numerics import Grant
from sass2mlir.pipeline.transaction import Plan, rewrite_kernel
from tests.codegen.programs import attempt, timed

START = "S2R R0, SR_TID.X; ULDC.64 UR4, c[0x0][0x208]; LDS.64 R2, [R0]; MOV R30, RZ"
FIRST = 5  # the index of what follows it
GLOBAL = "desc[UR4][R2.64]"


def objections(listing, *edits):
    """By contract, why it did not prove these edits, which count the lines of the listing from 0."""

    @dataclass(frozen=True)
    class Wrong(Pass):
        name = "wrong"

        def run(self, routine):
            def stage(_, intent):
                steps, registers = list(intent.steps), list(intent.registers)
                for edit in edits:
                    edit(steps, registers)
                return dataclasses.replace(intent, steps=tuple(steps), registers=tuple(registers))

            return PassResult(routine.recode(stage), has_controls=True)

    _, report = attempt(timed(f"{START}; {listing}; EXIT", register_count=64), Wrong())
    found = {f.contract: f.verdict.reason for f in report.findings if f.verdict.outcome != "proved"}
    assert report.findings and report.status == ("refused" if found else "rewritten"), report.refusal
    return found


def control(line, **fields):
    def edit(steps, _):
        step = steps[FIRST + line]
        steps[FIRST + line] = step._replace(control=step.control._replace(**fields), word=None)

    return edit


def swap(line):
    def edit(steps, _):
        steps.insert(FIRST + line, steps.pop(FIRST + line + 1))

    return edit


def in_registers(step, registers):
    operation = renamed(step.operation, tuple(registers[value] for value in step.inputs + step.results))
    return step if operation == step.operation else step._replace(operation=operation, word=None)


def move(line, name):
    """The results of a line go to the registers from this one."""

    def edit(steps, registers):
        for offset, value in enumerate(steps[FIRST + line].results):
            registers[value] = REGISTER_NAMED[name] + offset
        steps[:] = [in_registers(step, registers) for step in steps]

    return edit


def only(found, contract):
    assert list(found) == [contract], found
    return found[contract]


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ("STS [R0], R2 {stall=15 read=2}", "BAR.SYNC.DEFER_BLOCKING 0x0"),
        (f"STG.E {GLOBAL}, R0 {{stall=15 read=2}}", "MEMBAR.ALL.CTA"),
        ("MEMBAR.ALL.CTA {stall=15 read=2}", "STS [R0], R2"),
        ("FENCE.VIEW.ASYNC.S {stall=15 write=2}", "BAR.SYNC.DEFER_BLOCKING 0x0"),
        (f"LDG.E.STRONG.SM R4, {GLOBAL} {{stall=15 write=2}}", "STS [R0], R2"),
        ("LDS R4, [R0] {stall=15 write=2}", f"NOP {{stall=15 wait=2}}; STG.E {GLOBAL}, R0 {{stall=15}}"),
    ],
)
def test_a_wait_that_orders_memory_may_change_its_scoreboard_but_not_go(earlier, later):
    listing = f"{earlier}; {later}{'' if '{' in later else ' {stall=15 wait=2}'}"
    role = "write_scoreboard" if "write" in earlier else "read_scoreboard"
    assert not objections(listing, control(0, **{role: 3}), control(1, wait=1 << 3))
    for fault in (control(1, wait=0), control(0, **{role: 3})):
        assert "no longer waits" in only(objections(listing, fault), "completion")


def test_a_wait_between_plain_accesses_may_go():
    listing = "STS [R0], R2 {stall=15 read=2}; STS [R0], R3 {stall=15 wait=2}"
    assert not objections(listing, control(1, wait=0), control(2, wait=1 << 2))


def test_an_acquire_holds_even_where_an_earlier_wait_left_its_nop_none():
    listing = "LDS R4, [R0] {stall=15 write=2}; MOV R5, R0 {stall=15 wait=2}; NOP {stall=15}; STS [R0], R5"
    assert "NOP no longer waits" in only(objections(listing, control(1, wait=0)), "completion")


def test_a_wait_is_followed_round_a_loop():
    listing = """ISETP.NE.AND P0, PT, R0, RZ, PT; loop: BAR.SYNC.DEFER_BLOCKING 0x0 {stall=15 wait=2}
        STS [R0], R2 {stall=15 read=2}; @P0 BRA `loop"""
    assert "BAR.SYNC no longer waits for the STS" in only(
        objections(listing, control(1, wait=0)), "completion"
    )


def test_a_counted_scoreboard_keeps_its_number():
    listing = f"LDGSTS.E [R0], {GLOBAL}; LDGDEPBAR; DEPBAR.LE SB5, 0x0; LDS R4, [R0]; STS [R0], R4"
    assert "which a DEPBAR counts" in only(objections(listing, control(1, write_scoreboard=4)), "completion")


@pytest.mark.parametrize(
    ("pair", "contracts"),
    [
        (f"LDL R4, [R1]; LDG.E R5, {GLOBAL}", []),
        (f"STG.E {GLOBAL}, R0; LDG.E R5, {GLOBAL}", ["completion", "equivalence"]),
        (f"LDG.E R5, {GLOBAL}; STS [R0], R0", ["completion", "equivalence"]),
        ("LDS R4, [R0]; LDS R5, [R0+0x4]", ["completion", "equivalence"]),
        (f"LDG.E.STRONG.GPU R4, {GLOBAL}; LDG.E R5, {GLOBAL}", ["completion", "equivalence"]),
        ("LDSM.16.M88 R4, [R0]; LDSM.16.M88 R5, [R2]", ["completion"]),
        (f"NOP; LDG.E R5, {GLOBAL}", ["completion"]),
    ],
)
def test_only_weak_loads_change_places(pair, contracts):
    assert list(objections(f"{pair}; STS [R4], R5", swap(0))) == contracts


def test_a_load_that_overtakes_no_longer_signals_for_the_other():
    listing = """LDSM.16.M88 R4, [R0] {stall=4 write=2}; LDL R5, [R1] {stall=4 write=3 read=4}
        MEMBAR.ALL.CTA {stall=15 wait=4}; STS [R4], R5 {stall=15 wait=2,3}"""
    slower = control(0, stall=15), control(1, stall=15)
    assert "no longer waits for the LDSM" in only(objections(listing, swap(0), *slower), "completion")
    assert not objections(listing, swap(0), *slower, control(1, read_scoreboard=4))


@pytest.mark.parametrize(
    "guarded",
    ["STS [R0], R2", "MOV R2, RZ", f"LDG.E R2, {GLOBAL}", "EXIT", "BRA `on; MOV R2, RZ; on:", "R2UR UR4, R2"],
)
def test_a_guard_may_be_renamed_only_with_its_value(guarded):
    listing = f"""ISETP.NE.AND P0, PT, R2, RZ, PT; ISETP.NE.AND P1, PT, R3, RZ, PT
        @P0 {guarded}; STS [R2+UR4], R2; @P1 STS [R0], R0"""

    def guard_by_the_other(steps, registers):
        """The SSA goes along with it, but for a jump, whose operands a stage cannot change."""
        step, (other,) = steps[FIRST + 2], steps[FIRST + 1].results
        wrong = in_registers(step._replace(inputs=(other, *step.inputs[1:])), registers)
        steps[FIRST + 2] = wrong._replace(inputs=step.inputs) if guarded[:3] in ("EXI", "BRA") else wrong

    assert not objections(listing, move(0, "P4"))
    assert "equivalence" in objections(listing, guard_by_the_other)
    assert list(objections(listing, move(0, "P1"))) == ["predication", "equivalence"]


def test_the_operand_of_a_wgmma_is_not_reused_until_it_is_retired():
    listing = """LDS.128 R4, [R0]; WARPGROUP.ARRIVE; HGMMA.64x8x16.F32 R8, R4, gdesc[UR4], RZ, !UPT, gsb0
        MOV R12, R0; WARPGROUP.DEPBAR.LE gsb0, 0x0; MOV R13, R0; STS [R12], R8; STS [R13], R8"""
    assert not objections(listing, move(5, "R5"))
    assert "HGMMA may not have read" in only(objections(listing, move(3, "R5")), "completion")


def test_a_span_keeps_the_alignment_that_ptxas_gives_it():
    listing = """WARPGROUP.ARRIVE; HGMMA.64x16x16.F32 R8, gdesc[UR4], RZ, !UPT, gsb0
        WARPGROUP.DEPBAR.LE gsb0, 0x0; STS [R0], R8"""
    assert not objections(listing, move(1, "R16"))
    assert "multiple of 8" in only(objections(listing, move(1, "R12")), "registers")


@pytest.mark.parametrize(
    ("product", "contracts"),
    [("HMMA.16816.F32 R8, R4, R2, RZ", []), ("IMMA.16816.S8.S8 R8, R4.ROW, R6.COL, RZ", ["registers"])],
)
def test_a_wide_result_overlaps_its_sources_only_where_ptxas_lets_it(product, contracts):
    assert list(objections(f"LDS.128 R4, [R0]; {product}; STS.128 [R0], R8", move(1, "R4"))) == contracts


def test_a_register_is_not_given_up_while_it_is_in_flight():
    listing = """MOV R4, R0; POPC R5, R4 {stall=15 write=2}; USETMAXREG.DEALLOC.CTAPOOL 0x18; NOP {stall=1}
        STS [R0], R5 {stall=15 wait=2}"""
    assert not objections(listing, move(0, "R20"))
    assert "R40, which POPC may not have read" in only(objections(listing, move(0, "R40")), "completion")


def test_a_value_does_not_outlast_its_register():
    listing = """MOV R4, R0; USETMAXREG.DEALLOC.CTAPOOL 0x18; NOP
        again: USETMAXREG.TRY_ALLOC.CTAPOOL UP0, 0x40; PLOP3.LUT P0, PT, PT, PT, UP0, 0x80, 0x0
        @!P0 BRA `again; STS [R0], R4"""
    assert not objections(listing, move(0, "R20"))
    assert "R40 is given up" in only(objections(listing, move(0, "R40")), "registers")


def test_a_uniform_register_is_not_read_after_threads_that_overwrite_it_may_have_run():
    listing = """ISETP.NE.AND P0, PT, R0, RZ, PT; BSSY B0, `done; @P0 BRA `other
        UMOV UR6, 0x1; MOV R2, UR6; YIELD; BRA `join
        other: UMOV UR6, 0x2; MOV R2, UR6
        join: BSYNC B0; done: STS [R0], R2"""
    assert "waiting threads now read UR6" in only(objections(listing, swap(4)), "equivalence")


def test_a_fault_in_a_pass_that_is_only_tried_costs_nothing():
    @dataclass(frozen=True)
    class Faulty(Pass):
        name, needs = "faulty", Grant.CONTRACT

        def run(self, routine):
            raise KeyError

    report = rewrite_kernel(Plan((), withheld=(Faulty(),)), timed("EXIT").function)
    assert (report.status, report.unlocks) == ("unchanged", ())


_GATHERING = """{before}; MOV R6, 0xffffffff {{stall=15 wait=2}}; WARPSYNC.COLLECTIVE R6, `done {{stall=15}}
    SHFL.BFLY PT, R5, R4, 0x1, 0x1f {{stall=15 write=3}}; ENDCOLLECTIVE {{stall=15 wait=3}}
    done: STS [R0], R5"""


def test_a_gathering_keeps_its_registers_for_threads_that_come_from_another():
    listing = _GATHERING.format(before="IADD3 R4, R2, R3, RZ; MOV R8, R0; STS [R8], R8")
    assert not objections(listing, move(1, "R20"))
    for line in (0, 5):  # the shuffle's source, and its result
        assert "may gather here" in only(objections(listing, move(line, "R20")), "registers")


def test_a_thread_does_not_gather_before_its_operand_has_arrived():
    listing = _GATHERING.format(before="MUFU.EX2 R4, R2 {stall=15 write=2}")
    assert not objections(listing, control(1, wait=0), control(2, wait=1 << 2))
    late = objections(listing, control(1, wait=0), control(3, wait=1 << 2))
    assert "WARPSYNC reads R4" in only(late, "completion")
